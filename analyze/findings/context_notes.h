/* The header lines about the circumstances of a run: clock rate, recorder overhead, tracepoints. */
#pragma once

#include "analyze/store/recording.h"

/* These append lines, to be freed, to `notes`. */
bool note_context(struct recording *recording, GPtrArray *notes, GError **error);
/* The part of those that says what else was recorded, and what was not. */
bool note_scope(struct recording *recording, GPtrArray *notes, GError **error);

/* How often the `most` busiest tracepoints were hit, in one line; none if there are none. */
bool note_tracepoints(struct recording *recording, unsigned most, GPtrArray *notes, GError **error);
