/*
 * Stores the hits of tracepoints: a row in raw_hit, and one in a table that is made for the
 * tracepoint, with a column for each field. Changes of frequency go to raw_frequency too.
 */
#pragma once

#include "record/pipeline/samples/pipeline.h"

/*
 * Call it before the first event is added. With `hits_are_samples`, as perf counts them, a hit goes
 * on through the pipeline once it is stored.
 */
void tracer_attach(struct pipeline *pipeline, bool hits_are_samples);
