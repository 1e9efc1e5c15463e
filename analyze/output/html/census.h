/*
 * One pass over the samples, which counts all that the page can show after a click: each pair of
 * rows of two facets, the heat map's cells, and how the leading rows spread over time, addresses
 * and latencies. Its memory depends on the page's limits, not on the number of samples.
 */
#pragma once

#include "analyze/output/html/address_axis.h"
#include "analyze/output/html/facet.h"
#include "analyze/output/html/time_axis.h"

enum {
    MOST_FACETS = 8,
    /* They start at 0, 1, 2, 3, 4, 6, 8, 12, 16...; the last is open. */
    LATENCY_BUCKETS = 32,
};

/* What to count. */
struct census_plan {
    const struct summary *summary;
    const struct time_axis *times;
    struct address_axis addresses;
    struct facet facets[MOST_FACETS];
    uint32_t facet_count;
    const struct facet *levels; /* One of those, or NULL. */
    uint32_t profiled_rows;     /* Of each facet. */
};

struct figures {
    uint64_t samples;
    double cost;
    double accesses; /* Of the samples that have a latency. */
    double latency;  /* Their total. */
};

/* Arrays of costs, apart from `accesses`. */
struct profile {
    double *by_column; /* With one more, for samples without a time. */
    double *by_address;
    double *by_latency; /* By level, then bucket. */
    double *accesses;   /* Likewise. */
};

struct census {
    struct figures whole;
    struct figures *rows[MOST_FACETS]; /* With "other". */
    double *heat;                      /* Costs by address row, then column as in a profile. */
    struct interner pairs;             /* Of struct pair. */
    GArray *pair_figures;              /* In step with them. */
    double *profiles;
};

struct pair {
    uint16_t facets[2]; /* The lower first. */
    uint16_t rows[2];
};

/* Call census_deinit also after a failure. */
bool census_take(struct census *census, const struct census_plan *plan, GError **error);
void census_deinit(struct census *census);

struct profile census_whole_profile(const struct census *census, const struct census_plan *plan);
struct profile census_profile(const struct census *census, const struct census_plan *plan,
                              uint32_t facet, uint32_t row);
struct pair census_pair(const struct census *census, uint32_t index);

/* With "other". */
static inline uint32_t census_level_count(const struct census_plan *plan)
{
    return plan->levels ? plan->levels->count + 1 : 1;
}

uint64_t latency_bucket_start(unsigned bucket);
