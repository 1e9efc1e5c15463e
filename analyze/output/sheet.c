#include "analyze/output/sheet.h"

#include "analyze/output/spell.h"
#include "util/intern.h"

enum {
    /* Longer cells push the rest of their line along, and do not widen every other line. */
    WIDEST_COLUMN = 256,
    WIDEST_ON_SMALL_TERMINAL = 40,
    MOST_REMEMBERED = 1 << 16,
    /* As perf colours its percentages. */
    RED_FROM_TENTHS = 50,
    GREEN_FROM_TENTHS = 5,
};

struct column_state {
    char *before; /* What precedes each cell: a gap, a comma, or JSON's name for it. */
    size_t width;
    struct interner identities;
    GString *remembered; /* Whole cells, with `before` and padding. */
    GArray *ends;        /* size_t: where each ends, after a 0. */
};

struct sheet {
    struct output *output;
    const struct sheet_column *columns;
    struct column_state *states;
    size_t column_count;
    size_t next_column;
    uint64_t rows;
    bool aligned;
    bool measuring;
    bool remembering; /* The next cell. */
    GString *spelled;
};

static void append(GString *out, const char *text, size_t length)
{
    memcpy(text_extend(out, length), text, length);
}

static void pad(GString *out, size_t length)
{
    memset(text_extend(out, length), ' ', length);
}

static GString *start_cell(struct sheet *sheet)
{
    GString *out = sheet->output->buffer;
    if (!sheet->next_column && sheet->output->settings.format == FORMAT_JSON)
        g_string_append(out, sheet->rows ? ",\n" : "\n");
    return out;
}

static void end_cell(struct sheet *sheet)
{
    if (++sheet->next_column < sheet->column_count)
        return;
    sheet->next_column = 0;
    if (sheet->measuring)
        return;
    sheet->rows++;
    *text_extend(sheet->output->buffer, 1) =
        sheet->output->settings.format == FORMAT_JSON ? '}' : '\n';
    output_drain(sheet->output);
}

static const char *choose_colour(const struct sheet *sheet, struct cell cell)
{
    if (!sheet->output->colour || cell.kind != CELL_PERCENT)
        return NULL;
    return 10 * cell.real >= RED_FROM_TENTHS    ? COLOUR_RED
           : 10 * cell.real > GREEN_FROM_TENTHS ? COLOUR_GREEN
                                                : NULL;
}

/* Appends `spelled`, which is `width` wide, as the next column holds it. */
static void lay_out(const struct sheet *sheet, size_t width, const char *colour, GString *out)
{
    size_t column = sheet->next_column, room = sheet->states[column].width;
    size_t padding = sheet->aligned ? room - MIN(width, room) : 0;
    bool right = sheet->columns[column].right_aligned;

    if (right)
        pad(out, padding);
    if (colour)
        g_string_append(out, colour);
    append(out, sheet->spelled->str, sheet->spelled->len);
    if (colour)
        g_string_append(out, COLOUR_OFF);
    if (!right && column + 1 < sheet->column_count)
        pad(out, padding);
}

static size_t spell(struct sheet *sheet, struct cell cell)
{
    sheet->spelled->len = 0;
    spell_cell(sheet->spelled, cell, &sheet->output->settings);
    return cell.kind == CELL_TEXT && sheet->aligned
               ? spelled_width(sheet->spelled->str, sheet->spelled->len)
               : sheet->spelled->len;
}

/* One long C++ name overruns its own row, and does not push every other row off the screen. */
static size_t widest_column(const struct output *output)
{
    return output->is_terminal ? MAX(output->columns / 3, WIDEST_ON_SMALL_TERMINAL) : WIDEST_COLUMN;
}

void sheet_put(struct sheet *sheet, struct cell cell)
{
    struct column_state *state = &sheet->states[sheet->next_column];
    size_t width = spell(sheet, cell);
    if (sheet->measuring) {
        state->width = MAX(state->width, MIN(width, widest_column(sheet->output)));
    } else {
        GString *out = start_cell(sheet);
        size_t start = out->len;
        append(out, state->before, strlen(state->before));
        lay_out(sheet, width, choose_colour(sheet, cell), out);
        if (sheet->remembering) {
            append(state->remembered, out->str + start, out->len - start);
            g_array_append_val(state->ends, state->remembered->len);
        }
    }
    sheet->remembering = false;
    end_cell(sheet);
}

static void forget_column(struct column_state *state)
{
    interner_clear(&state->identities);
    g_string_truncate(state->remembered, 0);
    g_array_set_size(state->ends, 1);
}

bool sheet_put_again(struct sheet *sheet, uint64_t identity)
{
    struct column_state *state = &sheet->states[sheet->next_column];
    if (state->identities.count == MOST_REMEMBERED)
        forget_column(state);
    uint32_t index = interner_add(&state->identities, &identity, 1, &sheet->remembering);
    if (sheet->remembering)
        return false;
    if (!sheet->measuring) {
        const size_t *ends = &g_array_index(state->ends, size_t, index);
        append(start_cell(sheet), state->remembered->str + ends[0], ends[1] - ends[0]);
    }
    end_cell(sheet);
    return true;
}

void sheet_forget(struct sheet *sheet)
{
    for (size_t at = 0; at < sheet->column_count; at++)
        forget_column(&sheet->states[at]);
}

bool sheet_has_failed(const struct sheet *sheet)
{
    return sheet->output->failure;
}

static char *text_before(struct sheet *sheet, enum sheet_style style, size_t column)
{
    const struct output_settings *settings = &sheet->output->settings;
    if (settings->format == FORMAT_JSON) {
        spell(sheet, cell_text(sheet->columns[column].name));
        return g_strconcat(column ? ", " : "{", sheet->spelled->str, ": ", NULL);
    }
    if (!sheet->aligned)
        return g_strdup(!column ? "" : settings->format == FORMAT_CSV ? "," : settings->separator ?: " ");
    return g_strdup(column || style != SHEET_PLAIN ? "  " : "");
}

static void write_header_line(struct sheet *sheet, enum sheet_style style, bool dots)
{
    GString *out = sheet->output->buffer;
    bool csv = sheet->output->settings.format == FORMAT_CSV;
    for (size_t at = 0; at < sheet->column_count; at++) {
        const struct sheet_column *column = &sheet->columns[at];
        g_autofree char *rule = g_strnfill(sheet->states[at].width, '.');
        const char *title = dots ? rule : csv ? column->name : column->header;
        g_string_append(out,
                        !at && !csv && style == SHEET_AS_PERF ? "# " : sheet->states[at].before);
        sheet->next_column = at;
        lay_out(sheet, spell(sheet, cell_text(title)), NULL, out);
    }
    sheet->next_column = 0;
    g_string_append_c(out, '\n');
}

static void write_head(struct sheet *sheet, enum sheet_style style)
{
    enum format format = sheet->output->settings.format;
    if (format == FORMAT_JSON) {
        g_string_append_c(sheet->output->buffer, '[');
        return;
    }
    if (format == FORMAT_CSV || style != SHEET_HEADERLESS)
        write_header_line(sheet, style, false);
    if (sheet->aligned && style == SHEET_AS_PERF) {
        write_header_line(sheet, style, true);
        output_line(sheet->output, "#");
    }
}

static bool write_all(struct sheet *sheet, enum sheet_style style, sheet_filler *fill, void *data,
                      GError **error)
{
    if (sheet->aligned) {
        sheet->measuring = true;
        for (size_t at = 0; at < sheet->column_count; at++)
            sheet_put(sheet, cell_text(sheet->columns[at].header));
        if (!fill(sheet, data, error))
            return false;
        sheet->measuring = false;
        sheet_forget(sheet);
    }
    write_head(sheet, style);
    if (!fill(sheet, data, error))
        return false;
    if (sheet->output->settings.format == FORMAT_JSON)
        g_string_append(sheet->output->buffer, "\n]\n");
    return true;
}

bool sheet_write(struct output *output, enum sheet_style style, const struct sheet_column *columns,
                 size_t column_count, sheet_filler *fill, void *data, GError **error)
{
    g_autofree struct column_state *states = g_new(struct column_state, column_count);
    g_autoptr(GString) spelled = g_string_new(NULL);
    struct sheet sheet = {
        .output = output,
        .columns = columns,
        .states = states,
        .column_count = column_count,
        .aligned = output->settings.format == FORMAT_TABLE && !output->settings.separator &&
                   style != SHEET_HEADERLESS,
        .spelled = spelled,
    };
    for (size_t at = 0; at < column_count; at++) {
        states[at] = (struct column_state){
            .before = text_before(&sheet, style, at),
            .width = columns[at].least_width,
            .remembered = g_string_new(NULL),
            .ends = g_array_set_size(g_array_new(false, true, sizeof(size_t)), 1),
        };
        interner_init(&states[at].identities, 1);
    }

    bool written = write_all(&sheet, style, fill, data, error);

    for (size_t at = 0; at < column_count; at++) {
        g_free(states[at].before);
        interner_deinit(&states[at].identities);
        g_string_free(states[at].remembered, true);
        g_array_unref(states[at].ends);
    }
    return written;
}
