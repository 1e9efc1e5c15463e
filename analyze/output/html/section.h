/* The page's data about one set of events that are ranked together; page/model.js reads it. */
#pragma once

#include "analyze/model/source_text.h"
#include "analyze/output/html/time_axis.h"

struct section_settings {
    const struct time_axis *times;
    unsigned portions; /* A section gets one of so many equal parts of the page's room. */
    uint64_t limit;    /* --limit */
    bool is_first;
    bool has_waiting;
    bool ranks_by_waiting;
    struct source_text *sources; /* NULL if the page is to hold no source text. */
};

/* An errand's job: loads the fields that the advice and the sections read. */
bool section_load_ahead(struct recording *recording, void *unused, GError **error);

/* Adds members to `section`. */
bool section_describe(json_t *section, const struct summary *summary,
                      const struct section_settings *settings, GError **error);
