/*
 * One pass over the samples, which counts all that the page can show after a click: each pair of
 * rows of two facets, the heat map's cells, and how the leading rows spread over time, addresses
 * and latencies. Its memory depends on the page's limits, not on the number of samples.
 */
#pragma once

#include <math.h>

#include "analyze/output/html/address_axis.h"
#include "analyze/output/html/facet.h"
#include "analyze/output/html/time_axis.h"

enum {
    MOST_FACETS = 8,
    /* They start at 0, 1, 2, 3, 4, 6, 8, 12, 16...; the last is open. */
    LATENCY_BUCKETS = 32,
};

/* What to count. */
struct crosstab_plan {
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
    uint64_t probed; /* These two are as in struct sums. */
    uint64_t timings;
};

/* NaN if there is no latency, or too few timings. */
static inline double figures_mean(const struct figures *figures)
{
    const struct sums sums = {.probed = figures->probed, .timings = figures->timings};
    return sums_rest_on(&sums, LEAST_TIMINGS_FOR_A_MEAN) ? figures->latency / figures->accesses
                                                         : NAN;
}

/* Arrays of costs, apart from `accesses`. */
struct profile {
    double *by_column; /* With one more, for samples without a time. */
    double *by_address;
    double *by_latency; /* By level, then bucket. */
    double *accesses;   /* Likewise. */
};

struct crosstab {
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

/* Call crosstab_deinit also after a failure. */
bool crosstab_count(struct crosstab *crosstab, const struct crosstab_plan *plan, GError **error);
void crosstab_deinit(struct crosstab *crosstab);

struct profile crosstab_whole_profile(const struct crosstab *crosstab,
                                      const struct crosstab_plan *plan);
struct profile crosstab_profile(const struct crosstab *crosstab, const struct crosstab_plan *plan,
                                uint32_t facet, uint32_t row);
struct pair crosstab_pair(const struct crosstab *crosstab, uint32_t index);

/* With "other". */
static inline uint32_t crosstab_level_count(const struct crosstab_plan *plan)
{
    return plan->levels ? plan->levels->count + 1 : 1;
}

uint64_t latency_bucket_start(unsigned bucket);
