/* What a reader must know to trust a table: losses, skipped ticks, missing names, empty columns. */
#pragma once

#include "analyze/engine/groups.h"
#include "analyze/output/output.h"

/* Goes to standard error in every view, so that no pipe hides it. */
void warn_if_incomplete(const struct recording *recording);

uint64_t count_lost_samples(const struct recording *recording);

/* The functions below append lines, to be freed, to `notes`. */
#define ADD_NOTE(notes, ...) g_ptr_array_add(notes, g_strdup_printf(__VA_ARGS__))

/* What warn_if_incomplete says. */
void note_incomplete(const struct recording *recording, GPtrArray *notes);

/* Skipped ticks, throttling, a latency threshold, too few samples. */
void note_event(const struct event *event, GPtrArray *notes);

/* The binaries whose unnamed code holds enough of the cost to mislead. */
bool note_missing_names(struct recording *recording, GPtrArray *notes, GError **error);

/* Why a column is N/A in every row of an event's table. */
void note_empty_columns(const struct recording *recording, const struct groups *groups,
                        uint32_t event, GPtrArray *notes);

/* Writes a note with the filters, if there are any, and one if a name in them is nowhere. */
void write_selection(struct recording *recording, const struct selection *selection,
                     struct output *output);

/* The filters, as one line to be freed. */
char *describe_selection(const struct selection *selection);

const char *explain_absence(const struct recording *recording, const struct event *event,
                            enum absence absence);
