#include "record/program/heap/sites.h"

#include "record/program/heap/wrappers.h"
#include "record/symbols/names/library.h"
#include "record/symbols/names/symbols.h"

G_STATIC_ASSERT(sizeof(struct memrec_channel_) <= HEAP_HINTS_OFFSET &&
                HEAP_HINTS_OFFSET + (sizeof(uint32_t) << HEAP_HINT_BITS) <=
                    sizeof(struct memrec_chunk_));

enum stack_word {
    STACK_INNER,
    STACK_INSTRUCTION,
    STACK_ROLE,
    STACK_WORDS
};

void sites_init(struct sites *sites, struct names *names, struct writer *writer)
{
    sites->names = names;
    sites->writer = writer;
    interner_init(&sites->stacks, STACK_WORDS);
    sites->written = g_hash_table_new(NULL, NULL);
    memset(sites->cache, 0, sizeof(sites->cache));
}

void sites_deinit(struct sites *sites)
{
    interner_deinit(&sites->stacks);
    g_hash_table_unref(sites->written);
}

void sites_extend(struct sites *sites, struct caller *caller, uint32_t inner)
{
    const uint64_t key[STACK_WORDS] = {inner, caller->instruction_id, caller->role};
    caller->inner = inner;
    caller->stack = interner_add(&sites->stacks, key, STACK_WORDS, &(bool){0}) + 1;
}

/*
 * The first call in the program's own code. In an interpreter that is the function of the script,
 * if it has a frame; else the call by which the script entered an extension. Failing all, it is the
 * outermost.
 */
static unsigned choose_site(const uint64_t *const *calls, unsigned count)
{
    unsigned chosen = count;
    for (unsigned at = count; at--;) {
        uint64_t role = calls[at][STACK_ROLE];
        if (role == CALLER_OWN)
            return at;
        if (role == CALLER_EXTENSION || (role_is_site(role) && chosen == count))
            chosen = at;
        if (role == CALLER_EVALUATOR)
            return at && calls[at - 1][STACK_ROLE] == CALLER_OWN ? at - 1 : chosen;
    }
    return chosen < count ? chosen : 0;
}

uint32_t sites_store(struct sites *sites, uint32_t stack)
{
    uint32_t site = GPOINTER_TO_UINT(g_hash_table_lookup(sites->written, GUINT_TO_POINTER(stack)));
    if (site)
        return site;
    const uint64_t *calls[MEMREC_MOST_WORDS_]; /* The outermost first. */
    unsigned count = 0;
    for (uint64_t at = stack; at && count < G_N_ELEMENTS(calls); at = calls[count++][STACK_INNER])
        calls[count] = interner_key(&sites->stacks, (uint32_t)at - 1);
    g_assert(count);
    unsigned site_index = choose_site(calls, count);
    site = (uint32_t)calls[site_index][STACK_INSTRUCTION];
    WRITER_RUN(sites->writer, "INSERT INTO raw_alloc_stack VALUES (?)", sql_int(stack));
    for (unsigned at = 0; at < count; at++)
        WRITER_RUN(sites->writer, "INSERT INTO raw_alloc_call VALUES (?, ?, ?, ?)", sql_int(stack),
                   sql_int(count - at), sql_int(calls[at][STACK_INSTRUCTION]),
                   sql_int(at > site_index && calls[at][STACK_ROLE] == CALLER_TEMPLATE));
    g_hash_table_insert(sites->written, GUINT_TO_POINTER(stack), GUINT_TO_POINTER(site));
    return site;
}

static enum caller_role role_of(struct names *names, struct process *process,
                                uint64_t return_address)
{
    uint64_t call = return_address - 1;
    const struct map *map = process_find_map(process, call);
    if (map && (binary_is_library(map->path) || strstr(map->path, "/" HEAP_NEW_LIBRARY)))
        return CALLER_WRAPPER;
    const char *symbol = names_function_at(names, process, call);
    /* Operator new is no site, though the program may have written its own. */
    if (symbol && (g_str_has_prefix(symbol, "_Znw") || g_str_has_prefix(symbol, "_Zna")))
        return CALLER_WRAPPER;
    if (map && binary_is_extension(map->path))
        return CALLER_EXTENSION;
    if (symbol_is_library(symbol))
        return CALLER_TEMPLATE;
    /* Python gives each of a script's functions a frame, whose code only passes the call on. */
    if (map && path_is_anonymous(map->path))
        return CALLER_OWN;
    g_autofree char *name = symbol ? symbol_function_name(symbol) : NULL;
    struct code_span function;
    bool is_wrapper = function_is_allocator(name) ||
                      (names_find_function(names, process, MODE_USER, call, &function) &&
                       function_only_passes_on(&function, return_address));
    if (is_wrapper)
        return CALLER_WRAPPER;
    if (!map || !binary_is_interpreter(map->path))
        return CALLER_OWN;
    return g_strcmp0(symbol, "_PyEval_EvalFrameDefault") ? CALLER_INTERPRETER : CALLER_EVALUATOR;
}

struct caller sites_describe(struct sites *sites, struct process *process, uint32_t code_version,
                             uint64_t return_address)
{
    return (struct caller){
        return_address, code_version,
        names_locate_address(sites->names, process, MODE_USER, return_address - 1).instruction_id,
        .role = role_of(sites->names, process, return_address)};
}
