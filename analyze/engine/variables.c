/* The attributes that place a data address in a variable or a named range, as `samples` does. */
#include "analyze/engine/attributes.h"
#include "analyze/engine/dictionary.h"
#include "util/sorted_index.h"

struct variable {
    int64_t binary;
    int64_t address;
    uint64_t size;
    uint32_t name_code;
};

/* The variables of one binary. */
struct binary_variables {
    int64_t binary;
    const struct variable *variables;
    struct sorted_index addresses; /* As in_signed_order gives them. */
};

/* A field's state. Named ranges and NUMA nodes are kept as variables of binary 0. */
struct variable_table {
    GArray *variables; /* By binary, then address. */
    GArray *binaries;  /* struct binary_variables, by binary. */
};

/* attribute_variable's operands. */
enum {
    BINARY,
    BIAS,
};

struct variable_loader {
    GArray *variables;
    struct dictionary_builder names;
};

static int compare_variables(const void *left, const void *right)
{
    const struct variable *a = left, *b = right;
    if (a->binary != b->binary)
        return a->binary < b->binary ? -1 : 1;
    return COMPARE(a->address, b->address);
}

static void add_variable(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct variable_loader *loader = sqlite3_user_data(context);
    struct variable variable = {sqlite3_value_int64(values[0]), sqlite3_value_int64(values[1]),
                                (uint64_t)sqlite3_value_int64(values[2]),
                                dictionary_builder_add(&loader->names, column_value_of(values[3]))};
    if (variable.name_code)
        g_array_append_val(loader->variables, variable);
}

static uint64_t in_signed_order(uint64_t address)
{
    return address ^ 1ULL << 63;
}

static GArray *index_by_binary(const struct variable *variables, size_t count)
{
    GArray *binaries = g_array_new(false, false, sizeof(struct binary_variables));
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct binary_variables of_binary = {variables[first].binary,
                                             .variables = &variables[first]};
        while (end < count && variables[end].binary == of_binary.binary)
            end++;
        uint64_t *addresses = g_new(uint64_t, end - first);
        for (size_t at = first; at < end; at++)
            addresses[at - first] = in_signed_order((uint64_t)variables[at].address);
        sorted_index_init(&of_binary.addresses, addresses, (uint32_t)(end - first));
        g_array_append_val(binaries, of_binary);
    }
    return binaries;
}

static void destroy_table(void *state)
{
    struct variable_table *table = state;
    for (guint at = 0; at < table->binaries->len; at++)
        sorted_index_deinit(&g_array_index(table->binaries, struct binary_variables, at).addresses);
    g_array_unref(table->binaries);
    g_array_unref(table->variables);
    g_free(table);
}

static bool load_table(struct field *field, struct recording *recording, const char *sql,
                       GError **error)
{
    struct variable_loader loader = {.variables =
                                         g_array_new(false, false, sizeof(struct variable))};
    dictionary_builder_init(&loader.names);
    bool loaded =
        reader_visit(recording->connection, SQL_ON_TABLES, sql, add_variable, &loader, error);
    g_autofree uint32_t *final_codes = dictionary_builder_finish(&loader.names, field);
    g_array_sort(loader.variables, compare_variables);

    struct variable *variables = (struct variable *)loader.variables->data;
    size_t count = loader.variables->len;
    for (size_t at = 0; at < count; at++)
        variables[at].name_code = final_codes[variables[at].name_code];
    struct variable_table table = {loader.variables, index_by_binary(variables, count)};
    field->state = g_memdup2(&table, sizeof(table));
    field->free_state = destroy_table;
    if (!count)
        field->inputs = 0;
    return loaded;
}

struct variable_position {
    struct maybe name;
    struct maybe offset;
};

static inline struct variable_position search(const struct field *names, uint64_t binary,
                                              uint64_t address)
{
    const GArray *all = ((const struct variable_table *)names->state)->binaries;
    const struct binary_variables *binaries = (const struct binary_variables *)all->data;
    size_t index = COUNT_LEADING(at, all->len, binaries[at].binary < (int64_t)binary);
    if (index == all->len || binaries[index].binary != (int64_t)binary)
        return (struct variable_position){0};
    size_t after = sorted_index_count(&binaries[index].addresses, in_signed_order(address));
    if (!after)
        return (struct variable_position){0};
    const struct variable *found = &binaries[index].variables[after - 1];
    uint64_t offset = address - (uint64_t)found->address;
    if (offset >= found->size)
        return (struct variable_position){0};
    return (struct variable_position){{found->name_code - 1, true}, {offset, true}};
}

static struct maybe compute_range(const struct field *field, const struct sample *sample)
{
    struct maybe addr = sample->inputs[INPUT_ADDR];
    return addr.known ? search(field, 0, addr.value).name : addr;
}

static bool load_ranges(struct field *field, struct recording *recording, GError **error)
{
    return load_table(field, recording,
                      "SELECT visit(0, start, last - start + 1, name) FROM raw_range", error);
}

const struct attribute attribute_range = {
    .compute = compute_range, .inputs = INPUT_BIT(INPUT_ADDR), .prepare = load_ranges};

static struct maybe compute_node(const struct field *field, const struct sample *sample)
{
    struct maybe addr = sample->inputs[INPUT_PHYS_ADDR];
    return addr.known ? search(field, 0, addr.value).name : addr;
}

static bool load_nodes(struct field *field, struct recording *recording, GError **error)
{
    return load_table(field, recording,
                      "SELECT visit(0, start, last - start + 1, node) FROM raw_memory", error);
}

const struct attribute attribute_data_node = {
    .compute = compute_node, .inputs = INPUT_BIT(INPUT_PHYS_ADDR), .prepare = load_nodes};

static struct variable_position locate(const struct field *names, const struct sample *sample,
                                       uint64_t alignment)
{
    struct maybe addr = sample->inputs[INPUT_ADDR];
    struct datum binary = field_datum(names->operands[BINARY], sample);
    if (!binary.known)
        return (struct variable_position){0};
    struct datum bias = field_datum(names->operands[BIAS], sample);
    if (!addr.known || !bias.known)
        return (struct variable_position){0};
    return search(names, binary.number, (addr.value & ~(alignment - 1)) - bias.number);
}

static bool load_variables(struct field *field, struct recording *recording, GError **error)
{
    return load_table(field, recording,
                      "SELECT visit(binary_id, address, size, name) FROM raw_variable", error);
}

static struct maybe compute_name(const struct field *field, const struct sample *sample)
{
    return locate(field, sample, 1).name;
}

const struct attribute attribute_variable = {
    .compute = compute_name,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {LOOK_UP(mapping, "binary_id"), LOOK_UP(mapping, "bias")},
    .prepare = load_variables,
};

/* The other three have attribute_variable as their operand, and an alignment as their parameter. */

static struct maybe compute_aligned_name(const struct field *field, const struct sample *sample)
{
    return locate(field->operands[0], sample, field->parameter).name;
}

static struct maybe compute_offset(const struct field *field, const struct sample *sample)
{
    return locate(field->operands[0], sample, field->parameter).offset;
}

static bool prepare_offset(struct field *field, struct recording *recording G_GNUC_UNUSED,
                           GError **error G_GNUC_UNUSED)
{
    const GArray *variables = ((const struct variable_table *)field->operands[0]->state)->variables;
    field->parameter = 1;
    field->largest = 0;
    for (size_t at = 0; at < variables->len; at++)
        field->largest = MAX(field->largest, g_array_index(variables, struct variable, at).size);
    return true;
}

static bool prepare_line_offset(struct field *field, struct recording *recording, GError **error)
{
    prepare_offset(field, recording, error);
    field->parameter = recording->cache_line_size;
    return true;
}

static bool prepare_line_name(struct field *field, struct recording *recording,
                              GError **error G_GNUC_UNUSED)
{
    const struct field *names = field->operands[0];
    field->dictionary_size = names->dictionary_size;
    field->dictionary =
        g_memdup2(names->dictionary, (names->dictionary_size + 1UL) * sizeof(struct datum));
    field->largest = names->largest;
    field->parameter = recording->cache_line_size;
    return true;
}

const struct attribute attribute_variable_offset = {
    .compute = compute_offset, .operands = {&attribute_variable}, .prepare = prepare_offset};
const struct attribute attribute_line_variable = {.compute = compute_aligned_name,
                                                  .operands = {&attribute_variable},
                                                  .prepare = prepare_line_name};
const struct attribute attribute_line_variable_offset = {
    .compute = compute_offset, .operands = {&attribute_variable}, .prepare = prepare_line_offset};

static bool load_variable_types(struct field *field, struct recording *recording, GError **error)
{
    return load_table(field, recording,
                      "SELECT visit(binary_id, address, size, type_id) FROM raw_variable", error);
}

const struct attribute attribute_variable_type = {
    .compute = compute_name,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {LOOK_UP(mapping, "binary_id"), LOOK_UP(mapping, "bias")},
    .prepare = load_variable_types,
};

static bool load_range_types(struct field *field, struct recording *recording, GError **error)
{
    return load_table(field, recording,
                      "SELECT visit(0, start, last - start + 1, type_id) FROM raw_range", error);
}

const struct attribute attribute_range_type = {
    .compute = compute_range, .inputs = INPUT_BIT(INPUT_ADDR), .prepare = load_range_types};

uint64_t field_holder_type(const struct field *types, const struct sample *sample,
                           struct maybe *offset)
{
    struct maybe addr = sample->inputs[INPUT_ADDR];
    if (!types->inputs || !addr.known)
        return 0;
    struct variable_position place =
        types->compute == compute_range ? search(types, 0, addr.value) : locate(types, sample, 1);
    *offset = place.offset;
    return field_explain(types, place.name).number;
}
