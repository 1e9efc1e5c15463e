/* The resolve pass over data addresses. It reads every sample, so only `--resolve` runs it. */
#include "record/symbols/resolve/steps.h"

/* Whose variables the samples of one context may fall in. */
struct context_data {
    struct binary *binary;
    uint64_t bias;
};

static void find_biases(struct resolver *resolver)
{
    sqlite3_stmt *row =
        resolver_query(resolver,
                       "SELECT id, binary_id, code_start, code_offset, start, size "
                       "FROM raw_mapping WHERE bias IS NULL AND code_start NOT NULL",
                       NULL, 0);
    while (resolver_step(resolver, row)) {
        struct binary *binary = resolver_binary(resolver, sqlite3_column_int64(row, 1));
        const struct elf_file *file = binary ? binary_file(resolver->binaries, binary) : NULL;
        uint64_t bias;
        if (!file ||
            !elf_file_data_bias(file, sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
                                sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5), &bias))
            continue;
        RESOLVER_RUN(resolver, "UPDATE raw_mapping SET bias = ? WHERE id = ?", sql_int(bias),
                     sql_int(sqlite3_column_int64(row, 0)));
        RESOLVER_RUN(resolver, "UPDATE raw_binary SET problem = NULL WHERE id = ?",
                     sql_int(binary->id));
    }
}

/* By context id, up to the last that has a binary. */
static GArray *read_contexts(struct resolver *resolver)
{
    GArray *contexts = g_array_new(false, true, sizeof(struct context_data));
    sqlite3_stmt *row =
        resolver_query(resolver,
                       "SELECT c.id, m.binary_id, m.bias FROM raw_context c JOIN raw_mapping m "
                       "ON m.id = c.mapping_id WHERE m.bias NOT NULL "
                       "AND c.id BETWEEN 1 AND (SELECT count(*) FROM raw_context) ORDER BY c.id",
                       NULL, 0);
    while (resolver_step(resolver, row)) {
        struct context_data data = {resolver_binary(resolver, sqlite3_column_int64(row, 1)),
                                    sqlite3_column_int64(row, 2)};
        g_array_set_size(contexts, sqlite3_column_int(row, 0));
        g_array_append_val(contexts, data);
    }
    return contexts;
}

/* What an earlier attempt named stays: it may have had fuller symbols than this one. */
static const char ADD_VARIABLE[] =
    "INSERT OR IGNORE INTO raw_variable (binary_id, address, size, name) SELECT ?1, ?2, ?3, ?4 "
    "WHERE coalesce((SELECT address + size <= ?2 FROM raw_variable "
    "WHERE binary_id = ?1 AND address < ?2 + ?3 ORDER BY address DESC LIMIT 1), 1)";

void resolve_variables(struct resolver *resolver)
{
    find_biases(resolver);
    g_autoptr(GArray) contexts = read_contexts(resolver);
    sqlite3_stmt *row = resolver_query(
        resolver, "SELECT context_id, addr FROM raw_sample WHERE addr NOT NULL", NULL, 0);
    while (contexts->len && resolver_step(resolver, row)) {
        uint64_t id = sqlite3_column_int64(row, 0), start;
        const struct context_data *context =
            id < contexts->len ? &g_array_index(contexts, struct context_data, id) : NULL;
        if (!context || !context->binary)
            continue;
        const struct symbol *variable =
            binary_find_new_variable(resolver->binaries, context->binary,
                                     sqlite3_column_int64(row, 1) - context->bias, &start);
        if (!variable)
            continue;
        g_autofree char *name = symbol_variable_name(variable->name);
        RESOLVER_RUN(resolver, ADD_VARIABLE, sql_int(context->binary->id), sql_int(start),
                     sql_int(variable->size), sql_text(name));
    }
}
