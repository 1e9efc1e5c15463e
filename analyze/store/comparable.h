/* Whether two recordings' costs mean the same, so that they may be added or subtracted. */
#pragma once

#include "analyze/store/recording.h"

/* Refuses if any two recordings are unlike, naming the difference. `old` is empty for a merge. */
bool check_comparable(const GPtrArray *old, const GPtrArray *inputs, GError **error);

/* The event of `other` that measures what `event` of `one` does; NULL if there is none. */
const struct event *find_counterpart(const struct recording *one, const struct event *event,
                                     const struct recording *other);
