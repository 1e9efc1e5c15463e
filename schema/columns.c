#include "schema/columns.h"

#include <string.h>

const char *const sample_column_names[COLUMN_ID + 1] = {
#define STORED(constant, name) #name,
#include "schema/columns.def"
    "id",
};

static const struct join_path path_site = {"raw_site", .root = COLUMN_SITE};
static const struct join_path path_latency = {"raw_latency", .root = COLUMN_LATENCY};
static const struct join_path path_context = {"raw_context", .root = COLUMN_CONTEXT};
static const struct join_path path_object = {"raw_object", COLUMN_OBJECT, .needs = "raw_object"};
static const struct join_path path_frame = {"raw_frame", COLUMN_FRAME, .needs = "raw_frame"};
static const struct join_path path_rate = {"raw_rate", COLUMN_LATENCY, .is_view = true};
static const struct join_path path_typed = {"raw_typed", COLUMN_ID, .is_view = true,
                                            .needs = "raw_type"};

#define JOIN(name, table, stored, from, column) \
    static const struct join_path path_##name = {table, stored, &path_##from, .link = (column)}

JOIN(event, "raw_event", COLUMN_SITE, site, "event_id");
JOIN(data_source, "raw_data_source", COLUMN_SITE, site, "data_source_id");
JOIN(instruction, "raw_instruction", COLUMN_SITE, site, "instruction_id");
JOIN(symbol, "raw_symbol", COLUMN_SITE, instruction, "symbol_id");
JOIN(binary, "raw_binary", COLUMN_SITE, instruction, "binary_id");
JOIN(thread, "raw_thread", COLUMN_CONTEXT, context, "thread_id");
JOIN(mapping, "raw_mapping", COLUMN_CONTEXT, context, "mapping_id");
JOIN(region, "raw_region", COLUMN_CONTEXT, context, "region_id");
JOIN(alloc_call, "raw_call", COLUMN_OBJECT, object, "instruction_id");
JOIN(alloc_path, "raw_alloc_path", COLUMN_OBJECT, object, "alloc_stack_id");
JOIN(call, "raw_instruction", COLUMN_FRAME, frame, "instruction_id");
JOIN(caller, "raw_symbol", COLUMN_FRAME, call, "symbol_id");

static const struct join_path path_sample = {.table = NULL};

const struct public_column public_columns[] = {
#define COLUMN(name, type, table, flat_table, ...) \
    {#name, #type, &path_##table, FLAT_##flat_table, .expression = __VA_ARGS__},
#include "schema/columns.def"
    {0},
};

static bool is_in_name(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

/* Whether `word` is in `sql`, in any letter case, and not as a part of a longer name. */
static bool sql_has_word(const char *sql, const char *word)
{
    for (const char *at = sql; (at = strcasestr(at, word)); at++)
        if ((at == sql || !is_in_name(at[-1])) && !is_in_name(at[strlen(word)]))
            return true;
    return false;
}

unsigned public_column_operands(const struct public_column *column)
{
    unsigned operands = 0;
    for (enum sample_column stored = 0; stored <= COLUMN_ID; stored++) {
        g_autofree char *use = g_strconcat("s.", sample_column_names[stored], NULL);
        operands |= (unsigned)sql_has_word(column->expression, use) << stored;
    }
    return operands;
}

unsigned public_columns_inputs(const char *named_in)
{
    unsigned inputs = 0;
    for (const struct public_column *column = public_columns; column->name; column++)
        if (sql_has_word(named_in, column->name))
            inputs |= public_column_operands(column) |
                      (column->path->table ? 1u << column->path->root : 0);
    return inputs;
}

/* A scalar subquery, not a join, so that a query pays only for the columns that it uses. */
void join_path_append_sql(GString *sql, const struct join_path *path, const char *expression)
{
    if (!path->table) {
        g_string_append(sql, expression);
        return;
    }
    const struct join_path *top = path;
    while (top->parent)
        top = top->parent;
    /* Each table that a statement has opened slows all of its subqueries. */
    if (top->needs)
        g_string_append_printf(sql, "CASE WHEN (SELECT 1 FROM %s) THEN ", top->needs);
    const char *alias = "t";
    g_string_append_printf(sql, "(SELECT %s FROM %s t", expression, path->table);
    for (; path->parent; path = path->parent, alias = path->table)
        g_string_append_printf(sql, " JOIN %s ON %s.%s = %s.id", path->parent->table,
                               path->parent->table, path->link, alias);
    g_string_append_printf(sql, " WHERE %s.id = s.%s)%s", alias, sample_column_names[path->root],
                           top->needs ? " END" : "");
}

void public_column_append_item(GString *sql, const struct public_column *column, const char *value)
{
    /* A stored column has its type already, and a cast would hide it from indexes. */
    bool is_stored = !column->path->table && !strchr(value, ' ');
    g_string_append(sql, sql->len ? ",\n    " : "    ");
    if (is_stored)
        g_string_append_printf(sql, "%s AS %s", value, column->name);
    else
        g_string_append_printf(sql, "CAST(%s AS %s) AS %s", value, column->type, column->name);
}

char *public_columns_sql(const char *named_in)
{
    GString *sql = g_string_new(NULL);
    for (const struct public_column *column = public_columns; column->name; column++) {
        if (named_in && !sql_has_word(named_in, column->name))
            continue;
        g_autoptr(GString) value = g_string_new(NULL);
        join_path_append_sql(value, column->path, column->expression);
        public_column_append_item(sql, column, value->str);
    }
    return g_string_free(sql, false);
}
