/*
 * What the overview and the HTML page both say of a recording: which events are ranked together,
 * and the rankings of code, data and levels.
 */
#pragma once

#include "analyze/engine/groups.h"

struct summary {
    struct recording *recording;
    const struct selection *selection;
    bool in_ns;
    GPtrArray *ns_columns;     /* The keys and measures that units.h copied. */
    bool *pending;             /* By event: it has selected samples, and has not been ranked. */
    bool *ranked;              /* By event. */
    const struct event *first; /* Of those; NULL if there is none. */
    bool weighted;
    bool estimated; /* Whether the samples have periods, so that est_cost can rank them. */

    char *miss; /* From matcher_explain_miss. */
};

/* Chooses the most informative events to rank. Call summary_deinit also after a failure. */
bool summary_init(struct summary *summary, struct recording *recording,
                  const struct selection *selection, bool in_ns, GError **error);
void summary_deinit(struct summary *summary);

/* Moves on to the most informative of the events that are left. */
void summary_choose_next(struct summary *summary);

/* The command, or else what was attached to; NULL if the recording does not say. */
const char *summary_subject(const struct recording *recording);

struct ranking {
    const char *keys;     /* The best name for a row comes first. */
    const char *nameless; /* For the row in which no key has a value. */
    bool needs_name;      /* If no row has one, the ranking is left out. */
};

extern const struct ranking ranking_code, ranking_data, ranking_levels, ranking_regions;

/* Its keys. The data's are followed by the mapping, of data that is in no allocation or range. */
GPtrArray *ranking_keys(const struct ranking *ranking);

/* The name of the measure that ranks. */
const char *summary_share(const struct summary *summary);

/* The mean latency: per access, or per sample where there are no periods. */
const struct measure *summary_mean(const struct summary *summary);

/* One table, by its first measure. `keys` and `measures` must outlive it, and may be changed. */
struct groups *summary_rank(const struct summary *summary, GPtrArray *keys, GPtrArray *measures,
                            GError **error);

/* Those of the rankings of code, data, levels and regions. */
void summary_add_ranked_keys(GPtrArray *keys);

/*
 * A groups_share_scan for those rankings, and for `keys`, to which
 * it adds theirs. If `has_time`, it also serves the rankings by waiting and by access.
 */
struct groups *summary_share_scan(const struct summary *summary, GPtrArray *keys, bool has_time,
                                  GError **error);

bool ranking_is_left_out(const struct ranking *ranking, const struct groups *groups);

/* Appends a row's first key that has a value to `name`, and the next to `detail`. */
void ranking_name_row(const struct ranking *ranking, const struct groups *groups,
                      const uint64_t *row, GString *name, GString *detail);
