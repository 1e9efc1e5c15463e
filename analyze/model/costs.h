/* The share, sample count and mean latency of each part of a type or a function. */
#pragma once

#include "analyze/model/summary.h"

/* Samples grouped by attributes, the costliest first. */
struct costs {
    struct key *keys;
    GPtrArray *key_list;
    GPtrArray *measures;
    struct groups *groups;
    size_t count; /* Of rows. */
};

struct cost {
    double overhead;
    uint64_t samples;
    struct cell mean;
};

/* `attributes` ends with NULL. Call costs_deinit also after a failure. */
bool costs_init(struct costs *costs, const struct summary *summary,
                const struct attribute *const *attributes, GError **error);
void costs_deinit(struct costs *costs);

/* The same, with the measure named `share` in the place of Overhead. */
bool costs_init_by(struct costs *costs, const struct summary *summary, const char *share,
                   const struct attribute *const *attributes, GError **error);

struct datum costs_value(const struct costs *costs, size_t row, uint32_t attribute);
struct cost costs_of(const struct costs *costs, size_t number);
