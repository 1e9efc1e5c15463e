/* Feeds the AUX areas' bytes to Arm SPE decoders, and restarts events that ran out of room. */
#pragma once /* Private to this folder. */

#include "record/pipeline/stream/stream.h"
#include "record/sources/rings/descriptors.h"
#include "record/sources/rings/drain.h"

struct aux_feed *aux_feed_create(const struct descriptors *descriptors);
void aux_feed_destroy(struct aux_feed *feed);

/* Starts on the areas that are new. `event_ids` holds the pipeline's id of each planned event. */
void aux_feed_adopt(struct aux_feed *feed, const struct ring_set *rings, const uint32_t *event_ids,
                    struct stream *stream);

/* Takes a PERF_RECORD_AUX, which comes before the bytes that it describes. */
void aux_feed_record(struct aux_feed *feed, uint32_t ring, const struct perf_event_header *header);

/* Takes a chunk with `is_aux`. */
void aux_feed_chunk(struct aux_feed *feed, const struct chunk *chunk);

/*
 * Enables again the events that the kernel disabled, now that they have room, and makes the
 * hardware hand over what it has held for long. Returns how many nanoseconds late packets may be:
 * 0 if there is no area.
 */
uint64_t aux_feed_end_round(struct aux_feed *feed);
