/* The circumstances of a run: machine, events, clock rate, recorder overhead and tracepoints. */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/model/summary.h"

/* These append to a list from findings_new. */

bool note_context(struct recording *recording, GPtrArray *notes, GError **error);
/* How often the `most` busiest tracepoints were hit; nothing if there are none. */
bool note_tracepoints(struct recording *recording, unsigned most, GPtrArray *notes, GError **error);

/*
 * The notes that open the overview and the page. `unranked` is said of each event that is not
 * ranked.
 */
bool note_summary(const struct summary *summary, const char *unranked, GPtrArray *notes,
                  GError **error);
/* Why the ranked events have no latencies. */
struct finding *note_no_latency(const struct summary *summary, GPtrArray *notes);
