#include "record/sources/timer/code.h"

enum {
    OUTLINE_BUDGET = 64 << 20, /* Bytes. Past it, the cache starts afresh. */
    LIFTED_BITS = 13,
    LONGEST_LOOP = 2048,
};

struct outlined_function {
    const uint8_t *bytes;
    uint32_t size;
    bool is_32_bit;
    struct outline outline;
    struct saved_arguments arguments;
};

/* Micro-ops hold absolute addresses, so these are of one function at one address. */
struct lifted_slot {
    const struct outline *outline;
    struct lifted lifted;
};

struct code_cache {
    const struct instruction_set *set;
    GHashTable *functions; /* A set of struct outlined_function. */
    size_t outline_bytes;
    struct lifted_slot *slots; /* Direct-mapped. */
};

static guint hash_function(const void *key)
{
    return g_direct_hash(((const struct outlined_function *)key)->bytes);
}

static gboolean same_function(const void *left, const void *right)
{
    const struct outlined_function *a = left, *b = right;
    return a->bytes == b->bytes && a->size == b->size && a->is_32_bit == b->is_32_bit;
}

static void free_function(void *function)
{
    outline_deinit(&((struct outlined_function *)function)->outline);
    g_free(function);
}

struct code_cache *code_cache_create(const struct instruction_set *set)
{
    struct code_cache *cache = g_new0(struct code_cache, 1);
    cache->set = set;
    cache->functions = g_hash_table_new_full(hash_function, same_function, free_function, NULL);
    cache->slots = g_new0(struct lifted_slot, 1 << LIFTED_BITS);
    return cache;
}

void code_cache_destroy(struct code_cache *cache)
{
    if (!cache)
        return;
    g_hash_table_destroy(cache->functions);
    g_free(cache->slots);
    g_free(cache);
}

void code_cache_clear(struct code_cache *cache)
{
    g_hash_table_remove_all(cache->functions);
    cache->outline_bytes = 0;
    for (size_t i = 0; i < 1 << LIFTED_BITS; i++)
        cache->slots[i].outline = NULL;
}

bool code_open(struct code_cache *cache, const struct code_span *span, bool is_32_bit,
               struct code *code)
{
    if (!span->size || span->size > CODE_LARGEST_FUNCTION)
        return false;
    struct outlined_function key = {
        .bytes = span->bytes, .size = span->size, .is_32_bit = is_32_bit};
    struct outlined_function *function = g_hash_table_lookup(cache->functions, &key);
    if (!function) {
        if (cache->outline_bytes > OUTLINE_BUDGET)
            code_cache_clear(cache);
        function = g_memdup2(&key, sizeof key);
        outline_init(&function->outline, cache->set, key.bytes, key.size, is_32_bit);
        if (!span->is_guess)
            saved_arguments_find(&function->arguments, &function->outline, cache->set, key.bytes,
                                 key.size, is_32_bit);
        g_hash_table_add(cache->functions, function);
        cache->outline_bytes +=
            sizeof key + key.size + function->outline.edge_count * sizeof(struct edge);
    }
    *code = (struct code){.cache = cache,
                          .set = cache->set,
                          .outline = &function->outline,
                          .arguments = &function->arguments,
                          .span = *span,
                          .is_32_bit = is_32_bit};
    return true;
}

const struct lifted *code_lift(const struct code *code, uint64_t address)
{
    uint64_t offset = address - code->span.start;
    if (offset >= code->span.size || !(code->outline->marks[offset] & MARK_START))
        return NULL;
    /* A function's instructions take consecutive slots, so that they do not evict each other. */
    uint64_t first_slot = (code->span.start * 0x9e3779b97f4a7c15) >> (64 - LIFTED_BITS);
    struct lifted_slot *slot = &code->cache->slots[(first_slot + offset / 2) % (1 << LIFTED_BITS)];
    if (slot->outline != code->outline || slot->lifted.address != address) {
        bool valid = code->set->lift(code->span.bytes + offset, code->span.size - offset, address,
                                     code->is_32_bit, &slot->lifted);
        slot->outline = valid ? code->outline : NULL;
    }
    return slot->outline ? &slot->lifted : NULL;
}

void code_note_tick(const struct code *code, uint64_t address)
{
    code->outline->marks[address - code->span.start] |= MARK_TICKED;
}

bool code_has_had_tick(const struct code *code, uint64_t address)
{
    return code->outline->marks[address - code->span.start] & MARK_TICKED;
}

void code_predecessors(const struct code *code, uint64_t address, struct predecessors *ways)
{
    const struct outline *outline = code->outline;
    uint32_t offset = address - code->span.start;
    ways->count = 0;
    ways->incomplete = outline->marks[offset] & MARK_ENTRY;
    if (outline->marks[offset] & MARK_FALLS_IN) {
        uint32_t before = offset - 1;
        while (!(outline->marks[before] & MARK_START))
            before--;
        ways->from[ways->count++] = code->span.start + before;
    }
    if (outline->marks[offset] & MARK_JUMPED_TO) {
        uint32_t i = outline_first_edge(outline, offset);
        for (; i < outline->edge_count && outline->edges[i].target == offset; i++) {
            if (ways->count == CODE_MOST_WAYS_IN) {
                ways->incomplete = true;
                break;
            }
            ways->from[ways->count++] = code->span.start + outline->edges[i].source;
        }
    }
    ways->incomplete |= ways->count == 0;
}

bool code_only_predecessor(const struct code *code, uint64_t address, uint64_t *from)
{
    struct predecessors ways;
    code_predecessors(code, address, &ways);
    if (ways.incomplete || ways.count != 1)
        return false;
    *from = ways.from[0];
    return true;
}

bool code_find_loop(const struct code *code, uint64_t address, struct loop *loop)
{
    uint32_t offset = address - code->span.start;
    for (uint32_t i = outline_first_edge(code->outline, offset + 1); i-- > 0;) {
        const struct edge *edge = &code->outline->edges[i];
        if (offset - edge->target > LONGEST_LOOP)
            break;
        if (edge->source >= offset) {
            *loop = (struct loop){code->span.start + edge->target, code->span.start + edge->source};
            return true;
        }
    }
    return false;
}
