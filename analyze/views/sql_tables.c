#include "analyze/views/sql_tables.h"

extern const struct view view_advise, view_waiting;

/* Each holds what the view gives as CSV. */
static const struct {
    const char *name;
    const struct view *view;
} tables[] = {
    {"waiting", &view_waiting},
    {"patterns", &view_patterns},
    {"findings", &view_advise},
};

static void bind_cell(sqlite3_stmt *insert, int at, struct cell cell)
{
    if (cell.kind == CELL_NONE)
        sqlite3_bind_null(insert, at);
    else if (cell.kind == CELL_INTEGER)
        sqlite3_bind_int64(insert, at, cell.integer);
    else if (cell.kind == CELL_TEXT || cell.kind == CELL_WORD)
        sqlite3_bind_text(insert, at, cell.text, -1, SQLITE_STATIC);
    else
        sqlite3_bind_double(insert, at, cell.real);
}

static bool store(struct connection *connection, const char *name, const struct view_table *table,
                  const GArray *cells, GError **error)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    for (size_t at = 0; at < table->column_count; at++) {
        g_string_append_printf(columns, ", \"%s\"", table->columns[at].name);
        g_string_append(values, ", ?");
    }
    g_autofree char *create =
        g_strdup_printf("CREATE TEMP TABLE IF NOT EXISTS %s (%s); DELETE FROM temp.%s", name,
                        columns->str + 1, name);
    g_autofree char *sql =
        g_strdup_printf("INSERT INTO temp.%s VALUES (%s)", name, values->str + 1);
    /* Preparing any statement renews the connection's allowance of steps. */
    g_autoptr(sqlite3_stmt) renewal = reader_prepare(connection, SQL_FROM_USER, "SELECT 1", error);
    g_autoptr(sqlite3_stmt) insert = NULL;
    if (!renewal)
        return false;
    bool stored = !sqlite3_exec(connection->db, create, NULL, NULL, NULL) &&
                  !sqlite3_prepare_v2(connection->db, sql, -1, &insert, NULL);
    for (guint first = 0; stored && first < cells->len; first += table->column_count) {
        for (size_t at = 0; at < table->column_count; at++)
            bind_cell(insert, (int)at + 1, g_array_index(cells, struct cell, first + at));
        stored = sqlite3_step(insert) == SQLITE_DONE && !sqlite3_reset(insert);
    }
    return stored || reader_fail(connection, SQL_FROM_USER, error);
}

static bool provide(struct recording *recording, const struct request *request, const char *name,
                    const struct view *view, GError **error)
{
    g_autoptr(report_t) report = view_run(view, recording, request, error);
    for (guint at = 0; report && at < report->items->len; at++) {
        const struct report_item *item = &g_array_index(report->items, struct report_item, at);
        if (item->kind != ITEM_TABLE)
            continue;
        GStringChunk *texts = report_own(report, g_string_chunk_new(1 << 12), g_string_chunk_free);
        g_autoptr(GArray) cells = table_read(item->table, 0, UINT32_MAX, texts, error);
        return cells && store(recording->connection, name, item->table, cells, error);
    }
    return report;
}

bool sql_tables_provide(struct recording *recording, const struct request *request, const char *sql,
                        GError **error)
{
    struct settings settings = *request->settings;
    struct request of_all_rows = *request;
    settings.shape = SHAPE_DATA;
    settings.limit = 0;
    of_all_rows.settings = &settings;
    for (size_t at = 0; at < G_N_ELEMENTS(tables); at++) {
        g_autofree char *word = g_strdup_printf("\\b%s\\b", tables[at].name);
        if (g_regex_match_simple(word, sql, G_REGEX_CASELESS | G_REGEX_RAW, 0) &&
            !provide(recording, &of_all_rows, tables[at].name, tables[at].view, error))
            return false;
    }
    return true;
}
