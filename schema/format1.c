#include "schema/format1.h"

#include <string.h>

#include "schema/check.h"
#include "schema/create.h"
#include "schema/format.h"
#include "schema/sql_value.h"
#include "schema/totals.h"
#include "schema/views.h"

/*
 * What a format-1 file can tell of the later additions. Without an entry, a new table is empty and
 * a new column has its default. raw_sample's new columns are always NULL.
 */
static const struct fill {
    const char *table;
    const char *column; /* NULL for a new table. */
    const char *sql;    /* An expression over the old row, or a SELECT of all the table's rows. */
} fills[] = {
    {0},
};

static const char *find_fill(const char *table, const char *column)
{
    for (const struct fill *fill = fills; fill->table; fill++)
        if (!strcmp(fill->table, table) && !g_strcmp0(fill->column, column))
            return fill->sql;
    return NULL;
}

/* Two ways to give a file what it lacks. */
struct scripts {
    GString *adapter;
    GString *upgrade;
};

static sqlite3 *open_model(const char *tables)
{
    sqlite3 *db = NULL;
    if (sqlite3_open(":memory:", &db) || sqlite3_exec(db, tables, NULL, NULL, NULL))
        g_error("the schema is wrong: %s", sqlite3_errmsg(db));
    return db;
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

static bool model_has(sqlite3 *model, const char *table, const char *column)
{
    return !sqlite3_table_column_metadata(model, NULL, table, column, NULL, NULL, NULL, NULL, NULL);
}

static void add_table(struct scripts *scripts, sqlite3 *current, const char *table,
                      const char *definition)
{
    g_autofree char *ask = g_strdup_printf(
        "SELECT '(' || group_concat('\"' || name || '\"') || ') AS ' || "
        "iif(%d, 'SELECT ' || group_concat('NULL') || ' WHERE 0', '') FROM pragma_table_info('%s')",
        !find_fill(table, NULL), table);
    g_autofree char *head = sql_ask(current, ask);
    const char *fill = find_fill(table, NULL);
    g_string_append_printf(scripts->adapter, "CREATE TEMP VIEW IF NOT EXISTS %s %s%s;", table, head,
                           fill ?: "");
    g_string_append_printf(scripts->upgrade, "%s;", definition);
    if (fill)
        g_string_append_printf(scripts->upgrade, "INSERT INTO %s %s;", table, fill);
}

static void add_columns(struct scripts *scripts, sqlite3 *old, sqlite3 *current, const char *table)
{
    g_autoptr(GString) added = g_string_new(NULL);
    g_autoptr(sqlite3_stmt) columns = NULL;
    sqlite3_prepare_v2(current,
                       "SELECT name, coalesce(dflt_value, 'NULL'), type || iif(\"notnull\", "
                       "' NOT NULL', '') || coalesce(' DEFAULT ' || dflt_value, '') "
                       "FROM pragma_table_info(?)",
                       -1, &columns, NULL);
    sqlite3_bind_text(columns, 1, table, -1, SQLITE_STATIC);
    while (sqlite3_step(columns) == SQLITE_ROW) {
        const char *column = text_at(columns, 0), *fill = find_fill(table, column);
        if (model_has(old, table, column))
            continue;
        g_string_append_printf(added, ", %s AS %s", fill ?: text_at(columns, 1), column);
        g_string_append_printf(scripts->upgrade, "ALTER TABLE %s ADD COLUMN %s %s;", table, column,
                               text_at(columns, 2));
        if (fill)
            g_string_append_printf(scripts->upgrade, "UPDATE %s SET %s = %s;", table, column, fill);
    }
    if (added->len)
        g_string_append_printf(scripts->adapter,
                               "CREATE TEMP VIEW IF NOT EXISTS %s AS SELECT *%s FROM main.%s;",
                               table, added->str, table);
}

static struct scripts write_scripts(void)
{
    struct scripts scripts = {g_string_new(NULL), g_string_new(NULL)};
    sqlite3 *old = open_model(format1_tables_sql), *current = open_model(schema_tables_sql);
    sqlite3_stmt *entries = NULL;
    sqlite3_prepare_v2(current, "SELECT name, sql, type FROM sqlite_master WHERE sql NOT NULL", -1,
                       &entries, NULL);
    while (sqlite3_step(entries) == SQLITE_ROW) {
        const char *name = text_at(entries, 0), *definition = text_at(entries, 1);
        if (strcmp(text_at(entries, 2), "table") != 0)
            g_string_append_printf(scripts.upgrade, "%s;", definition);
        else if (model_has(old, name, NULL))
            add_columns(&scripts, old, current, name);
        else
            add_table(&scripts, current, name, definition);
    }
    sqlite3_finalize(entries);
    sqlite3_close(old);
    sqlite3_close(current);
    return scripts;
}

bool is_format1(sqlite3 *db)
{
    g_autofree char *version = sql_ask(db, "PRAGMA user_version");
    return !g_strcmp0(version, "1");
}

char *format1_adapter(void)
{
    struct scripts scripts = write_scripts();
    g_string_free(scripts.upgrade, true);
    return g_string_free(scripts.adapter, false);
}

bool format1_upgrade(sqlite3 *db, GError **error)
{
    struct scripts scripts = write_scripts();
    g_string_free(scripts.adapter, true);
    g_autoptr(GString) sql = scripts.upgrade;
    /* Format 1's views give way. One of the user's stays, even under the name of a new one. */
    g_autofree char *drops = sql_ask(
        db, "SELECT group_concat('DROP VIEW ' || name || ';', '') FROM sqlite_master "
            "WHERE type = 'view' AND name IN ('raw_call', 'raw_placed', 'raw_placed_in_array', "
            "'raw_placed_in_arrays', 'raw_typed', 'samples', 'registers', 'regions', 'stacks', "
            "'layouts', 'layout_members', 'cpus', 'events', 'tracepoints', 'by_tracepoint', "
            "'cpu_frequency', 'skipped', 'binaries', 'by_symbol', 'by_level', 'by_weight')");
    g_string_prepend(sql, "BEGIN IMMEDIATE;");
    g_autofree char *views = views_sql("CREATE VIEW IF NOT EXISTS");
    g_autofree char *triggers = totals_triggers_sql();
    /* Format 1 had no triggers, so its totals are wrong if its samples were changed. */
    g_string_append_printf(sql, "%s %s %s %s PRAGMA user_version = %d; COMMIT", drops ?: "", views,
                           totals_recount_sql, triggers, RECORDING_FORMAT_VERSION);
    if (recording_execute(db, sql->str, error))
        return true;
    sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return false;
}
