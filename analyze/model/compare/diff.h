/*
 * Compares the estimated costs of old and new runs, row by row, and says which differences are more
 * than noise. It prints nothing. docs/reference/diff.md has the rules.
 */
#pragma once

#include "analyze/engine/filter.h"

enum side {
    OLD,
    NEW,
    SIDES,
};

struct diff_settings {
    const GPtrArray *runs[SIDES]; /* struct recording */
    const GPtrArray *keys;
    const struct selection *selection;
    bool of_waiting; /* Compares nanoseconds of waiting, in one table, and shares of CPU time. */
    double noise_percent; /* The variation between runs to allow for; negative for the default. */
};

struct diff_row {
    struct cell *cells; /* One for each key. */
    double cost[SIDES]; /* The mean of the runs. */
    uint64_t samples[SIDES];
    double noise; /* The largest difference in cost that chance explains. */
};

/* An event that both sides have. */
struct diff_table {
    const struct event *event; /* The first new run's. */
    GArray *rows;              /* struct diff_row, the largest difference first. */
    struct diff_row total;     /* Of the rows. It has no cells. */
    double whole[SIDES];       /* What shares are of: with the samples that filters only hide. */
    double allowed_percent;    /* The variation between runs that `noise` assumes. */
};

struct diff {
    GArray *tables;       /* struct diff_table */
    GPtrArray *unmatched; /* The sampled events that some run lacks. */
    bool spread_measured; /* Whether there are enough runs to measure their variation. */
    GStringChunk *texts;
};

struct diff *diff_create(const struct diff_settings *settings, GError **error);
void diff_destroy(struct diff *diff);
typedef struct diff diff_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(diff_t, diff_destroy)

static inline double diff_change(const struct diff_row *row)
{
    return row->cost[NEW] - row->cost[OLD];
}

static inline bool diff_is_noise(const struct diff_row *row)
{
    return __builtin_fabs(diff_change(row)) <= row->noise;
}

/* The total, or else a row, that has grown by more than `percent` of the old total; or NULL. */
const struct diff_row *diff_find_regression(const struct diff_table *table, double percent);
