/*
 * A view is one thing that memrep can show. It returns a report and prints nothing. Each has a file
 * of its own, which ends with its `struct view`, and a line in analyze/view_list.c.
 */
#pragma once

#include "analyze/views/report.h"
#include "analyze/views/request.h"

/* The options that some view would ignore. */
enum view_option {
    OPTION_DIFF = 1 << 0,
    OPTION_HIERARCHY = 1 << 1,
    OPTION_FOLDED = 1 << 2,
    OPTION_CALLS = 1 << 3,
    OPTION_SORT = 1 << 4,
    OPTION_TYPE_PROFILE = 1 << 5,
    OPTION_ORDER_BY = 1 << 6,
    OPTION_PERCENT_LIMIT = 1 << 7,
    OPTION_FIELDS = 1 << 8,
    OPTION_PAGE_COLUMNS = 1 << 9,
    OPTION_SEPARATOR = 1 << 10,
    OPTION_FORMAT = 1 << 11,
    OPTION_STDIO = 1 << 12,
    OPTION_LIMIT = 1 << 13,
    OPTION_FILTER = 1 << 14,
    OPTION_UNITS = 1 << 15,
    OPTION_TYPE = 1 << 16,
    OPTION_SOURCE_DIR = 1 << 17,
    OPTION_UNFOLD = 1 << 18,
    OPTION_KEEP_SOURCE = 1 << 19,

    OPTIONS_GROUPING = OPTION_SORT | OPTION_TYPE_PROFILE | OPTION_ORDER_BY | OPTION_PERCENT_LIMIT,
    OPTIONS_COLUMNS = OPTION_FIELDS | OPTION_PAGE_COLUMNS | OPTION_TYPE,
    OPTIONS_FORMAT = OPTION_SEPARATOR | OPTION_FORMAT | OPTION_STDIO,
};

/* What a view needs of a perf.data file, which is imported only that far. */
struct needs {
    enum sample_detail detail;
    enum late_names late_names;
};

struct view {
    /* The option that selects it, as in util/options.h. Its value is settings->view_argument. */
    const char *option;
    const char *value;
    const char *help;
    char letter;
    enum view_option selected_by; /* For a view without an option of its own. */

    unsigned takes; /* enum view_option. The others are refused. */
    bool (*build)(struct recording *recording, const struct request *request, struct report *report,
                  GError **error);
    struct needs (*needs)(
        const struct request *request); /* NULL for every sample, with its type. */
};

/*
 * Returns NULL after an error, whose code is ECANCELED after recording_cancel. The report's tables
 * read from the request and the recording, so destroy it before either is freed or refreshed.
 */
struct report *view_run(const struct view *view, struct recording *recording,
                        const struct request *request, GError **error);

struct needs view_needs(const struct view *view, const struct request *request);
/* A `needs` for a view that reads every sample, and only the names that the request uses. */
struct needs needs_samples(const struct request *request);

/* Adds a finding if a name in a filter is nowhere in the recording. */
void report_unmatched_filters(struct report *report, struct recording *recording,
                              const struct request *request);
