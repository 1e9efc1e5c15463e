/* What a reader must know to trust a table: losses, skipped ticks, missing names, empty columns. */
#pragma once

#include "analyze/engine/groups.h"
#include "analyze/findings/finding.h"
#include "analyze/model/summary.h"

uint64_t count_lost_samples(const struct recording *recording);

/* The functions below append to a list from findings_new. */

/* What the whole recording lacks. It goes before every view. */
void note_incomplete(const struct recording *recording, GPtrArray *notes);

/* Skipped ticks, throttling, a latency threshold, too few samples. */
void note_event(const struct event *event, GPtrArray *notes);

/*
 * The binaries whose unnamed code holds enough of the cost to mislead. The shares are those of
 * `summary`'s rankings or, if that is NULL, of the event in which most is unnamed.
 */
bool note_missing_names(struct recording *recording, const struct summary *summary,
                        GPtrArray *notes, GError **error);

/* Why a column is N/A in every row of an event's table. */
void note_empty_columns(const struct recording *recording, const struct groups *groups,
                        uint32_t event, GPtrArray *notes);

/* The names in filters that are nowhere in the recording; `miss` is matcher_explain_miss's. */
void note_unmatched_names(const char *miss, GPtrArray *notes);
void note_unmatched_filters(struct recording *recording, const struct selection *selection,
                            GPtrArray *notes);
/* The filters, if there are any, and their unmatched names. */
void note_selection(struct recording *recording, const struct selection *selection,
                    GPtrArray *notes);

/* Why a binary's DWARF could not be used, as an interned text; NULL if that never happened. */
const char *explain_unusable_dwarf(const struct recording *recording);

const char *explain_absence(const struct recording *recording, const struct event *event,
                            enum absence absence);
