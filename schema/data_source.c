#include "schema/data_source.h"

#include <glib.h>

/* Fields are read by position, since older kernel headers lack the newer ones. */
struct bit_field {
    unsigned shift;
    unsigned width;
};

static const struct bit_field LEVEL = {5, 14}, SNOOP = {19, 5}, LOCK = {24, 2}, TLB = {26, 7},
                              LEVEL_NUMBER = {33, 4}, REMOTE = {37, 1}, SNOOP_EXTRA = {38, 2},
                              BLOCKED = {40, 3}, HOPS = {43, 3};

/* The low flags of LEVEL and TLB. Every flag field starts with NOT_AVAILABLE. */
enum {
    NOT_AVAILABLE = 1,
    HIT = 2,
    MISS = 4,
};

enum {
    LEVEL_NUMBER_NOT_AVAILABLE = 15
};

static unsigned get(uint64_t data_src, struct bit_field field)
{
    return (unsigned)(data_src >> field.shift) & ((1U << field.width) - 1);
}

/* `names` has one entry for each bit of `flags`, and ends with NULL. */
static void append_flags(GString *text, unsigned flags, const char *const *names, const char *glue)
{
    for (; *names; names++, flags >>= 1)
        if (flags & 1)
            g_string_append_printf(text, "%s%s", text->len ? glue : "", *names);
}

static char *finish(GString *text)
{
    return g_string_free(text, text->len == 0);
}

static void append_numbered_level(GString *text, uint64_t data_src)
{
    static const char *const hops[8] = {
        [1] = "core, same node", "node, same socket", "socket, same board", "board"};
    static const char *const levels[LEVEL_NUMBER_NOT_AVAILABLE] = {
        [1] = "L1",          "L2",      "L3",       "L4",  "L2 MHB",
        "Memory-side Cache", "L0",      "Uncached", "CXL", "I/O",
        "Any cache",         "LFB/MAB", "RAM",      "PMEM"};

    if (get(data_src, REMOTE))
        g_string_append(text, "Remote ");
    if (hops[get(data_src, HOPS)])
        g_string_append_printf(text, "%s ", hops[get(data_src, HOPS)]);
    g_string_append(text, levels[get(data_src, LEVEL_NUMBER)]);
}

static char *describe_level(uint64_t data_src)
{
    static const char *const legacy[] = {"L1",
                                         "LFB/MAB",
                                         "L2",
                                         "L3",
                                         "Local RAM",
                                         "Remote RAM (1 hop)",
                                         "Remote RAM (2 hops)",
                                         "Remote Cache (1 hop)",
                                         "Remote Cache (2 hops)",
                                         "I/O",
                                         "Uncached",
                                         NULL};
    unsigned flags = get(data_src, LEVEL), number = get(data_src, LEVEL_NUMBER);
    GString *text = g_string_new(NULL);

    if (number && number != LEVEL_NUMBER_NOT_AVAILABLE)
        append_numbered_level(text, data_src);
    else
        append_flags(text, flags >> 3, legacy, " or ");
    if (text->len && flags & (HIT | MISS))
        g_string_append(text, flags & HIT ? " hit" : " miss");
    return finish(text);
}

static char *describe_snoop(uint64_t data_src)
{
    static const char *const names[] = {"None", "Hit", "Miss", "HitM", "Fwd", "Peer", NULL};
    GString *text = g_string_new(NULL);
    append_flags(text, get(data_src, SNOOP) >> 1 | get(data_src, SNOOP_EXTRA) << 4, names, " or ");
    return finish(text);
}

static char *describe_tlb(uint64_t data_src)
{
    static const char *const places[] = {"L1", "L2", "Walker", "Fault", NULL};
    static const char *const outcomes[] = {"hit", "miss", NULL};
    GString *text = g_string_new(NULL);

    append_flags(text, get(data_src, TLB) >> 3, places, " or ");
    if (!text->len && get(data_src, TLB) & (HIT | MISS))
        g_string_append(text, "N/A");
    append_flags(text, get(data_src, TLB) >> 1, outcomes, " ");
    return finish(text);
}

static char *describe_blocked(uint64_t data_src)
{
    static const char *const names[] = {"Data", "Addr", NULL};
    GString *text = g_string_new(NULL);
    if (!(get(data_src, BLOCKED) & NOT_AVAILABLE))
        append_flags(text, get(data_src, BLOCKED) >> 1, names, " ");
    return finish(text);
}

static enum lock_state decode_lock(uint64_t data_src)
{
    /* A word of all zeros says nothing at all. */
    if (!data_src || get(data_src, LOCK) & NOT_AVAILABLE)
        return LOCK_UNKNOWN;
    return get(data_src, LOCK) ? LOCK_YES : LOCK_NO;
}

void data_source_text_init(struct data_source_text *text, const struct measurement *measurement)
{
    static const char *const inferred[] = {
        [INFERRED_CACHE] = "cache hit (inferred)",
        [INFERRED_SLOW_CACHE] = "far cache or RAM (inferred)",
        [INFERRED_MEMORY] = "RAM (inferred)",
        [INFERRED_CACHE_STREAM] = "stream from cache (inferred)",
        [INFERRED_SLOW_CACHE_STREAM] = "stream from far cache or RAM (inferred)",
        [INFERRED_MEMORY_STREAM] = "stream from RAM (inferred)",
        [INFERRED_PREFETCHED] = "prefetched (inferred)",
        [INFERRED_CONTENDED] = "contended line (inferred)",
    };
    static const char *const locks[] = {
        [LOCK_NO] = "No", [LOCK_YES] = "Yes", [LOCK_UNMEASURED] = NULL};
    uint64_t data_src = measurement->has & HAS_DATA_SRC ? measurement->data_src : 0;

    *text = (struct data_source_text){
        .mem = measurement->inferred_level ? g_strdup(inferred[measurement->inferred_level])
                                           : describe_level(data_src),
        .snoop = describe_snoop(data_src),
        .tlb = describe_tlb(data_src),
        .locked = g_strdup(locks[measurement->lock ? measurement->lock : decode_lock(data_src)]),
        .blocked = describe_blocked(data_src),
    };
}

void data_source_text_deinit(struct data_source_text *text)
{
    g_free(text->mem);
    g_free(text->snoop);
    g_free(text->tlb);
    g_free(text->locked);
    g_free(text->blocked);
}
