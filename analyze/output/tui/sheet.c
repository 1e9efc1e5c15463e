#include "analyze/output/tui/sheet.h"

#include "analyze/output/escape.h"
#include "util/short_names.h"
#include "util/text.h"

static void clear_row(void *data)
{
    struct sheet_row *row = data;
    g_free(row->cells);
    g_clear_pointer(&row->choice, g_array_unref);
}

struct sheet *sheet_create(void)
{
    struct sheet *sheet = g_new(struct sheet, 1);
    *sheet = (struct sheet){
        .rows = g_array_new(false, false, sizeof(struct sheet_row)),
        .notes = g_ptr_array_new(),
        .commands = g_ptr_array_new(),
        .events = g_ptr_array_new(),
        .texts = g_string_chunk_new(1 << 14),
        .tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
    };
    g_array_set_clear_func(sheet->rows, clear_row);
    return sheet;
}

void sheet_destroy(struct sheet *sheet)
{
    if (!sheet)
        return;
    g_array_unref(sheet->rows);
    g_ptr_array_unref(sheet->notes);
    g_ptr_array_unref(sheet->commands);
    g_ptr_array_unref(sheet->events);
    g_ptr_array_unref(sheet->tables);
    g_string_chunk_free(sheet->texts);
    g_free(sheet);
}

const char *sheet_keep(struct sheet *sheet, const char *text)
{
    return text ? g_string_chunk_insert_const(sheet->texts, text) : NULL;
}

const char *sheet_keep_printable(struct sheet *sheet, const char *text)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text ?: "");
    return text ? sheet_keep(sheet, printable->str) : NULL;
}

static struct sheet_row *add_row(struct sheet *sheet, struct sheet_row row)
{
    g_array_append_val(sheet->rows, row);
    return sheet_row(sheet, sheet->rows->len - 1);
}

struct sheet_row *sheet_add_text(struct sheet *sheet, enum row_look look, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return add_row(sheet,
                   (struct sheet_row){look, sheet_keep_printable(sheet, text), .wraps = true});
}

void sheet_add_break(struct sheet *sheet)
{
    if (sheet->rows->len && g_strcmp0(sheet_row(sheet, sheet->rows->len - 1)->text, "") != 0)
        sheet_add_text(sheet, LOOK_PLAIN, "%s", "");
}

static void clear_column(void *data)
{
    g_clear_pointer(&((struct sheet_column *)data)->short_names, g_hash_table_unref);
}

const GArray *sheet_add_table(struct sheet *sheet, const struct table_column *columns, size_t count)
{
    GArray *table = g_array_new(false, false, sizeof(struct sheet_column));
    const char **headers = g_new(const char *, count);
    for (size_t at = 0; at < count; at++) {
        g_autofree char *header = g_strstrip(g_strdup(columns[at].header));
        headers[at] = sheet_keep_printable(sheet, header);
        struct sheet_column column = {sheet_keep(sheet, columns[at].name),
                                      headers[at],
                                      (int)display_width(headers[at], strlen(headers[at])),
                                      sheet->rows->len,
                                      (int)columns[at].least_width,
                                      .right_aligned = columns[at].right_aligned};
        g_array_append_val(table, column);
    }
    g_array_set_clear_func(table, clear_column);
    g_ptr_array_add(sheet->tables, table);
    add_row(sheet, (struct sheet_row){LOOK_HEADER, .columns = table, .cells = headers});
    return table;
}

struct sheet_row *sheet_add_cells(struct sheet *sheet, const GArray *columns,
                                  const struct cell *cells)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct sheet_row row = {.columns = columns, .cells = g_new(const char *, columns->len)};
    for (guint at = columns->len; at--;) {
        struct sheet_column *column = column_at(columns, at);
        escape_cell(g_string_truncate(text, 0), cells[at], &(struct output_settings){0});
        row.cells[at] = sheet_keep(sheet, text->str);
        column->width = MAX(column->width, (int)display_width(text->str, text->len));
        column->has_values |= cells[at].kind != CELL_NONE && text->len;
        column->has_names |= cells[at].kind == CELL_TEXT;
        if (cells[at].kind == CELL_PERCENT)
            row.percent = cells[at].real;
    }
    return add_row(sheet, row);
}

void sheet_row_stands_for(struct sheet *sheet, struct sheet_row *row, GArray *choice)
{
    if (!choice->len) {
        g_array_unref(choice);
        return;
    }
    g_autofree char *label = choice_label(choice);
    row->choice = choice;
    row->label = sheet_keep(sheet, label);
}

static void shorten_column(struct sheet *sheet, const GArray *columns, guint index, int width)
{
    struct sheet_column *column = column_at(columns, index);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    clear_column(column);
    column->short_names = g_hash_table_new(NULL, NULL);
    column->short_width = width;
    for (guint at = column->header_row; at < sheet->rows->len; at++) {
        const struct sheet_row *row = sheet_row(sheet, at);
        if (row->columns == columns && row->cells &&
            g_hash_table_add(column->short_names, (char *)row->cells[index]))
            g_ptr_array_add(names, (char *)row->cells[index]);
    }
    g_autoptr(GPtrArray) shortened = names_shorten(names, (size_t)width, "..");
    for (guint at = 0; at < names->len; at++)
        g_hash_table_insert(column->short_names, names->pdata[at],
                            (char *)sheet_keep(sheet, shortened->pdata[at]));
}

const char *sheet_shorten(struct sheet *sheet, const struct sheet_row *row, guint index, int width)
{
    const struct sheet_column *column = column_at(row->columns, index);
    if (column->width <= width)
        return row->cells[index];
    if (column->short_width != width)
        shorten_column(sheet, row->columns, index, width);
    return g_hash_table_lookup(column->short_names, row->cells[index]);
}

bool row_is_selectable(const struct sheet_row *row)
{
    return row->look != LOOK_HEADER && (row->cells || *row->text);
}

bool row_contains(const struct sheet_row *row, const char *text)
{
    for (guint at = 0; row->cells && at < row->columns->len; at++)
        if (strcasestr(row->cells[at], text))
            return true;
    return row->text && strcasestr(row->text, text);
}
