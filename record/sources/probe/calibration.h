/* What the probe must know of this machine to turn its timings into latencies and levels. */
#pragma once

#include <glib.h>

#include "schema/sample.h"

struct calibration {
    double cycles_per_ns;
    double memory_ns; /* A load of a flushed line, whose page is in the TLB. */
    unsigned l1_cycles;
    unsigned window;        /* How many instructions the core can have in flight behind a miss. */
    unsigned resolution_ns; /* The step in which the clock moves. */
};

/* Takes a few milliseconds. Fails if the clock is too slow or coarse to time one load. */
bool calibration_measure(struct calibration *calibration, GError **error);

static inline enum inferred_level calibration_level(const struct calibration *calibration,
                                                    double ns)
{
    return ns < calibration->memory_ns / 3       ? INFERRED_CACHE
           : ns < calibration->memory_ns * 2 / 3 ? INFERRED_SLOW_CACHE
                                                 : INFERRED_MEMORY;
}
