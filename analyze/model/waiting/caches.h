/* The recorded machine's caches and TLB, and what a miss in each costs. */
#pragma once

#include "analyze/model/loops/loops.h"
#include "analyze/store/recording.h"

enum memory_level {
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_RAM,
    LEVELS,
};

enum {
    /* Recurrence is counted in pages of this size, whatever the machine's own are. */
    SMALL_PAGE = 4096
};

/* In cycles. */
struct access_cost {
    double latency;
    double random; /* For each line, where loads do not depend on each other. */
    double stream; /* For each line, where the prefetcher can follow. */
};

struct cache_model {
    uint32_t line_size;
    double bytes[LEVEL_RAM];
    double tlb_bytes[2]; /* What each of the two levels reaches. */
    struct access_cost costs[LEVELS];
    double bounds[LEVEL_RAM]; /* Between each level's latency and the next one's. */
    double tlb_miss[2];       /* Cycles. */
    struct instruction_costs instructions;
    double ghz;
    bool is_typical; /* The recording lacks the sizes, so those of a common server stand in. */
};

/* In bytes. Other data and other cores use the last cache too. */
static inline double usable_last_cache(const struct cache_model *caches)
{
    return 0.6 * caches->bytes[LEVEL_L3];
}

void cache_model_init(struct cache_model *caches, const struct recording *recording);

/* The level whose latency is nearest. Anything clearly slower than a hit is at least LEVEL_L2. */
static inline enum memory_level cache_level_of_latency(const struct cache_model *caches,
                                                       double cycles)
{
    const double *bounds = caches->bounds;
    return !(cycles < bounds[LEVEL_L1]) + (cycles > bounds[LEVEL_L2]) + (cycles > bounds[LEVEL_L3]);
}

const char *memory_level_name(enum memory_level level);
