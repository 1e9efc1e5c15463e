#include "record/symbols/types/resolve.h"

#include "record/symbols/types/access.h"
#include "record/symbols/types/holders.h"
#include "record/symbols/types/store.h"

static void run(struct resolver *resolver, const char *sql)
{
    resolver_step(resolver, resolver_query(resolver, sql, NULL, 0));
}

/* A recording has no indexes, which would slow its writer. */
void resolve_types_begin(struct resolver *resolver)
{
    run(resolver,
        "CREATE TEMP TABLE sampled (binary_id, instruction_id, site_id, op, exact, share, "
        "PRIMARY KEY (binary_id, instruction_id, site_id)) WITHOUT ROWID");
    run(resolver, "INSERT INTO sampled SELECT i.binary_id, i.id, x.id, x.op, x.exact, "
                  "x.cost / max(1, total(x.cost) OVER (PARTITION BY x.event_id)) "
                  "FROM raw_site x JOIN raw_instruction i ON i.id = x.instruction_id "
                  "WHERE i.binary_id NOT NULL");
}

/* The function that the last instruction was in. */
struct followed {
    void *entry;
    struct function function;
    bool is_lifted;
    bool has_types;
};

static void release(struct followed *followed)
{
    if (followed->is_lifted)
        function_deinit(&followed->function);
    *followed = (struct followed){0};
}

static const struct function *follow(struct followed *followed, struct program *program,
                                     struct located_instruction instruction)
{
    if (followed->entry != instruction.function.addr) {
        release(followed);
        followed->entry = instruction.function.addr;
        catalog_favour(program->types->catalog, &instruction.unit);
        followed->is_lifted =
            function_init(&followed->function, program, instruction.unit, &instruction.function);
        followed->has_types = followed->is_lifted && function_follow_types(&followed->function);
    }
    return followed->has_types ? &followed->function : NULL;
}

static void store_access(struct resolver *resolver, int64_t site, const struct place *place)
{
    bool has_field = place->field && !place->field_varies;
    uint32_t type_id = store_type(resolver, place->type);
    RESOLVER_RUN(resolver, "REPLACE INTO raw_access VALUES (?, ?, ?, ?)", sql_int(site),
                 sql_int(type_id), sql_int_if(!place->field_varies, place->offset),
                 sql_text(!has_field    ? NULL
                          : place->leaf ? place->leaf->name
                                        : place->field->name));
}

static void type_accesses(struct resolver *resolver, struct program *program, const GArray *located)
{
    struct followed followed = {0};
    for (unsigned at = 0; at < located->len; at++) {
        const struct located_instruction *instruction =
            &g_array_index(located, struct located_instruction, at);
        if (!instruction->function.addr)
            continue;
        sqlite3_stmt *site = RESOLVER_QUERY(
            resolver,
            "SELECT site_id, op FROM sampled WHERE binary_id = ? AND instruction_id = ? AND exact",
            sql_int(program->binary->id), sql_int(instruction->id));
        struct place place;
        bool placed = false;
        for (int op = -1; resolver_step(resolver, site);) {
            const struct function *function = follow(&followed, program, *instruction);
            if (function && op != sqlite3_column_int(site, 1)) {
                op = sqlite3_column_int(site, 1);
                placed = function_place_access(function, instruction->address, (enum access_op)op,
                                               &place);
            }
            if (placed)
                store_access(resolver, sqlite3_column_int64(site, 0), &place);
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

static void type_variables(struct resolver *resolver, struct program *program)
{
    sqlite3_stmt *row = RESOLVER_QUERY(
        resolver, "SELECT address, size FROM raw_variable WHERE binary_id = ? AND type_id IS NULL",
        sql_int(program->binary->id));
    while (resolver_step(resolver, row)) {
        uint64_t address = sqlite3_column_int64(row, 0), size = sqlite3_column_int64(row, 1), start;
        struct type *whole = program_global(program, address - program->shift, true, &start);
        /* The kernel's symbols may run on to the next. */
        if (whole && whole->size && program->binary->kind == BINARY_KERNEL)
            size = whole->size;
        struct type *type = type_by_address(whole, size);
        if (!type || start != address - program->shift)
            continue;
        uint32_t type_id = store_type(resolver, type);
        RESOLVER_RUN(
            resolver,
            "UPDATE raw_variable SET type_id = ?, size = ? WHERE binary_id = ? AND address = ?",
            sql_int(type_id), sql_int(size), sql_int(program->binary->id), sql_int(address));
    }
}

void resolve_types(struct resolver *resolver, struct binary *binary, const struct debug_info *info,
                   const GArray *located)
{
    struct binaries *binaries = resolver->binaries;
    struct program program = {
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
    run(resolver, "SAVEPOINT types");
    if (located && program.conventions && program.file->header.e_ident[EI_CLASS] == ELFCLASS64)
        type_accesses(resolver, &program, located);
    for (unsigned at = 0; located && at < located->len; at++) {
        Dwarf_Die unit = g_array_index(located, struct located_instruction, at).unit;
        if (unit.addr)
            catalog_favour(program.types->catalog, &unit);
    }
    type_variables(resolver, &program);
    if (!debug_info_is_intact(info))
        run(resolver, "ROLLBACK TO types");
    run(resolver, "RELEASE types");
    g_clear_pointer(&program.relocations, g_hash_table_unref);
    g_hash_table_unref(program.globals);
    holders_destroy(program.holders);
    types_destroy(program.types);
}

GPtrArray *resolver_binaries_in(struct resolver *resolver, const char *sql)
{
    GPtrArray *found = g_ptr_array_new();
    sqlite3_stmt *row = resolver_query(resolver, sql, NULL, 0);
    while (resolver_step(resolver, row))
        if (resolver_binary(resolver, sqlite3_column_int64(row, 0)))
            g_ptr_array_add(found, resolver_binary(resolver, sqlite3_column_int64(row, 0)));
    return found;
}

void resolve_types_end(struct resolver *resolver)
{
    g_autoptr(GPtrArray) binaries =
        resolver_binaries_in(resolver, "SELECT binary_id FROM raw_variable WHERE type_id IS NULL "
                                       "EXCEPT SELECT binary_id FROM raw_instruction");
    for (unsigned at = 0; at < binaries->len; at++) {
        struct debug_info *info = debug_info_open(resolver->binaries, binaries->pdata[at]);
        if (info)
            resolve_types(resolver, binaries->pdata[at], info, NULL);
        debug_info_close(info);
    }
    run(resolver, "DROP TABLE sampled");
}
