/* The result of the user's query. */
#include "analyze/output/sheet.h"
#include "analyze/views/views.h"

enum {
    /* Aligned text reads the rows twice. A result of more cells is not kept, but found again. */
    MOST_KEPT_CELLS = 1 << 18
};

struct result {
    struct connection *connection;
    sqlite3_stmt *statement;
    uint64_t limit;
    GPtrArray *kept; /* sqlite3_value: the first cells. */
    bool all_kept;
};

static void put_value(struct sheet *sheet, sqlite3_value *value)
{
    g_autoptr(GString) hex = NULL;
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        sheet_put(sheet, cell_integer((uint64_t)sqlite3_value_int64(value)));
        break;
    case SQLITE_FLOAT:
        sheet_put(sheet, cell_real(CELL_REAL, ALL_DECIMALS, sqlite3_value_double(value)));
        break;
    case SQLITE_BLOB:
        hex = g_string_new(NULL);
        for (int at = 0; at < sqlite3_value_bytes(value); at++)
            g_string_append_printf(hex, "%02x", ((const uint8_t *)sqlite3_value_blob(value))[at]);
        sheet_put(sheet, cell_text(hex->str));
        break;
    default:
        sheet_put(sheet, cell_text((const char *)sqlite3_value_text(value)));
    }
}

static bool fill(struct sheet *sheet, void *data, GError **error)
{
    struct result *result = data;
    if (result->all_kept) {
        for (guint at = 0; at < result->kept->len; at++)
            put_value(sheet, result->kept->pdata[at]);
        return true;
    }
    int status = SQLITE_DONE;
    sqlite3_reset(result->statement);
    for (uint64_t left = result->limit ?: UINT64_MAX; left && !sheet_has_failed(sheet); left--) {
        status = sqlite3_step(result->statement);
        if (status != SQLITE_ROW)
            break;
        for (int at = 0; at < sqlite3_column_count(result->statement); at++) {
            sqlite3_value *value = sqlite3_column_value(result->statement, at);
            if (result->kept->len < MOST_KEPT_CELLS)
                g_ptr_array_add(result->kept, sqlite3_value_dup(value));
            put_value(sheet, value);
        }
    }
    result->all_kept = result->kept->len < MOST_KEPT_CELLS;
    return status == SQLITE_ROW || status == SQLITE_DONE ||
           reader_fail(result->connection, SQL_FROM_USER, error);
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

bool show_query(struct recording *recording, const char *sql, uint64_t limit, struct output *output,
                GError **error)
{
    g_autoptr(sqlite3_stmt) statement =
        reader_prepare(recording->connection, SQL_FROM_USER, sql, error);
    if (!statement)
        return false;
    int count = sqlite3_column_count(statement);
    g_autofree struct sheet_column *columns = g_new0(struct sheet_column, count);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (int at = 0; at < count; at++)
        columns[at].name = columns[at].header =
            unique_name(names, sqlite3_column_name(statement, at) ?: "");

    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)sqlite3_value_free);
    struct result result = {recording->connection, statement, limit, kept, false};
    return sheet_write(output, SHEET_PLAIN, columns, (size_t)count, fill, &result, error);
}

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    return show_query(recording, request->settings->sql, request->settings->limit, output, error);
}

static struct needs needs(const struct request *request G_GNUC_UNUSED)
{
    return (struct needs){DETAIL_ALL, LATE_TYPES};
}

const struct view view_sql = {show, needs};
