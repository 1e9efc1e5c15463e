/* Reads the first rows of a view's table, or the first that hold the text searched for. */
#include "analyze/output/tui/reports.h"

#include "analyze/store/interactive.h"
#include "util/container.h"

/* In a table that is not of groups, the columns of these names say what a row stands for. Their
 * `sym` names stripped code too, as the key `function` does. */
#define NAMING_COLUMNS "sym,dso,srcline,data_type,data_field,alloc_site"

struct table_reader {
    struct row_sink sink;
    const struct sheet_filler *filler;
    const GArray *columns;
    struct cell *cells; /* Of the row in hand. */
    GString **texts;    /* Theirs. */
    guint next_column;
    const struct groups *groups; /* With `group`, if the row is one. */
    const uint64_t *group;
    uint64_t rows;
};

/* A call tree's names are indented, and follow an arrow. */
static const char *without_arrow(const char *name)
{
    const char *arrow = name + strspn(name, " ");
    bool is_branch = g_str_has_prefix(arrow, "<- ") || g_str_has_prefix(arrow, "-> ");
    return arrow > name && is_branch ? arrow + strlen("<- ") : name;
}

static GArray *choose_row(const struct table_reader *reader)
{
    struct sheet *sheet = reader->filler->sheet;
    GArray *choice = choice_new();
    if (reader->group) {
        choice_add_group(choice, reader->groups, reader->group,
                         reader->filler->recording->time_quantum_ns, sheet->texts);
        return choice;
    }
    g_auto(GStrv) keys = g_strsplit(NAMING_COLUMNS, ",", -1);
    for (GStrv key = keys; *key; key++)
        for (guint at = 0; at < reader->columns->len; at++)
            if (reader->cells[at].kind == CELL_TEXT &&
                !strcmp(column_at(reader->columns, at)->name, *key))
                choice_add_text(choice, strcmp(*key, "sym") ? g_intern_string(*key) : "function",
                                sheet_keep(sheet, without_arrow(reader->cells[at].text)));
    return choice;
}

static bool row_is_wanted(const struct table_reader *reader)
{
    const struct tui_screen *screen = reader->filler->screen;
    if (!screen->search || !screen_search_hides_rows(screen))
        return true;
    for (guint at = 0; at < reader->columns->len; at++) {
        if (reader->cells[at].kind >= CELL_INTEGER)
            cell_append_number(reader->texts[at], reader->cells[at]);
        if (strcasestr(reader->texts[at]->str, screen->search))
            return true;
    }
    return false;
}

static void end_row(struct table_reader *reader)
{
    struct sheet *sheet = reader->filler->sheet;
    reader->sink.stopped = !recording_check_cancelled(reader->filler->recording, NULL);
    if (!row_is_wanted(reader))
        return;
    if (reader->rows++ == reader->filler->screen->most_rows)
        sheet->has_more_rows = reader->sink.stopped = true;
    else
        sheet_row_stands_for(sheet, sheet_add_cells(sheet, reader->columns, reader->cells),
                             choose_row(reader));
}

static void put_cell(struct row_sink *sink, struct cell cell)
{
    struct table_reader *reader = CONTAINER_OF(sink, struct table_reader, sink);
    GString *text = g_string_truncate(reader->texts[reader->next_column], 0);
    if (sink->stopped)
        return;
    if (cell.kind < CELL_INTEGER && cell.text)
        cell.text = g_string_append(text, cell.text)->str;
    reader->cells[reader->next_column++] = cell;
    if (reader->next_column < reader->columns->len)
        return;
    reader->next_column = 0;
    end_row(reader);
}

static bool never_repeat(struct row_sink *sink G_GNUC_UNUSED, uint64_t identity G_GNUC_UNUSED)
{
    return false;
}

static void begin_group(struct row_sink *sink, const struct groups *groups, const uint64_t *row)
{
    struct table_reader *reader = CONTAINER_OF(sink, struct table_reader, sink);
    reader->groups = groups;
    reader->group = row;
}

static bool is_listed(const char *name, const char *shown)
{
    g_autofree char *family = g_strndup(name, strcspn(name, ":") + 1);
    return !shown || is_among(family, shown);
}

/* A column with no value at all wastes room, and tells no row from another. */
static void hide_empty_columns(const struct table_reader *reader, guint first_row)
{
    const struct tui_screen *screen = reader->filler->screen;
    const struct sheet *sheet = reader->filler->sheet;
    bool is_whole = !sheet->has_more_rows && !screen->search && !(screen->percent_limit > 0);
    bool may_hide = screen->kind == SCREEN_DATA || screen->kind == SCREEN_SAMPLES;
    for (guint at = 0; at < reader->columns->len; at++) {
        struct sheet_column *column = column_at(reader->columns, at);
        bool is_empty = may_hide && !column->has_values && strcmp(column->name, "data_map") != 0;
        column->is_hidden = is_empty;
        column->is_minor = !is_listed(column->name, screen_types[screen->kind].shown);
        for (guint row = first_row; is_empty && is_whole && row < sheet->rows->len; row++)
            if (sheet_row(sheet, row)->choice)
                choice_remove(sheet_row(sheet, row)->choice, column->name);
    }
}

bool sheet_read_table(const struct sheet_filler *filler, const struct view_table *table,
                      GError **error)
{
    g_autofree struct cell *cells = g_new(struct cell, table->column_count);
    g_autofree GString **texts = g_new(GString *, table->column_count);
    for (size_t at = 0; at < table->column_count; at++)
        texts[at] = g_string_new(NULL);
    struct table_reader reader = {
        .sink = {.put = put_cell, .repeat = never_repeat, .begin_group = begin_group},
        .filler = filler,
        .columns = sheet_add_table(filler->sheet, table->columns, table->column_count),
        .cells = cells,
        .texts = texts,
    };
    guint first_row = filler->sheet->rows->len;
    bool filled = table->fill(&reader.sink, table->data, error);
    hide_empty_columns(&reader, first_row);
    for (size_t at = 0; at < table->column_count; at++)
        g_string_free(texts[at], true);
    return recording_check_cancelled(filler->recording, error) && filled;
}
