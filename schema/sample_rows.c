#include "schema/sample_rows.h"

#include <glib.h>
#include <stdbool.h>

struct virtual_table {
    sqlite3_vtab base;
    struct sample_rows *rows;
    bool is_open;
};

struct table_cursor {
    sqlite3_vtab_cursor base;
    struct sample_rows *rows;
};

static int connect(sqlite3 *db, void *rows, int count G_GNUC_UNUSED,
                   const char *const *arguments G_GNUC_UNUSED, sqlite3_vtab **out,
                   char **message G_GNUC_UNUSED)
{
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x (");
    for (int column = 0; column < SAMPLE_COLUMNS; column++)
        g_string_append_printf(sql, "%s INTEGER, ", sample_column_names[column]);
    int result = sqlite3_declare_vtab(db, g_string_append(sql, "id INTEGER HIDDEN)")->str);
    if (result == SQLITE_OK)
        *out = g_memdup2(&(struct virtual_table){.rows = rows}, sizeof(struct virtual_table));
    return result;
}

static int plan_scan(sqlite3_vtab *table G_GNUC_UNUSED, sqlite3_index_info *plan G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int disconnect(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

/* A second cursor would move the first. */
static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
    struct virtual_table *table = (struct virtual_table *)base;
    if (table->is_open)
        return SQLITE_ERROR;
    table->is_open = true;
    struct table_cursor cursor = {.rows = table->rows};
    *out = g_memdup2(&cursor, sizeof(cursor));
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    ((struct virtual_table *)cursor->pVtab)->is_open = false;
    g_free(cursor);
    return SQLITE_OK;
}

static int start_cursor(sqlite3_vtab_cursor *cursor G_GNUC_UNUSED, int plan G_GNUC_UNUSED,
                        const char *plan_text G_GNUC_UNUSED, int count G_GNUC_UNUSED,
                        sqlite3_value **values G_GNUC_UNUSED)
{
    return SQLITE_OK;
}

static int advance(sqlite3_vtab_cursor *cursor)
{
    ((struct table_cursor *)cursor)->rows->current++;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
    const struct sample_rows *rows = ((struct table_cursor *)cursor)->rows;
    return rows->current == rows->end;
}

static int get_column(sqlite3_vtab_cursor *cursor, sqlite3_context *result, int column)
{
    const struct sample_row *row = ((struct table_cursor *)cursor)->rows->current;
    if (!(row->nulls >> column & 1))
        sqlite3_result_int64(result, (int64_t)row->values[column]);
    return SQLITE_OK;
}

void sample_rows_define(sqlite3 *db, struct sample_rows *rows)
{
    static const sqlite3_module module = {
        .xConnect = connect,
        .xBestIndex = plan_scan,
        .xDisconnect = disconnect,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_cursor,
        .xNext = advance,
        .xEof = is_at_end,
        .xColumn = get_column,
    };
    sqlite3_create_module(db, "raw_sample_rows", &module, rows);
}

void sample_rows_undefine(sqlite3 *db)
{
    sqlite3_create_module(db, "raw_sample_rows", NULL, NULL);
}
