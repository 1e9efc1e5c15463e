/* Rows by their waiting or their CPU time, over all of a recording's memory events and ticks. */
#pragma once

#include "analyze/model/waiting/columns.h"

struct time_ranking {
    struct groups *groups; /* One table. */
    size_t count;          /* Of rows. */
    const struct waiting *waiting;
    GPtrArray *measures;
    bool *events;
};

struct row_time {
    /* Percentages of CPU time; NaN if unknown. */
    double wait;
    double cpu_time;
    const struct access_profile *access; /* As main_access_of. */
};

enum time_order {
    BY_WAITING,
    BY_CPU_TIME,
};

enum {
    /* The index of `extra` among the measures. */
    TIME_RANKING_EXTRA = 3,
    FEWEST_TICKS_TO_RANK = 50,
};

/*
 * `extra` is one more measure, or NULL. `keys` and `selection` must outlive the ranking. Call
 * time_ranking_deinit also after a failure.
 */
bool time_ranking_init(struct time_ranking *ranking, struct recording *recording,
                       const struct selection *selection, const GPtrArray *keys,
                       enum time_order order, const struct measure *extra, GError **error);
void time_ranking_deinit(struct time_ranking *ranking);
typedef struct time_ranking time_ranking_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(time_ranking_t, time_ranking_deinit)

struct row_time time_ranking_row(const struct time_ranking *ranking, size_t number);

/* Whether enough waits, on enough ticks, for a ranking by waiting to be more than noise. */
bool is_worth_ranking_by_waiting(const struct time_split *split);
