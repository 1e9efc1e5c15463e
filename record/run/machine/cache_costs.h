/* What accesses cost on this machine while they hit a cache, measured by timing short loops. */
#pragma once /* Private to this folder. */

#include "record/run/machine/caches.h"

/* In core cycles; 0 if not measured. The arrays are by level. */
struct cache_costs {
    double hit[CACHE_LEVELS];    /* A load whose address comes from the load before it. */
    double random[CACHE_LEVELS]; /* For each line, with independent loads in random order. */
    double stream[CACHE_LEVELS]; /* For each line, with one load from each in order. */
    double atomic;               /* An atomic addition to a line that no other core wants. */
    double issue_width;          /* Simple instructions in a cycle. */
};

/* Takes a few milliseconds, and may bind the calling thread to a CPU. */
struct cache_costs cache_costs_measure(const struct caches *caches);

void cache_costs_describe(const struct cache_costs *costs, struct writer *writer);
