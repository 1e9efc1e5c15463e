/*
 * The top of each ranking, in sentences. They state what was measured, and draw no conclusion that
 * would need a latency where there is none.
 */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/model/summary.h"

/* The costliest row of a ranking that has a name. */
struct leader {
    const char *name; /* NULL if there is none. */
    const char *detail;
    const struct ranking *ranking;
    size_t row;
    double percent;
    double mean; /* NaN if there is no latency. */
};

/* The accesses with a latency of at least `start`. */
struct latency_tail {
    uint64_t start;
    double access_percent;
    double cost_percent;
};

struct leaders {
    /* Code, data and fields are ranked by waiting, and their percentages are of CPU time. */
    bool by_waiting;
    struct leader code, data, field, level, region;
    struct leader code_data, code_line; /* Within the leading code, and as shares of it. */
    double unknown_data_percent;
    bool has_allocations;
    bool has_levels;
    double mean;
    const struct latency_tail *tails;
    size_t tail_count;
};

void find_leaders(const struct summary *summary, const struct leaders *leaders,
                  GPtrArray *findings);
