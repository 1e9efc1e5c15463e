/* The columns that are worked out from a row's samples: its share, counts, means and percentiles.
 */
#pragma once

#include "analyze/engine/filter.h"

enum measure_kind {
    MEASURE_OVERHEAD,
    MEASURE_SAMPLES,
    MEASURE_COST,
    MEASURE_EST_OVERHEAD,
    MEASURE_EST_COST,
    MEASURE_ACCESSES,
    MEASURE_TIMINGS,
    /* The rest look at how an attribute is spread over the row's samples. */
    MEASURE_OVERHEAD_WHERE, /* Of the samples in which it equals the parameter. */
    MEASURE_SHARE_WHERE,    /* Likewise, as a share of the row; 0 takes missing values too. */
    MEASURE_SAMPLE_MEAN,    /* As perf's: each sample counts once, and a missing value as 0. */
    MEASURE_MEAN,           /* Per access, over the samples that have a value. */
    MEASURE_PERCENTILE,     /* Likewise: the least value that covers the parameter's percentage. */
    MEASURE_MAX,
    MEASURE_MODELLED, /* By a `struct measure_model`. */
};

struct measure {
    const char *name;
    const char *header;
    enum measure_kind kind;
    unsigned parameter;
    const struct attribute *attribute;
    const char *alias;
    const struct measure_model *model;
};

/* As `mean`, from the sums, so that rows are not split by each weight. It stays in cycles. */
extern const struct measure measure_mean_of_sums;

/* Takes any letter case. Returns NULL if there is none. */
const struct measure *measure_find(const char *name, bool by_prefix);

/* The measures of a comma-separated list of names that all exist. */
GPtrArray *measures_named(const char *names);

void measures_list(GPtrArray *names);

/* For a measure without an attribute: the offset of the member of struct sums that decides it. */
size_t measure_sum_offset(const struct measure *measure);

bool measure_needs_estimates(const struct measure *measure);
bool measure_needs_accesses(const struct measure *measure);

/* The samples of one row that have one value of a measure's attribute. */
struct share {
    struct datum value;
    struct sums sums;
};

/*
 * How a layer above the engine works out a measure of its own. Such a measure also sees the ticks
 * that are no samples, as shares with no samples whose cost is their time.
 */
struct measure_model {
    /* As measure_spread; never negative. `field` is of the measure's attribute. */
    double (*spread)(const struct field *field, struct share *shares, size_t count);
    /*
     * For a percentage: what the spreads are parts of, given the filters that narrow the total.
     * A row of ticks alone is kept if it has a part of any.
     */
    bool (*find_whole)(struct recording *recording, const struct selection *selection,
                       double *whole, GError **error);
    /* For any other: the value in words, to be freed, for a text table. May be NULL. */
    char *(*describe)(double value);
    int decimals;
    enum absence absence;
    /*
     * Its spread is the sum of each share's, so rows need not be split by its attribute. A query
     * may have one such measure.
     */
    bool adds_up;
};

/* `label` may be NULL. */
struct cell measure_model_cell(const struct measure_model *model, double spread, double whole,
                               const struct label *label);

/* For a measure with an attribute; NaN if there is no value. May reorder `shares`. */
double measure_spread(const struct measure *measure, struct share *shares, size_t count);

/* `spread` is what measure_spread gave, and `total` is what a share is of. */
struct cell measure_cell(const struct measure *measure, const struct sums *sums, double spread,
                         const struct sums *total);
