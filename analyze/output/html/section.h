/* The page's data about one set of events that are ranked together; page/model.js reads it. */
#pragma once

#include "analyze/output/html/time_axis.h"

/* Adds members to `section`, which gets one of `portions` equal parts of the page's room. */
bool section_describe(json_t *section, const struct summary *summary, const struct time_axis *times,
                      unsigned portions, uint64_t limit, GError **error);
