/* The result of the user's query. */
#include "analyze/views/sql.h"
#include "analyze/engine/sql/samples_table.h"
#include "analyze/store/interactive.h"
#include "analyze/views/sql_tables.h"

enum {
    /* Aligned text reads the rows twice. A result of more cells is not kept, but found again. */
    MOST_KEPT_CELLS = 1 << 18
};

struct sql_result {
    struct recording *recording;
    sqlite3_stmt *statement;
    uint64_t limit;
    GPtrArray *kept; /* sqlite3_value: the first cells. */
    bool all_kept;
};

static void put_value(struct row_sink *sink, sqlite3_value *value)
{
    g_autoptr(GString) hex = NULL;
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        sink_put(sink, cell_integer((uint64_t)sqlite3_value_int64(value)));
        break;
    case SQLITE_FLOAT:
        sink_put(sink, cell_real(CELL_REAL, ALL_DECIMALS, sqlite3_value_double(value)));
        break;
    case SQLITE_BLOB:
        hex = g_string_new(NULL);
        for (int at = 0; at < sqlite3_value_bytes(value); at++)
            g_string_append_printf(hex, "%02x", ((const uint8_t *)sqlite3_value_blob(value))[at]);
        sink_put(sink, cell_text(hex->str));
        break;
    default:
        sink_put(sink, cell_text((const char *)sqlite3_value_text(value)));
    }
}

static bool fill(struct row_sink *sink, void *data, GError **error)
{
    struct sql_result *result = data;
    if (result->all_kept) {
        for (guint at = 0; at < result->kept->len; at++)
            put_value(sink, result->kept->pdata[at]);
        return true;
    }
    int status = SQLITE_DONE;
    sqlite3_reset(result->statement);
    g_ptr_array_set_size(result->kept, 0);
    for (uint64_t left = result->limit ?: UINT64_MAX; left && !sink->stopped; left--) {
        status = sqlite3_step(result->statement);
        if (status != SQLITE_ROW)
            break;
        for (int at = 0; at < sqlite3_column_count(result->statement); at++) {
            sqlite3_value *value = sqlite3_column_value(result->statement, at);
            if (result->kept->len < MOST_KEPT_CELLS)
                g_ptr_array_add(result->kept, sqlite3_value_dup(value));
            put_value(sink, value);
        }
    }
    bool read = status == SQLITE_ROW || status == SQLITE_DONE ||
                reader_fail(result->recording->connection, SQL_FROM_USER, error);
    result->all_kept = read && !sink->stopped && result->kept->len < MOST_KEPT_CELLS;
    return recording_check_cancelled(result->recording, error) && read;
}

/* JSON readers keep only one of two members with the same name. */
static char *unique_name(GPtrArray *taken, const char *name)
{
    char *unique = g_strdup(name);
    for (int copy = 2; g_ptr_array_find_with_equal_func(taken, unique, g_str_equal, NULL); copy++) {
        g_free(unique);
        unique = g_strdup_printf("%s:%d", name, copy);
    }
    g_ptr_array_add(taken, unique);
    return unique;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

bool add_sql_table(struct recording *recording, const char *sql, uint64_t limit,
                   struct report *report, GError **error)
{
    sqlite3_stmt *statement = report_own(
        report, reader_prepare(recording->connection, SQL_FROM_USER, sql, error), finalize);
    if (!statement)
        return false;
    int count = sqlite3_column_count(statement);
    g_autofree struct table_column *columns = g_new0(struct table_column, count);
    GPtrArray *names =
        report_own(report, g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref);
    for (int at = 0; at < count; at++)
        columns[at].name = columns[at].header =
            unique_name(names, sqlite3_column_name(statement, at) ?: "");

    GPtrArray *kept =
        report_own(report, g_ptr_array_new_with_free_func((GDestroyNotify)sqlite3_value_free),
                   g_ptr_array_unref);
    struct sql_result result = {recording, statement, limit, kept, false};
    report_add_table(report, TABLE_PLAIN, columns, (size_t)count, fill,
                     report_copy(report, &result));
    return true;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    const char *sql = request->settings->view_argument;
    if (!sql_tables_provide(recording, request, sql, error))
        return false;
    report_own(report, samples_table_create(recording, sql), samples_table_destroy);
    return add_sql_table(recording, sql, request->settings->limit, report, error);
}

const struct view view_sql = {
    .option = "sql",
    .value = "QUERY",
    .help = "run a query that only reads",
    .takes = OPTIONS_FORMAT | OPTION_LIMIT,
    .build = build,
};
