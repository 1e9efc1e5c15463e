/* What went on beside the samples: tracepoints, CPU frequency and the times of regions. */
#pragma once

#include "analyze/output/html/time_axis.h"

/* Adds members to `page`. */
bool timeline_describe(json_t *page, struct recording *recording, const struct time_axis *times,
                       GError **error);
