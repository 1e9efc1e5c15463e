/* Writes a table as aligned text, CSV or JSON. */
#include "analyze/output/text.h"

#include "analyze/output/escape.h"
#include "util/container.h"
#include "util/intern.h"

enum {
    WIDEST_COLUMN = 256,
    USUAL_WIDTH = 60,
    WIDEST_ON_SMALL_TERMINAL = 40,
    MOST_REMEMBERED = 1 << 16,
    /* As perf colours its percentages. */
    RED_FROM_TENTHS = 50,
    GREEN_FROM_TENTHS = 5,
};

struct column_state {
    char *before; /* What precedes each cell: a gap, a comma, or JSON's name for it. */
    size_t width;
    uint32_t cells_by_width[WIDEST_COLUMN + 2]; /* The last counts all wider ones. */
    struct interner identities;
    GString *remembered;    /* Whole cells, with `before` and padding. */
    uint64_t last_identity; /* Most columns repeat the cell above, which needs no look-up. */
    uint32_t last_index;
    GArray *ends; /* size_t: 0, and then where each remembered cell ends. */
};

struct table_writer {
    struct row_sink sink;
    struct report_output *output;
    const struct table_column *columns;
    struct column_state *states;
    size_t column_count;
    size_t next_column;
    uint64_t rows;
    bool aligned;
    bool measuring;
    bool remembering; /* Whether the next cell is to be kept for sink_repeat. */
    GString *formatted;
};

static void append(GString *out, const char *text, size_t length)
{
    memcpy(text_extend(out, length), text, length);
}

static void pad(GString *out, size_t length)
{
    memset(text_extend(out, length), ' ', length);
}

static GString *start_cell(struct table_writer *writer)
{
    GString *out = writer->output->buffer;
    if (!writer->next_column && writer->output->settings.format == FORMAT_JSON)
        g_string_append(out, writer->rows ? ",\n" : "\n");
    return out;
}

static void end_cell(struct table_writer *writer)
{
    if (++writer->next_column < writer->column_count)
        return;
    writer->next_column = 0;
    if (writer->measuring)
        return;
    writer->rows++;
    *text_extend(writer->output->buffer, 1) =
        writer->output->settings.format == FORMAT_JSON ? '}' : '\n';
    output_drain(writer->output);
    writer->sink.stopped = writer->output->failure;
}

static const char *choose_colour(const struct table_writer *writer, struct cell cell)
{
    if (!writer->output->colour || cell.kind != CELL_PERCENT)
        return NULL;
    return 10 * cell.real >= RED_FROM_TENTHS    ? COLOUR_RED
           : 10 * cell.real > GREEN_FROM_TENTHS ? COLOUR_GREEN
                                                : NULL;
}

/* Appends `formatted`, which is `width` wide, as the next column holds it. */
static void lay_out(const struct table_writer *writer, size_t width, const char *colour,
                    GString *out)
{
    size_t column = writer->next_column, room = writer->states[column].width;
    size_t padding = writer->aligned ? room - MIN(width, room) : 0;
    bool right = writer->columns[column].right_aligned;

    if (right)
        pad(out, padding);
    if (colour)
        g_string_append(out, colour);
    append(out, writer->formatted->str, writer->formatted->len);
    if (colour)
        g_string_append(out, COLOUR_OFF);
    if (!right && column + 1 < writer->column_count)
        pad(out, padding);
}

static size_t format_cell(struct table_writer *writer, struct cell cell)
{
    writer->formatted->len = 0;
    escape_cell(writer->formatted, cell, &writer->output->settings);
    return cell.kind == CELL_TEXT && writer->aligned
               ? display_width(writer->formatted->str, writer->formatted->len)
               : writer->formatted->len;
}

/*
 * A cell that is far wider than most, such as one long C++ name, pushes the rest of its own line
 * along and pads no other.
 */
static void choose_width(struct column_state *state, const struct report_output *output)
{
    uint64_t cells = 0, narrower = 0;
    for (size_t width = 0; width < G_N_ELEMENTS(state->cells_by_width); width++)
        cells += state->cells_by_width[width];
    size_t median = 0;
    while (2 * (narrower += state->cells_by_width[median]) < cells)
        median++;
    size_t widest = MIN(MAX(2 * median, USUAL_WIDTH), WIDEST_COLUMN);
    if (output->is_terminal)
        widest = MIN(widest, MAX(output->columns / 3, WIDEST_ON_SMALL_TERMINAL));
    while (widest > state->width && !state->cells_by_width[widest])
        widest--;
    state->width = MAX(state->width, widest);
}

static void put_cell(struct row_sink *sink, struct cell cell)
{
    struct table_writer *writer = CONTAINER_OF(sink, struct table_writer, sink);
    struct column_state *state = &writer->states[writer->next_column];
    size_t width = format_cell(writer, cell);
    if (writer->measuring) {
        state->cells_by_width[MIN(width, WIDEST_COLUMN + 1)]++;
    } else {
        GString *out = start_cell(writer);
        size_t start = out->len;
        append(out, state->before, strlen(state->before));
        lay_out(writer, width, choose_colour(writer, cell), out);
        if (writer->remembering) {
            append(state->remembered, out->str + start, out->len - start);
            g_array_append_val(state->ends, state->remembered->len);
        }
    }
    writer->remembering = false;
    end_cell(writer);
}

static void forget_column(struct column_state *state)
{
    interner_clear(&state->identities);
    g_string_truncate(state->remembered, 0);
    g_array_set_size(state->ends, 1);
}

static bool repeat_cell(struct row_sink *sink, uint64_t identity)
{
    struct table_writer *writer = CONTAINER_OF(sink, struct table_writer, sink);
    struct column_state *state = &writer->states[writer->next_column];
    if (state->identities.count == MOST_REMEMBERED)
        forget_column(state);
    if (identity != state->last_identity || !state->identities.count) {
        state->last_identity = identity;
        state->last_index = interner_add(&state->identities, &identity, 1, &writer->remembering);
    }
    if (writer->remembering)
        return false;
    if (!writer->measuring) {
        const size_t *ends = &g_array_index(state->ends, size_t, state->last_index);
        append(start_cell(writer), state->remembered->str + ends[0], ends[1] - ends[0]);
    }
    end_cell(writer);
    return true;
}

static void forget_cells(struct row_sink *sink)
{
    struct table_writer *writer = CONTAINER_OF(sink, struct table_writer, sink);
    for (size_t at = 0; at < writer->column_count; at++)
        forget_column(&writer->states[at]);
}

static char *text_before(struct table_writer *writer, enum table_style style, size_t column)
{
    const struct output_settings *settings = &writer->output->settings;
    if (settings->format == FORMAT_JSON) {
        format_cell(writer, cell_text(writer->columns[column].name));
        return g_strconcat(column ? ", " : "{", writer->formatted->str, ": ", NULL);
    }
    if (!writer->aligned)
        return g_strdup(!column ? "" : settings->format == FORMAT_CSV ? "," : settings->separator ?: " ");
    return g_strdup(column || style != TABLE_PLAIN ? "  " : "");
}

static void write_header_line(struct table_writer *writer, enum table_style style, bool dots)
{
    GString *out = writer->output->buffer;
    bool csv = writer->output->settings.format == FORMAT_CSV;
    for (size_t at = 0; at < writer->column_count; at++) {
        const struct table_column *column = &writer->columns[at];
        g_autofree char *rule = g_strnfill(writer->states[at].width, '.');
        const char *title = dots ? rule : csv ? column->name : column->header;
        g_string_append(out,
                        !at && !csv && style == TABLE_AS_PERF ? "# " : writer->states[at].before);
        writer->next_column = at;
        lay_out(writer, format_cell(writer, cell_text(title)), NULL, out);
    }
    writer->next_column = 0;
    g_string_append_c(out, '\n');
}

static void write_head(struct table_writer *writer, enum table_style style)
{
    enum format format = writer->output->settings.format;
    if (format == FORMAT_JSON) {
        g_string_append_c(writer->output->buffer, '[');
        return;
    }
    if (format == FORMAT_CSV || style != TABLE_HEADERLESS)
        write_header_line(writer, style, false);
    if (writer->aligned && style == TABLE_AS_PERF) {
        write_header_line(writer, style, true);
        output_line(writer->output, "#");
    }
}

static bool write_all(struct table_writer *writer, const struct view_table *table, GError **error)
{
    if (writer->aligned) {
        writer->measuring = writer->sink.only_measures = true;
        for (size_t at = 0; at < writer->column_count; at++)
            put_cell(&writer->sink, cell_text(writer->columns[at].header));
        if (!table->fill(&writer->sink, table->data, error))
            return false;
        writer->measuring = writer->sink.only_measures = false;
        for (size_t at = 0; at < writer->column_count; at++)
            choose_width(&writer->states[at], writer->output);
        forget_cells(&writer->sink);
    }
    write_head(writer, table->style);
    if (!table->fill(&writer->sink, table->data, error))
        return false;
    if (writer->output->settings.format == FORMAT_JSON)
        g_string_append(writer->output->buffer, "\n]\n");
    return true;
}

bool write_table(const struct view_table *table, struct report_output *output, GError **error)
{
    size_t column_count = table->column_count;
    g_autofree struct column_state *states = g_new(struct column_state, column_count);
    g_autoptr(GString) formatted = g_string_new(NULL);
    struct table_writer writer = {
        .sink = {.put = put_cell, .repeat = repeat_cell, .forget = forget_cells},
        .output = output,
        .columns = table->columns,
        .states = states,
        .column_count = column_count,
        .aligned = output->settings.format == FORMAT_TABLE && !output->settings.separator &&
                   table->style != TABLE_HEADERLESS,
        .formatted = formatted,
    };
    for (size_t at = 0; at < column_count; at++) {
        states[at] = (struct column_state){
            .before = text_before(&writer, table->style, at),
            .width = table->columns[at].least_width,
            .remembered = g_string_new(NULL),
            .ends = g_array_set_size(g_array_new(false, true, sizeof(size_t)), 1),
        };
        interner_init(&states[at].identities, 1);
    }

    bool written = write_all(&writer, table, error);

    for (size_t at = 0; at < column_count; at++) {
        g_free(states[at].before);
        interner_deinit(&states[at].identities);
        g_string_free(states[at].remembered, true);
        g_array_unref(states[at].ends);
    }
    return written;
}
