/* Tells the loads whose timings say nothing of the program's own, because the probe is slower. */
#pragma once /* Private to this folder. */

#include "record/sources/probe/calibration.h"
#include "record/sources/probe/protocol.h"

/* A mean in which older values fade. */
struct recent_mean {
    float value;
    uint32_t count;
};

/* Of one load instruction in one thread. Starts as zeros. */
struct load_behaviour {
    uint64_t progress; /* How far its address moved between the last two run-aheads. */
    bool is_dense;     /* Its stride is a small part of a page. */
    uint64_t last_address;
    uint64_t last_run_ns;         /* When the last run-ahead that timed it began. */
    uint64_t last_look_ahead_ns;  /* Likewise. */
    struct recent_mean excess_ns; /* Of its timings, over a control. */
    struct recent_mean look_ahead_excess_ns;
    struct recent_mean strided; /* These three are shares. */
    struct recent_mean prefetched;
    struct recent_mean contended;
};

/* `run_ns` is when the timing's run-ahead began. */
void behaviour_add(struct load_behaviour *load, const struct probe_timing *timing, double excess_ns,
                   uint64_t run_ns);

/*
 * The level that stands in for a latency, or INFERRED_NOTHING if the timings hold. A line that
 * `recurs` is in a cache, and so no part of a stream.
 */
enum inferred_level behaviour_level(const struct load_behaviour *load,
                                    const struct calibration *calibration, bool recurs);
