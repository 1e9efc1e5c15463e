/* Whether two recordings' costs mean the same, so that they may be added or subtracted. */
#pragma once

#include "analyze/store/recording.h"

/* The distinct ways in which some recordings were sampled; empty at first. */
GPtrArray *sampling_methods_new(void);

/* Refuses a recording that is unlike any earlier one, naming the difference and the `action`. */
bool check_comparable(GPtrArray *methods, struct recording *recording, const char *action,
                      GError **error);

/* The event of `other` that measures what `event` of `one` does; NULL if there is none. */
const struct event *find_counterpart(const struct recording *one, const struct event *event,
                                     const struct recording *other);
