#include "schema/flat.h"

#include <string.h>

#include "schema/alike.h"
#include "schema/columns.h"
#include "schema/create.h"
#include "schema/sql_value.h"

extern const char schema_flat_sql[];

enum {
    /* Fewer are quick to query as they are. */
    LEAST_SAMPLES = 1000
};

/* In pages. With SQLite's usual cache the joins read the file again; a larger one slows sorting. */
#define SUGGEST_CACHE "PRAGMA main.default_cache_size = 350;"

/* SQLite makes every join of a view for a query that aggregates, so there must be few. */
static const struct {
    const char *name;        /* After raw_flat_; also its alias in the view. */
    const char *own_columns; /* Those that columns.def does not give it. */
    const char *joined_on;
    const char *alike_in; /* If not NULL, rows of this table that give the same values share one. */
    bool is_optional;     /* It is joined only if it has rows. */
} flat_tables[FLAT_TABLES] = {
    [FLAT_SITE] = {"site", ", code_id INTEGER, kind_id INTEGER, data_id INTEGER", "s.site_id"},
    [FLAT_CODE] = {"code", "", "site.code_id", .alike_in = "raw_instruction"},
    [FLAT_KIND] = {"kind", "", "site.kind_id", .alike_in = "raw_site"},
    [FLAT_LATENCY] = {"latency", "", "s.latency_id"},
    [FLAT_CONTEXT] = {"context", ", code_bias INTEGER", "s.context_id"},
    [FLAT_SAMPLE] = {"sample", ", data_id INTEGER", "s.id", .is_optional = true},
    [FLAT_DATA] = {"data", "", "site.data_id", .is_optional = true},
    [FLAT_OBJECT] = {"object", ", alloc_id INTEGER", "s.object_id", .is_optional = true},
    [FLAT_ALLOC] = {"alloc", "", "object.alloc_id", "raw_object", .is_optional = true},
    [FLAT_FRAME] = {"frame", "", "s.frame_id", .is_optional = true},
};

/*
 * SQLite 3.40 drops the joins that a query does not use, and with them the DESC of a table that is
 * joined later. Behind a loop whose order it does not know, it leaves that to the sorter.
 */
#define FROM_SAMPLES "\nFROM raw_sample s CROSS JOIN (SELECT 1)"

/*
 * A value that the joins lack is NULL, unless the tables are out of date. Unlike other subqueries,
 * a bare count closes its cursor; each cursor that stays open slows every later subquery.
 */
#define FLAT_OR_DERIVED "ifnull(%s,\n        iif((SELECT count(*) FROM raw_flat_valid), NULL, %s))"

/*
 * Writes the triggers. Totals change with every deleted sample, and the flat tables have none.
 * Whatever else the view reads, it reads from the tables themselves.
 */
static const char WRITE_TRIGGERS[] =
    "SELECT group_concat(printf('CREATE TRIGGER IF NOT EXISTS main.%s_%s_unflattens AFTER %s ON %s"
    " %s BEGIN DELETE FROM raw_flat_valid; END;', t.name, cause, upper(cause) ||"
    "    iif(cause = 'update', ' OF ' || iif(t.name = 'raw_sample', 'id, site_id, context_id, "
    "addr, object_id, frame_id',"
    "        (SELECT group_concat('\"' || name || '\"') FROM pragma_table_info(t.name)"
    "         WHERE name NOT IN ('samples', 'cost', 'period_cost', 'period'))), ''),"
    "    t.name, iif(t.name = 'meta', 'WHEN ' || keys || ' IN (''hostname'', ''rank'')', '')), '')"
    " FROM main.sqlite_master t, (SELECT 'insert' AS cause, 'new.key' AS keys"
    "    UNION SELECT 'delete', 'old.key'"
    "    UNION SELECT 'update', 'old.key IN (''hostname'', ''rank'') OR new.key')"
    " WHERE t.name IN ('meta', 'raw_event', 'raw_thread', 'raw_binary', 'raw_symbol',"
    "    'raw_instruction', 'raw_mapping', 'raw_range', 'raw_variable', 'raw_type', 'raw_field',"
    "    'raw_access', 'raw_object', 'raw_alloc_stack', 'raw_alloc_call', 'raw_region',"
    "    'raw_data_source', 'raw_site', 'raw_latency', 'raw_context', 'raw_frame', 'raw_sample')"
    " AND NOT (t.name = 'raw_sample' AND cause = 'delete')";

/* The SQL that columns.def gives for one flat table. Each list starts with a comma. */
struct flat_lists {
    GString *columns, *values;
    GString *inputs; /* The columns of `alike_in` that the values depend on. */
};

/* The step of `path` that is at `table`, or NULL. `*below` gets the step that follows it. */
static const struct join_path *find_step(const struct join_path *path, const char *table,
                                         const struct join_path **below)
{
    for (*below = NULL; path && g_strcmp0(path->table, table) != 0; path = path->parent)
        *below = path;
    return path;
}

static void add_input(GString *inputs, const char *table, const char *name)
{
    g_autofree char *input = g_strdup_printf(", %s.\"%s\"", table, name);
    if (!strstr(inputs->str, input))
        g_string_append(inputs, input);
}

/* Each odd piece is the name of a column of `t`. */
static GStrv split_at_references(const char *expression)
{
    return g_regex_split_simple("\\bt\\.(\\w+)", expression, 0, 0);
}

static void add_inputs(GString *inputs, const char *table, const struct public_column *column)
{
    const struct join_path *below;
    find_step(column->path, table, &below);
    g_auto(GStrv) pieces = split_at_references(column->expression);
    if (below)
        add_input(inputs, table, below->link);
    for (guint at = 1; !below && at < g_strv_length(pieces); at += 2)
        add_input(inputs, table, pieces[at]);
}

/* Whether only what the column reads of `t` is stored, since it also reads the sample. */
static bool is_stored_in_pieces(const struct public_column *column)
{
    return column->flat_table != FLAT_DATA && public_column_operands(column);
}

static char *name_piece(const struct public_column *column, const char *piece)
{
    return g_strconcat(column->path->table, "_", piece, NULL);
}

static void store(struct flat_lists *lists, const char *name, const struct join_path *path,
                  const char *expression)
{
    g_autofree char *column = g_strdup_printf(", \"%s\"", name);
    if (strstr(lists->columns->str, column))
        return;
    g_string_append(lists->columns, column);
    join_path_append_sql(g_string_append(lists->values, ", "), path, expression);
}

static void add_column(struct flat_lists *lists, const struct public_column *column)
{
    if (flat_tables[column->flat_table].alike_in)
        add_inputs(lists->inputs, flat_tables[column->flat_table].alike_in, column);
    if (!is_stored_in_pieces(column)) {
        store(lists, column->name, column->path, column->expression);
        return;
    }
    g_auto(GStrv) pieces = split_at_references(column->expression);
    for (guint at = 1; at < g_strv_length(pieces); at += 2) {
        g_autofree char *name = name_piece(column, pieces[at]);
        g_autofree char *operand = g_strconcat("t.", pieces[at], NULL);
        store(lists, name, column->path, operand);
    }
}

static void fill_in(GString *sql, const char *word, const char *argument, GString *list)
{
    g_autofree char *placeholder = g_strdup_printf("$%s(%s)", word, argument);
    g_string_replace(sql, placeholder, list->str + (*list->str == ','), 0);
    g_string_free(list, true);
}

static void append_emptying(GString *sql)
{
    for (enum flat_table table = 0; table < FLAT_TABLES; table++)
        g_string_append_printf(sql, "DELETE FROM raw_flat_%s;", flat_tables[table].name);
}

/* Statements, to be freed, that make and fill the tables. */
static char *write_tables(void)
{
    g_autoptr(GString) fill = g_string_new(schema_flat_sql);
    GString *sql = g_string_new(NULL);
    for (enum flat_table table = 0; table < FLAT_TABLES; table++) {
        const char *name = flat_tables[table].name;
        g_autoptr(GString) columns = g_string_new(flat_tables[table].own_columns);
        struct flat_lists lists = {columns, g_string_new(NULL), g_string_new(NULL)};
        for (const struct public_column *column = public_columns; column->name; column++)
            if (column->flat_table == table)
                add_column(&lists, column);
        g_string_append_printf(sql,
                               "DROP TABLE IF EXISTS main.raw_flat_%1$s;"
                               "CREATE TABLE main.raw_flat_%1$s (id INTEGER PRIMARY KEY%2$s);",
                               name, columns->str);
        fill_in(fill, "VALUES", name, lists.values);
        fill_in(fill, "INPUTS", name, lists.inputs);
    }
    g_string_append(sql, fill->str);
    g_string_append(
        sql, "CREATE TRIGGER main.raw_flat_valid_empties AFTER DELETE ON raw_flat_valid BEGIN ");
    append_emptying(sql);
    return g_string_free(g_string_append(sql, " END;"), false);
}

/* Also true if it cannot tell. */
static bool has_values(sqlite3 *db, enum flat_table table, const char *name)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM main.raw_flat_%s WHERE \"%s\" NOT NULL)",
        flat_tables[table].name, name);
    g_autofree char *has_none = sql_ask(db, sql);
    return !has_none;
}

/* Most recordings lack a third of the columns, which the view then need not read. */
static void append_stored(GString *sql, sqlite3 *db, enum flat_table table, const char *name)
{
    if (has_values(db, table, name))
        g_string_append_printf(sql, "%s.%s", flat_tables[table].name, name);
    else
        g_string_append(sql, "NULL");
}

static void append_flat_value(GString *sql, sqlite3 *db, const struct public_column *column)
{
    if (!is_stored_in_pieces(column)) {
        append_stored(sql, db, column->flat_table, column->name);
        return;
    }
    g_auto(GStrv) pieces = split_at_references(column->flat_expression ?: column->expression);
    for (guint at = 0; pieces[at]; at++) {
        g_autofree char *name = name_piece(column, pieces[at]);
        if (at % 2)
            append_stored(sql, db, column->flat_table, name);
        else
            g_string_append(sql, pieces[at]);
    }
}

static void append_item(GString *items, sqlite3 *db, const struct public_column *column)
{
    g_autoptr(GString) flat = g_string_new(NULL), derived = g_string_new(NULL);
    join_path_append_sql(derived, column->path, column->expression);
    if (column->flat_table == FLAT_NONE) {
        public_column_append_item(items, column, derived->str);
        return;
    }
    append_flat_value(flat, db, column);
    g_autofree char *either = g_strdup_printf(FLAT_OR_DERIVED, flat->str, derived->str);
    public_column_append_item(items, column, either);
}

static bool replace_view(sqlite3 *db)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (const struct public_column *column = public_columns; column->name; column++)
        append_item(sql, db, column);
    g_string_prepend(sql, "DROP VIEW main.samples; CREATE VIEW main.samples AS SELECT\n");
    g_string_append(sql, FROM_SAMPLES);
    for (enum flat_table table = 0; table < FLAT_TABLES; table++) {
        const char *key = table == FLAT_DATA && has_values(db, FLAT_SAMPLE, "id")
                              ? "ifnull(sample.data_id, site.data_id)"
                              : flat_tables[table].joined_on;
        if (!flat_tables[table].is_optional || has_values(db, table, "id"))
            g_string_append_printf(sql, "\nLEFT JOIN raw_flat_%1$s %1$s ON %1$s.id = %2$s",
                                   flat_tables[table].name, key);
    }
    return !sqlite3_exec(db, sql->str, NULL, NULL, NULL);
}

/* The SQL function first_alike(ID, VALUE...). */
static void first_alike(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct sql_value *values = g_newa(struct sql_value, count);
    for (int at = 1; at < count; at++)
        values[at] = sql_value_of(arguments[at]);
    uint64_t id = (uint64_t)sqlite3_value_int64(arguments[0]);
    id = alike_rows_first(sqlite3_user_data(context), values + 1, (size_t)count - 1, id);
    sqlite3_result_int64(context, (int64_t)id);
}

/* A view that the user put in its place stays. */
static bool has_our_view(sqlite3 *db)
{
    g_autofree char *columns = public_columns_sql(NULL);
    g_autofree char *sql = sql_ask(db, "SELECT sql FROM main.sqlite_master WHERE name = 'samples'");
    return sql && (strstr(sql, columns) || strstr(sql, "JOIN raw_flat_site site"));
}

void flat_store(sqlite3 *db)
{
    g_autofree char *last_id = sql_ask(db, "SELECT max(id) FROM main.raw_sample");
    if (!last_id || g_ascii_strtoll(last_id, NULL, 10) < LEAST_SAMPLES)
        return;
    g_autofree char *tables = write_tables(), *triggers = sql_ask(db, WRITE_TRIGGERS);
    if (!triggers || !has_our_view(db))
        return;

    struct alike_rows *seen = alike_rows_create();
    sqlite3_create_function(db, "first_alike", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, seen,
                            first_alike, NULL, NULL);
    g_autofree char *sql = g_strconcat("BEGIN IMMEDIATE;" SUGGEST_CACHE, tables, triggers, NULL);
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) || !replace_view(db) || !recording_commit(db, NULL))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_create_function(db, "first_alike", -1, SQLITE_UTF8, NULL, NULL, NULL, NULL);
    alike_rows_destroy(seen);
}

bool flat_invalidate(sqlite3 *db, GError **error)
{
    if (sqlite3_table_column_metadata(db, "main", "raw_flat_valid", NULL, NULL, NULL, NULL, NULL,
                                      NULL))
        return true;
    g_autoptr(GString) sql = g_string_new("DELETE FROM raw_flat_valid;");
    append_emptying(sql);
    return recording_execute(db, sql->str, error);
}
