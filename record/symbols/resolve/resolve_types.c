/* Gives accesses and variables their types. */
#include "record/symbols/resolve/steps.h"
#include "record/symbols/resolve/store_type.h"
#include "record/symbols/types/access.h"
#include "record/symbols/types/holders.h"
#include "util/order.h"

struct exact_site {
    uint32_t instruction_id;
    enum access_op op;
    int64_t id;
};

/* A recording has no indexes, which would slow its writer. */
void resolve_types_begin(struct resolver *resolver)
{
    resolver_execute(
        resolver,
        "CREATE TEMP TABLE sampled (binary_id, instruction_id, site_id, op, exact, share, "
        "PRIMARY KEY (binary_id, instruction_id, site_id)) WITHOUT ROWID");
    /* A window function in place of `events` is slower. */
    resolver_execute(
        resolver,
        "WITH events AS (SELECT event_id, max(1, total(cost)) AS cost FROM raw_site GROUP BY 1) "
        "INSERT INTO sampled SELECT i.binary_id, i.id, x.id, x.op, x.exact, x.cost / e.cost "
        "FROM raw_site x CROSS JOIN raw_instruction i ON i.id = x.instruction_id "
        "CROSS JOIN events e ON e.event_id = x.event_id WHERE i.binary_id NOT NULL");
    resolver_execute(resolver, "CREATE TEMP TABLE type_ids (digest PRIMARY KEY, id) WITHOUT ROWID");
    resolver_execute(resolver, "INSERT OR IGNORE INTO type_ids SELECT digest, id FROM raw_type");
    resolver_execute(resolver, "CREATE TEMP TABLE allocated (call INTEGER PRIMARY KEY, type)");
}

void resolve_types_end(struct resolver *resolver)
{
    resolver_execute(resolver, "UPDATE raw_object SET type_id = type FROM allocated "
                               "WHERE call = instruction_id");
    resolver_execute(resolver, "DROP TABLE allocated");
    resolver_execute(resolver, "DROP TABLE sampled");
    resolver_execute(resolver, "DROP TABLE type_ids");
}

void type_requests_init(struct type_requests *requests, struct resolver *resolver,
                        const struct binary *binary)
{
    requests->sites = g_array_new(false, false, sizeof(struct exact_site));
    sqlite3_stmt *row = RESOLVER_QUERY(
        resolver,
        "SELECT instruction_id, op, site_id FROM sampled WHERE binary_id = ? AND exact ORDER BY 1",
        sql_int(binary->id));
    while (resolver_step(resolver, row)) {
        struct exact_site site = {sqlite3_column_int(row, 0), sqlite3_column_int(row, 1),
                                  sqlite3_column_int64(row, 2)};
        g_array_append_val(requests->sites, site);
    }
    requests->variables = symbols_create();
    row = RESOLVER_QUERY(
        resolver, "SELECT address, size FROM raw_variable WHERE binary_id = ? AND type_id IS NULL",
        sql_int(binary->id));
    while (resolver_step(resolver, row)) {
        struct symbol variable = {sqlite3_column_int64(row, 0),
                                  .size = sqlite3_column_int64(row, 1)};
        g_array_append_val(requests->variables, variable);
    }
}

void type_requests_deinit(struct type_requests *requests)
{
    g_clear_pointer(&requests->sites, g_array_unref);
    g_clear_pointer(&requests->variables, g_array_unref);
}

/* The function that the last instruction was in. */
struct followed {
    void *entry;
    struct lifted_function function;
    bool is_lifted;
    bool has_types;
};

static void release(struct followed *followed)
{
    if (followed->is_lifted)
        function_deinit(&followed->function);
    *followed = (struct followed){0};
}

static const struct lifted_function *follow(struct followed *followed, struct typed_binary *program,
                                            struct located_instruction instruction)
{
    if (followed->entry != instruction.function.addr) {
        release(followed);
        followed->entry = instruction.function.addr;
        catalog_prefer(program->types->catalog, &instruction.unit);
        followed->is_lifted =
            function_init(&followed->function, program, instruction.unit, &instruction.function);
        followed->has_types = followed->is_lifted && function_follow_types(&followed->function);
    }
    return followed->has_types ? &followed->function : NULL;
}

static void store_access(struct worker *worker, int64_t site, const struct type_place *place)
{
    bool has_field = place->field && !place->field_varies;
    struct sql_value type = store_type(worker, place->type);
    WORKER_WRITE(worker, "REPLACE INTO raw_access VALUES (?, " TYPE_ID ", ?, ?)", sql_int(site),
                 type, sql_int_if(!place->field_varies, place->offset),
                 sql_text(!has_field    ? NULL
                          : place->leaf ? place->leaf->name
                                        : place->field->name));
}

static void store_allocation(struct worker *worker, const struct lifted_function *function,
                             const struct located_instruction *call)
{
    struct type *type = function ? function_allocated_array(function, call->address) : NULL;
    if (!type)
        return;
    struct sql_value stored = store_type(worker, type);
    WORKER_WRITE(worker, "REPLACE INTO allocated VALUES (?, " TYPE_ID ")", sql_int(call->id),
                 stored);
}

static void type_accesses(struct worker *worker, struct typed_binary *program, const GArray *sites,
                          const GArray *located)
{
    const struct exact_site *all = (const void *)sites->data;
    struct followed followed = {0};
    for (unsigned at = 0; at < located->len; at++) {
        const struct located_instruction *instruction =
            &g_array_index(located, struct located_instruction, at);
        if (!instruction->function.addr)
            continue;
        Dwarf_Die unit = instruction->unit;
        if (instruction->allocates && entry_is_in_fortran(&unit))
            store_allocation(worker, follow(&followed, program, *instruction), instruction);
        struct type_place place;
        bool placed = false;
        size_t first =
            COUNT_LEADING(index, sites->len, all[index].instruction_id < instruction->id);
        for (size_t site = first; site < sites->len && all[site].instruction_id == instruction->id;
             site++) {
            const struct lifted_function *function = follow(&followed, program, *instruction);
            if (function && (site == first || all[site].op != all[site - 1].op))
                placed =
                    function_place_access(function, instruction->address, all[site].op, &place);
            if (placed)
                store_access(worker, all[site].id, &place);
        }
    }
    release(&followed);
}

/* Bytes are often storage for other types, which the instructions may know. */
static struct type *type_by_address(struct type *type, uint64_t size)
{
    if (!type || (type->kind != TYPE_ARRAY && type->size != size))
        return NULL;
    if (type->kind != TYPE_ARRAY)
        return type;
    return type->inner->size > 1 && (!type->size || type->size == size) ? type->inner : NULL;
}

static void type_variables(struct worker *worker, struct typed_binary *program,
                           const GArray *variables)
{
    for (unsigned at = 0; at < variables->len; at++) {
        const struct symbol *variable = &g_array_index(variables, struct symbol, at);
        uint64_t address = variable->start, size = variable->size, start;
        struct type *whole = program_global(program, address - program->shift, true, &start);
        /* The kernel's symbols may run on to the next. */
        if (whole && whole->size && program->binary->kind == BINARY_KERNEL)
            size = whole->size;
        struct type *type = type_by_address(whole, size);
        if (!type || start != address - program->shift)
            continue;
        struct sql_value stored = store_type(worker, type);
        WORKER_WRITE(worker,
                     "UPDATE raw_variable SET type_id = " TYPE_ID
                     ", size = ? WHERE binary_id = ? AND address = ?",
                     stored, sql_int(size), sql_int(program->binary->id), sql_int(address));
    }
}

void resolve_types(const struct dwarf_reader *reader, const struct type_requests *requests,
                   const GArray *located)
{
    const struct debug_info *info = reader->info;
    struct binaries *binaries = reader->binaries;
    struct binary *binary = info->binary;
    struct typed_binary program = {
        .conventions = conventions_of(binaries->search.arch),
        .binaries = binaries,
        .binary = binary,
        .file = binary_code_file(binaries, binary),
        .shift = binary->kind == BINARY_KERNEL ? binaries->kernel.image_shift : 0,
    };
    /* Bit-fields are placed, and code is lifted, for little-endian machines. */
    if (!program.file || program.file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return;
    program.types = types_create(info);
    program.holders = holders_create(program.types, info);
    program.globals = g_hash_table_new(NULL, NULL);
    if (located && program.conventions && program.file->header.e_ident[EI_CLASS] == ELFCLASS64)
        type_accesses(reader->worker, &program, requests->sites, located);
    for (unsigned at = 0; located && at < located->len; at++) {
        Dwarf_Die unit = g_array_index(located, struct located_instruction, at).unit;
        if (unit.addr)
            catalog_prefer(program.types->catalog, &unit);
    }
    type_variables(reader->worker, &program, requests->variables);
    dwarf_reader_commit(reader);
    g_clear_pointer(&program.relocations, g_hash_table_unref);
    g_clear_pointer(&program.go_descriptors, g_hash_table_unref);
    g_hash_table_unref(program.globals);
    holders_destroy(program.holders);
    types_destroy(program.types);
}

static void read_variables(const struct dwarf_reader *reader, void *requests)
{
    resolve_types(reader, requests, NULL);
}

void resolve_data_only_types(struct resolver *resolver)
{
    g_autoptr(GPtrArray) binaries =
        resolver_binaries_in(resolver, "SELECT binary_id FROM raw_variable WHERE type_id IS NULL "
                                       "EXCEPT SELECT binary_id FROM raw_instruction");
    for (unsigned at = 0; at < binaries->len; at++) {
        struct type_requests requests;
        type_requests_init(&requests, resolver, binaries->pdata[at]);
        resolver_read_dwarf(resolver, binaries->pdata[at], read_variables, &requests);
        type_requests_deinit(&requests);
    }
}
