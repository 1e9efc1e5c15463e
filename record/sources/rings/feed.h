/*
 * Feeds drained chunks to the record stream, and accounts for what is missing from them: lost
 * samples are counted, and after a lost map record the maps are read again from /proc.
 */
#pragma once

#include "record/pipeline/stream/stream.h"
#include "record/sources/rings/descriptors.h"
#include "record/sources/rings/drain.h"

/* Declares the plan's events to the pipeline, and describes the target's running processes. */
struct feed *feed_create(const struct descriptors *descriptors, const struct ring_set *rings,
                         const struct target *target, struct pipeline *pipeline,
                         struct stream *stream);
void feed_destroy(struct feed *feed);

/* Learns of the descriptors and rings that were added, and reads the maps that may have been
 * missed. */
void feed_adopt_cpus(struct feed *feed);

bool feed_chunk(struct feed *feed, const struct chunk *chunk, GError **error);

/* Returns the nanoseconds by which samples may lag other records: 0 for most sources. */
uint64_t feed_end_round(struct feed *feed);

/* Once the events are disabled and drained: counts the last losses, and scales for multiplexing. */
void feed_finish(struct feed *feed);
