#include "analyze/store/columns.h"

#include <inttypes.h>

#include "analyze/store/interactive.h"
#include "analyze/store/pages.h"

struct column_value column_value_of(sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    bool known = type != SQLITE_NULL;
    return (struct column_value){(uint64_t)sqlite3_value_int64(value), known,
                                 known && type != SQLITE_INTEGER ? value : NULL};
}

static void visit_row(sqlite3_context *context, int count, sqlite3_value **row)
{
    const struct column_visitor *visitor = sqlite3_user_data(context);
    struct column_value values[MOST_VISITED_COLUMNS];
    uint64_t id = (uint64_t)sqlite3_value_int64(row[0]);
    for (int at = 1; at < count && at <= MOST_VISITED_COLUMNS; at++)
        values[at - 1] = column_value_of(row[at]);
    if (id < visitor->id_limit)
        visitor->visit(visitor->data, (uint32_t)id, values);
}

/* A mask of the columns' positions in the table; 0 unless pages.h can read them all. */
static uint32_t find_columns(struct recording *recording, const char *table, const char *id,
                             const char *columns)
{
    if (!g_hash_table_contains(recording->reader->roots, table))
        return 0;
    g_autofree char *sql = g_strconcat("SELECT * FROM main.", table, NULL);
    g_autoptr(sqlite3_stmt) all = reader_prepare(recording->connection, SQL_ON_TABLES, sql, NULL);
    g_auto(GStrv) names = g_strsplit(columns, ", ", -1);
    /* The first column is the row's id, which its record leaves out. */
    if (!all || g_strcmp0(sqlite3_column_name(all, 0), id))
        return 0;
    GStrv next = names;
    uint32_t found = 0;
    for (int at = 1; *next && at < sqlite3_column_count(all); at++) {
        if (!g_strcmp0(*next, sqlite3_column_name(all, at))) {
            found |= 1u << at;
            next++;
        }
    }
    return *next ? 0 : found;
}

bool columns_visit(struct recording *recording, enum sql_kind kind, const char *table,
                   const char *id, const char *columns, struct column_visitor visitor,
                   GError **error)
{
    struct connection *connection = recording->connection;
    uint32_t plain = find_columns(recording, table, id, columns);
    uint64_t next = plain ? pages_visit(pages_of(recording, connection), table, plain, visitor,
                                        &recording->reader->cancelled)
                          : 0;
    if (!recording_check_cancelled(recording, error))
        return false;
    if (next == visitor.id_limit)
        return true;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT visit(%s, %s) FROM %s AS t", id, columns, table);
    if (next)
        g_string_append_printf(sql, " WHERE %s >= %" PRIu64, id, next);
    return reader_visit(connection, kind, sql->str, visit_row, &visitor, error);
}
