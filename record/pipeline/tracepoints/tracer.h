/*
 * Stores the hits of tracepoints: a row in raw_hit, and one in a table that is made for the
 * tracepoint, with a column for each field. Changes of frequency go to raw_frequency too.
 */
#pragma once

#include "record/base/records/record.h"
#include "record/pipeline/tracepoints/tracepoint.h"
#include "schema/writer.h"

struct tracer *tracer_create(struct writer *writer);
void tracer_destroy(struct tracer *tracer);

/* `event` is the pipeline's id. */
void tracer_add_event(struct tracer *tracer, uint32_t event, const struct tracepoint *tracepoint);

void tracer_add_hit(struct tracer *tracer, const struct record *record, uint32_t thread_id);

/* Queues the counts that have changed. */
void tracer_write_totals(struct tracer *tracer);
