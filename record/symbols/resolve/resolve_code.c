/* The resolve pass over instructions, one binary at a time. */
#include "record/symbols/dwarf/folded.h"
#include "record/symbols/names/go_table.h"
#include "record/symbols/names/library.h"
#include "record/symbols/resolve/steps.h"
#include "util/files.h"
#include "util/order.h"
#include "util/progress.h"

struct stored_instruction {
    uint64_t offset;
    uint32_t id;
    uint32_t binary_id;
    bool is_named;
    uint32_t span_id;
    bool was_replaced; /* Other compiled code took its place. */
    bool allocates;
};

/* A function's row by its binary and offset, so that a second attempt adds no second row. */
static char *symbol_key(uint32_t binary_id, uint64_t offset, const char *name)
{
    return g_strdup_printf("%u %" G_GINT64_MODIFIER "x %s", binary_id, offset, name);
}

struct naming {
    struct resolver *resolver;
    GHashTable *symbol_ids; /* NULL until a function is found. */
};

static uint32_t symbol_id(struct naming *naming, const struct binary *binary,
                          const struct symbol *function)
{
    struct resolver *resolver = naming->resolver;
    if (!naming->symbol_ids) {
        naming->symbol_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        sqlite3_stmt *row = resolver_query(
            resolver, "SELECT id, binary_id, offset, coalesce(name, '') FROM raw_symbol", NULL, 0);
        while (resolver_step(resolver, row))
            g_hash_table_insert(naming->symbol_ids,
                                symbol_key(sqlite3_column_int(row, 1), sqlite3_column_int64(row, 2),
                                           (const char *)sqlite3_column_text(row, 3)),
                                GINT_TO_POINTER(sqlite3_column_int(row, 0)));
    }
    g_autofree char *name = binary_function_name(binary, function);
    g_autofree char *key = symbol_key(binary->id, function->start, name);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(naming->symbol_ids, key));
    if (!id) {
        RESOLVER_RUN(
            resolver, "INSERT INTO raw_symbol (binary_id, name, offset, size) VALUES (?, ?, ?, ?)",
            sql_int(binary->id), sql_text(name), sql_int(function->start), sql_int(function->size));
        id = sqlite3_last_insert_rowid(resolver->db);
        g_hash_table_insert(naming->symbol_ids, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    }
    return id;
}

/*
 * A list that is read late describes the last code at each address. A span that was watched until
 * now held that code. Of any other instruction, the time is not known. With `by_time`, the list
 * says when each function came, and spans must be named in the order of their rows.
 */
static bool name_compiled(struct naming *naming, struct binary *binary,
                          const struct stored_instruction *instruction, bool by_time)
{
    struct resolver *resolver = naming->resolver;
    struct binaries *binaries = resolver->binaries;
    uint64_t time = GPOINTER_TO_SIZE(
        g_hash_table_lookup(binaries->span_times, GUINT_TO_POINTER(instruction->span_id)));
    binaries->sample_time = !time ? JIT_ANY_TIME : by_time ? time : JIT_LAST_TIME;
    struct symbol function;
    if ((instruction->was_replaced && !(by_time && time)) ||
        !binary_find_function(binaries, binary, instruction->offset, &function))
        return false;
    RESOLVER_RUN(resolver, "UPDATE raw_instruction SET symbol_id = ? WHERE id = ?",
                 sql_int(symbol_id(naming, binary, &function)), sql_int(instruction->id));
    const struct jit_line *line = jit_map_line(binary->jit, instruction->offset);
    if (line)
        RESOLVER_RUN(resolver, STORE_JIT_LINE, sql_text(line->file),
                     sql_text(path_last_part(line->file)), sql_int(line->line),
                     sql_int(instruction->id));
    return true;
}

static void name_functions(struct naming *naming, struct binary *binary,
                           const struct stored_instruction *instructions, size_t count)
{
    struct resolver *resolver = naming->resolver;
    bool all_named = true, by_time = binary->jit && jit_map_rewind(binary->jit);
    for (size_t i = 0; i < count; i++) {
        struct symbol function;
        if (instructions[i].is_named)
            continue;
        if (binary->kind == BINARY_JIT) {
            all_named &= name_compiled(naming, binary, &instructions[i], by_time);
            continue;
        }
        if (binary_find_function(resolver->binaries, binary, instructions[i].offset, &function)) {
            RESOLVER_RUN(
                resolver, "UPDATE raw_instruction SET symbol_id = ?, span_id = NULL WHERE id = ?",
                sql_int(symbol_id(naming, binary, &function)), sql_int(instructions[i].id));
            continue;
        }
        all_named = false;
        if (binary->kind == BINARY_FILE &&
            binary_find_bounds(resolver->binaries, binary, instructions[i].offset, &function))
            RESOLVER_RUN(resolver, "UPDATE raw_instruction SET span_id = ? WHERE id = ?",
                         sql_int(symbol_id(naming, binary, &function)),
                         sql_int(instructions[i].id));
    }
    RESOLVER_RUN(resolver, "UPDATE raw_binary SET problem = ? WHERE id = ?",
                 sql_text(all_named ? NULL : binary_problem(resolver->binaries, binary)),
                 sql_int(binary->id));
}

static void store_lines(struct worker *worker, const GArray *located)
{
    for (unsigned i = 0; i < located->len; i++) {
        const struct located_instruction *instruction =
            &g_array_index(located, struct located_instruction, i);
        if (!instruction->file)
            continue;
        g_autofree char *line = source_line_name(instruction->file, instruction->line);
        g_autofree char *outer = source_line_name(instruction->outer_file, instruction->outer_line);
        g_autofree char *user =
            instruction_is_in_library(instruction)
                ? source_line_name(instruction->user_file, instruction->user_line)
                : NULL;
        WORKER_WRITE(
            worker,
            "UPDATE raw_instruction SET srcfile = ?, srcline = ?, inlined = ?, "
            "outer_srcline = ?, user_inlined = ?, user_srcline = ?, has_own_line = ? WHERE id = ?",
            sql_text(instruction->file), sql_text(line), sql_text(instruction->inlined),
            sql_text(outer), sql_text(user ? instruction->user_inlined : NULL), sql_text(user),
            sql_int(!source_is_library(user ? instruction->user_file : instruction->file)),
            sql_int(instruction->id));
    }
}

static int compare_addresses(const void *left, const void *right)
{
    const struct located_instruction *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

/* What the worker is to find out about one binary. NULL arrays are not wanted. */
struct binary_requests {
    GArray *located;
    struct type_requests types;
    GArray *hot_functions;
};

static void rename_folded(const struct dwarf_reader *reader, GArray *located)
{
    const struct elf_symbols *symbols = binary_symbols(reader->binaries, reader->info->binary);
    if (!symbols)
        return;
    g_autoptr(GArray) folded = folded_functions_extract(reader->info, symbols->functions, located);
    for (unsigned at = 0; at < folded->len; at++) {
        const struct folded_function *function = &g_array_index(folded, struct folded_function, at);
        WORKER_WRITE(reader->worker,
                     "UPDATE raw_symbol SET name = ? "
                     "WHERE id = (SELECT symbol_id FROM raw_instruction WHERE id = ?)",
                     sql_text(function->name), sql_int(function->instruction_id));
    }
}

/* Lines are committed first, so that they outlast a failure among the types. */
static void read_binary(const struct dwarf_reader *reader, void *input)
{
    struct binary_requests *requests = input;
    rename_folded(reader, requests->located);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1 << 16);
    debug_info_locate(reader->info, requests->located, strings);
    store_lines(reader->worker, requests->located);
    name_closures(reader, requests->located);
    if (requests->hot_functions)
        store_code_lines(reader, requests->hot_functions, requests->located);
    dwarf_reader_commit(reader);
    if (requests->types.sites)
        resolve_types(reader, &requests->types, requests->located);
}

/* For a Go program without DWARF. */
static void store_go_lines(struct resolver *resolver, struct binary *binary,
                           const struct stored_instruction *instructions, size_t count)
{
    const struct elf_file *file = binary_file(resolver->binaries, binary);
    g_autoptr(go_table) table = file ? go_table_create(file) : NULL;
    for (size_t i = 0; table && i < count; i++) {
        uint64_t address;
        int line;
        const char *path = elf_file_address_of(file, instructions[i].offset, &address)
                               ? go_table_find_line(table, address, &line)
                               : NULL;
        g_autofree char *name = path ? source_line_name(path, line) : NULL;
        if (name)
            RESOLVER_RUN(resolver,
                         "UPDATE raw_instruction SET srcfile = ?, srcline = ? WHERE id = ?",
                         sql_text(path), sql_text(name), sql_int(instructions[i].id));
    }
}

static void read_debug_info(struct resolver *resolver, struct binary *binary,
                            const struct stored_instruction *instructions, size_t count)
{
    g_autoptr(GArray) hot =
        resolver->wanted >= LATE_CODE ? store_machine_code(resolver, binary) : NULL;
    if (!binary_debug_file(resolver->binaries, binary)) {
        store_go_lines(resolver, binary, instructions, count);
        return;
    }
    g_autoptr(GArray) located = g_array_new(false, false, sizeof(struct located_instruction));
    for (size_t i = 0; i < count; i++) {
        struct located_instruction instruction = {.id = instructions[i].id,
                                                  .allocates = instructions[i].allocates};
        if (binary_link_address(resolver->binaries, binary, instructions[i].offset,
                                &instruction.address))
            g_array_append_val(located, instruction);
    }
    g_array_sort(located, compare_addresses);
    struct binary_requests requests = {located, .hot_functions = hot};
    if (resolver->wanted >= LATE_TYPES)
        type_requests_init(&requests.types, resolver, binary);
    resolver_read_dwarf(resolver, binary, read_binary, &requests);
    type_requests_deinit(&requests.types);
}

static GArray *read_instructions(struct resolver *resolver)
{
    GArray *instructions = g_array_new(false, false, sizeof(struct stored_instruction));
    sqlite3_stmt *row = resolver_query(
        resolver,
        "WITH replaced AS (SELECT binary_id, offset, size FROM raw_symbol WHERE replaced "
        "LIMIT -1) SELECT offset, id, binary_id, symbol_id IS NOT NULL, span_id, "
        "iif(span_id, (SELECT replaced FROM raw_symbol WHERE id = span_id), "
        "symbol_id IS NULL AND EXISTS (SELECT 1 FROM replaced y WHERE y.binary_id = i.binary_id "
        "AND "
        "i.offset - y.offset BETWEEN 0 AND size - 1)), "
        "id IN (SELECT instruction_id FROM raw_alloc_call) "
        "FROM raw_instruction i "
        "WHERE binary_id IS NOT NULL ORDER BY binary_id, span_id NULLS LAST",
        NULL, 0);
    while (resolver_step(resolver, row)) {
        struct stored_instruction instruction = {
            sqlite3_column_int64(row, 0), sqlite3_column_int(row, 1), sqlite3_column_int(row, 2),
            sqlite3_column_int(row, 3),   sqlite3_column_int(row, 4), sqlite3_column_int(row, 5),
            sqlite3_column_int(row, 6)};
        g_array_append_val(instructions, instruction);
    }
    return instructions;
}

void resolve_code(struct resolver *resolver)
{
    g_autoptr(GArray) instructions = read_instructions(resolver);
    const struct stored_instruction *all = (const void *)instructions->data;
    struct naming naming = {.resolver = resolver};
    struct progress progress;
    progress_begin(&progress, "reading debug information");
    for (size_t first = 0, end = 0; first < instructions->len && !resolver->error; first = end) {
        while (end < instructions->len && all[end].binary_id == all[first].binary_id)
            end++;
        struct binary *binary = resolver_binary(resolver, all[first].binary_id);
        if (!binary)
            continue;
        name_functions(&naming, binary, all + first, end - first);
        read_debug_info(resolver, binary, all + first, end - first);
        binary_unload(binary);
        progress_update(&progress, end, instructions->len);
    }
    progress_end(&progress);
    resolve_allocation_sites(resolver);
    g_clear_pointer(&naming.symbol_ids, g_hash_table_unref);
}
