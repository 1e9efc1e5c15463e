/* The things that memrep can show. Each has a file of its own, and a row in views.c. */
#pragma once

#include "analyze/request.h"

/* What a view needs of a perf.data file, which is imported only that far. */
struct needs {
    enum sample_detail detail;
    enum late_names late_names;
};

struct view {
    bool (*show)(struct recording *recording, const struct request *request, struct output *output,
                 GError **error);
    struct needs (*needs)(const struct request *request);
};

extern const struct view view_report, view_overview, view_dump, view_sql, view_tracepoints,
    view_sharing, view_html, view_layout, view_annotate, view_regions, view_calls, view_folded;

/* It has no `show`: it takes several recordings, and may find that --fail-above is exceeded. */
extern const struct view view_diff;
bool show_diff(const GPtrArray *old_runs, const GPtrArray *new_runs, const struct request *request,
               struct output *output, bool *regressed, GError **error);

/* Writes at most `limit` rows of a query's result; 0 for all. */
bool show_query(struct recording *recording, const char *sql, uint64_t limit, struct output *output,
                GError **error);

/* Refuses options that contradict each other, or that the view would ignore. */
const struct view *view_choose(const struct settings *settings, GError **error);

/* For a view that always reads samples. */
struct needs needs_samples(const struct request *request);

/* For one that also shows their types. */
struct needs needs_types(const struct request *request);
