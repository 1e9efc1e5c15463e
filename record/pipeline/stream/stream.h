/*
 * Takes the kernel's records as bytes, from rings or from a file, and hands them to the pipeline
 * decoded and in time order. Records of equal time keep their order; one without a time goes at
 * once. Memory is bounded: past a limit the oldest records go without waiting for a round.
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#include "record/pipeline/samples/pipeline.h"

/* `swapped`: the bytes are in the other byte order. Attributes are always given in the host's. */
struct stream *stream_create(struct pipeline *pipeline, bool swapped);
void stream_destroy(struct stream *stream);

/* Declares a layout, whose samples belong to the pipeline's `event` (or 0). Returns its index. */
unsigned stream_add_layout(struct stream *stream, const struct perf_event_attr *attr,
                           uint32_t event);

/* For a layout that was declared before its event could be. Samples of event 0 are dropped. */
void stream_set_event(struct stream *stream, unsigned layout, uint32_t event);

/* Says that records which carry `id` have that layout. */
void stream_add_id(struct stream *stream, unsigned layout, uint64_t id);
bool stream_find_layout(struct stream *stream, uint64_t id, unsigned *layout);

/*
 * Takes one record of header.size bytes, which need not outlive the call. A type that the pipeline
 * has no use for is ignored. Fails on a record that does not fit its layout. THROTTLE, and AUX with
 * the TRUNCATED flag, count as SKIP_THROTTLED; LOST and LOST_SAMPLES as SKIP_LOST.
 */
bool stream_push(struct stream *stream, const void *bytes, size_t size, GError **error);

/*
 * Takes a record that was never bytes: from /proc, or from SPE packets. It is copied with its text;
 * a sample may point to nothing. One without a pid or tid gets them from context-switch records.
 */
void stream_push_decoded(struct stream *stream, const struct record *record);

/* The time of the last record pushed that had one. */
uint64_t stream_last_time(const struct stream *stream);

/* Every buffer has been read once more: releases what is older than all that can still come. */
void stream_end_round(struct stream *stream);

/* In place of rounds, where some records come late: releases those up to and including `limit`. */
void stream_release_until(struct stream *stream, uint64_t limit);

/* Releases everything. */
void stream_flush(struct stream *stream);
