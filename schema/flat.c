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

enum flat_table {
    FLAT_SITE,
    FLAT_CODE,
    FLAT_KIND,
    FLAT_LATENCY,
    FLAT_CONTEXT,
    FLAT_SAMPLE,
    FLAT_DATA,
    FLAT_CALL,
    FLAT_ALLOC_PATH,
    FLAT_TABLES,
    FLAT_NONE = FLAT_TABLES,
};

/* SQLite makes every join of a view for a query that groups, so there must be few. */
static const struct {
    const char *name;        /* After raw_flat_; also its alias in the view. */
    const char *own_columns; /* Those that columns.def does not give it. */
    const char *joined_on;   /* NULL for the copy of a view, which subqueries read in its place. */
} flat_tables[FLAT_TABLES] = {
    [FLAT_SITE] = {"site", ", code_id INTEGER, kind_id INTEGER, data_id INTEGER", "s.site_id"},
    [FLAT_CODE] = {"code", "", "site.code_id"},
    [FLAT_KIND] = {"kind", "", "site.kind_id"},
    [FLAT_LATENCY] = {"latency", "", "s.latency_id"},
    [FLAT_CONTEXT] = {"context", ", code_bias INTEGER", "s.context_id"},
    [FLAT_SAMPLE] = {"sample", ", data_id INTEGER", "s.id"},
    [FLAT_DATA] = {"data", "", "ifnull(sample.data_id, site.data_id)"},
    [FLAT_CALL] = {"call", ", place", NULL},
    [FLAT_ALLOC_PATH] = {"alloc_path", ", path", NULL},
};

/*
 * Writes the triggers. Totals change with every deleted sample, and the flat tables have none.
 * Whatever else the view reads, it reads from the tables themselves.
 */
static const char WRITE_TRIGGERS[] =
    "SELECT group_concat(printf('CREATE TRIGGER IF NOT EXISTS main.%s_%s_unflattens AFTER %s ON %s"
    " %s BEGIN DELETE FROM raw_flat_site; END;', t.name, cause, upper(cause) ||"
    "    iif(cause = 'update', ' OF ' || iif(t.name = 'raw_sample', 'id, site_id, context_id, "
    "addr, object_id',"
    "        (SELECT group_concat('\"' || name || '\"') FROM pragma_table_info(t.name)"
    "         WHERE name NOT IN ('samples', 'cost', 'period_cost', 'period'))), ''),"
    "    t.name, iif(t.name = 'meta', 'WHEN ' || keys || ' IN (''hostname'', ''rank'')', '')), '')"
    " FROM main.sqlite_master t, (SELECT 'insert' AS cause, 'new.key' AS keys"
    "    UNION SELECT 'delete', 'old.key'"
    "    UNION SELECT 'update', 'old.key IN (''hostname'', ''rank'') OR new.key')"
    " WHERE t.name IN ('meta', 'raw_event', 'raw_thread', 'raw_binary', 'raw_symbol',"
    "    'raw_instruction', 'raw_mapping', 'raw_range', 'raw_variable', 'raw_type', 'raw_field',"
    "    'raw_access', 'raw_object', 'raw_alloc_stack', 'raw_alloc_call', 'raw_region',"
    "    'raw_data_source', 'raw_site', 'raw_latency', 'raw_context', 'raw_sample')"
    " AND NOT (t.name = 'raw_sample' AND cause = 'delete')";

/* The SQL that columns.def gives. Each list starts with a comma. */
struct flat_plan {
    GString *columns[FLAT_TABLES];
    GString *values[FLAT_TABLES];
    GString *site_inputs, *instruction_inputs;
    GString *items;    /* The view's. */
    GRegex *reference; /* To a column of `t`. */
};

/* The step of `path` that is at `table`, or NULL. `*below` gets the step that follows it. */
static const struct join_path *find_step(const struct join_path *path, const char *table,
                                         const struct join_path **below)
{
    for (*below = NULL; path && g_strcmp0(path->table, table) != 0; path = path->parent)
        *below = path;
    return path;
}

static enum flat_table choose_table(const struct public_column *column)
{
    const struct join_path *path = column->path, *below;
    if (path->root == COLUMN_ID || strstr(column->expression, "raw_variable") ||
        strstr(column->expression, "raw_range"))
        return FLAT_DATA;
    if (path->root == COLUMN_LATENCY || path->root == COLUMN_CONTEXT)
        return path->root == COLUMN_LATENCY ? FLAT_LATENCY : FLAT_CONTEXT;
    if (!path->table || path->root != COLUMN_SITE)
        return FLAT_NONE;
    if (public_column_operands(column))
        return FLAT_SITE;
    return find_step(path, "raw_instruction", &below) ? FLAT_CODE : FLAT_KIND;
}

static void add_input(GString *inputs, const char *table, const char *name)
{
    g_autofree char *input = g_strdup_printf(", %s.\"%s\"", table, name);
    if (!strstr(inputs->str, input))
        g_string_append(inputs, input);
}

/* Each odd piece is the name of a column of `t`. */
static GStrv split_at_references(const struct flat_plan *plan, const struct public_column *column)
{
    return g_regex_split(plan->reference, column->expression, 0);
}

static void add_inputs(const struct flat_plan *plan, GString *inputs, const char *table,
                       const struct public_column *column)
{
    const struct join_path *below;
    find_step(column->path, table, &below);
    g_auto(GStrv) pieces = split_at_references(plan, column);
    if (below)
        add_input(inputs, table, below->link);
    for (guint at = 1; !below && at < g_strv_length(pieces); at += 2)
        add_input(inputs, table, pieces[at]);
}

/* Stores `expression` under `name`, and appends to `quick` how the view reads it. */
static void store(struct flat_plan *plan, enum flat_table table, const char *name,
                  const struct join_path *path, const char *expression, GString *quick)
{
    g_string_append_printf(quick, "%s.%s", flat_tables[table].name, name);
    g_autofree char *column = g_strdup_printf(", \"%s\"", name);
    if (strstr(plan->columns[table]->str, column))
        return;
    g_string_append(plan->columns[table], column);
    join_path_append_sql(g_string_append(plan->values[table], ", "), path, expression);
}

/* For a column that also reads the sample itself, stores what it reads of `t`. */
static void store_operands(struct flat_plan *plan, enum flat_table table,
                           const struct public_column *column, GString *quick)
{
    g_auto(GStrv) pieces = split_at_references(plan, column);
    for (guint at = 0; pieces[at]; at++) {
        g_autofree char *name = g_strconcat(column->path->table, "_", pieces[at], NULL);
        g_autofree char *operand = g_strconcat("t.", pieces[at], NULL);
        if (at % 2)
            store(plan, table, name, column->path, operand, quick);
        else
            g_string_append(quick, pieces[at]);
    }
}

static void add_column(struct flat_plan *plan, const struct public_column *column)
{
    g_autoptr(GString) slow = g_string_new(NULL), quick = g_string_new(NULL);
    join_path_append_sql(slow, column->path, column->expression);
    enum flat_table table = choose_table(column);
    if (table == FLAT_NONE) {
        g_string_append(quick, slow->str);
        g_string_replace(quick, "FROM raw_call ", "FROM raw_flat_call ", 0);
        g_string_replace(quick, "FROM raw_alloc_path ", "FROM raw_flat_alloc_path ", 0);
    } else if (table != FLAT_DATA && public_column_operands(column)) {
        store_operands(plan, table, column, quick);
        g_string_replace(quick, "(SELECT code_bias FROM raw_context WHERE id = s.context_id)",
                         "context.code_bias", 0);
    } else {
        store(plan, table, column->name, column->path, column->expression, quick);
    }
    if (table == FLAT_CODE)
        add_inputs(plan, plan->instruction_inputs, "raw_instruction", column);
    if (table == FLAT_KIND)
        add_inputs(plan, plan->site_inputs, "raw_site", column);

    g_autofree char *either =
        g_strdup_printf("CASE WHEN (SELECT 1 FROM raw_flat_site) THEN %s\n        ELSE %s END",
                        quick->str, slow->str);
    public_column_append_item(plan->items, column,
                              g_string_equal(quick, slow) ? slow->str : either);
}

static void fill_in(GString *sql, const char *word, const char *argument, GString *list)
{
    g_autofree char *placeholder = g_strdup_printf("$%s(%s)", word, argument);
    g_string_replace(sql, placeholder, list->str + (*list->str == ','), 0);
    g_string_free(list, true);
}

/* Statements, to be freed, that make and fill the tables. `items` gets the view's select list. */
static char *write_tables(GString *items)
{
    g_autoptr(GRegex) reference = g_regex_new("\\bt\\.(\\w+)", 0, 0, NULL);
    struct flat_plan plan = {
        .site_inputs = g_string_new(NULL), g_string_new(NULL), items, reference};
    for (enum flat_table table = 0; table < FLAT_TABLES; table++) {
        plan.columns[table] = g_string_new(flat_tables[table].own_columns);
        plan.values[table] = g_string_new(NULL);
    }
    for (const struct public_column *column = public_columns; column->name; column++)
        add_column(&plan, column);

    g_autoptr(GString) fill = g_string_new(schema_flat_sql);
    GString *sql = g_string_new(NULL);
    for (enum flat_table table = 0; table < FLAT_TABLES; table++) {
        g_autofree char *columns = g_string_free(plan.columns[table], false);
        g_string_append_printf(sql,
                               "DROP TABLE IF EXISTS main.raw_flat_%1$s;"
                               "CREATE TABLE main.raw_flat_%1$s (id INTEGER PRIMARY KEY%2$s);",
                               flat_tables[table].name, columns);
        fill_in(fill, "VALUES", flat_tables[table].name, plan.values[table]);
    }
    fill_in(fill, "INPUTS", "site", plan.site_inputs);
    fill_in(fill, "INPUTS", "instruction", plan.instruction_inputs);
    return g_string_free(g_string_append(sql, fill->str), false);
}

/* A table that has stayed empty is not joined, and its columns are NULL. */
static bool replace_view(sqlite3 *db, const char *items)
{
    g_autoptr(GString) sql = g_string_new(NULL), empty = g_string_new("\\b(none");
    g_string_printf(sql,
                    "DROP VIEW main.samples; CREATE VIEW main.samples AS SELECT\n%s\n"
                    "FROM raw_sample s",
                    items);
    for (enum flat_table table = 0; flat_tables[table].joined_on; table++) {
        const char *name = flat_tables[table].name;
        g_autofree char *ask = g_strconcat("SELECT 1 FROM raw_flat_", name, NULL);
        g_autofree char *has_rows = sql_ask(db, ask);
        if (has_rows || table == FLAT_SITE)
            g_string_append_printf(sql, "\nLEFT JOIN raw_flat_%1$s %1$s ON %1$s.id = %2$s", name,
                                   flat_tables[table].joined_on);
        else
            g_string_append_printf(empty, "|%s", name);
    }
    /* SQLite 3.40 drops unused joins, and with them the DESC of a table that is joined later. */
    g_string_append(sql, "\nWHERE coalesce(1");
    for (enum flat_table table = 0; flat_tables[table].joined_on; table++)
        g_string_append_printf(sql, ", %s.id", flat_tables[table].name);
    g_string_append_c(sql, ')');
    g_autoptr(GRegex) columns = g_regex_new(g_string_append(empty, ")\\.\\w+")->str, 0, 0, NULL);
    g_autofree char *view = g_regex_replace_literal(columns, sql->str, -1, 0, "NULL", 0, NULL);
    return !sqlite3_exec(db, view, NULL, NULL, NULL);
}

/* The SQL function first_alike(ID, VALUE...). */
static void first_alike(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct sql_value *values = g_newa(struct sql_value, count);
    for (int at = 0; at < count; at++)
        values[at] = sql_value_of(arguments[at]);
    sqlite3_result_int64(context,
                         (int64_t)alike_rows_first(sqlite3_user_data(context), values + 1,
                                                   (size_t)count - 1, (uint64_t)values[0].integer));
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
    g_autoptr(GString) items = g_string_new(NULL);
    g_autofree char *tables = write_tables(items), *triggers = sql_ask(db, WRITE_TRIGGERS);
    if (!triggers || !has_our_view(db))
        return;

    struct alike_rows *seen = alike_rows_create();
    sqlite3_create_function(db, "first_alike", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, seen,
                            first_alike, NULL, NULL);
    g_autofree char *sql = g_strconcat("BEGIN IMMEDIATE;" SUGGEST_CACHE, tables, triggers, NULL);
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) || !replace_view(db, items->str) ||
        !recording_commit(db, NULL))
        sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    sqlite3_create_function(db, "first_alike", -1, SQLITE_UTF8, NULL, NULL, NULL, NULL);
    alike_rows_destroy(seen);
}

bool flat_invalidate(sqlite3 *db, GError **error)
{
    return sqlite3_table_column_metadata(db, "main", "raw_flat_site", NULL, NULL, NULL, NULL, NULL,
                                         NULL) != SQLITE_OK ||
           recording_execute(db, "DELETE FROM main.raw_flat_site", error);
}
