/* Follows each process's allocations, and fills raw_object with those that samples fall in. */
#pragma once

#include "record/pipeline/samples/pipeline.h"
#include "record/program/channel/merger.h"

struct heaps *heaps_create(struct pipeline *pipeline);
void heaps_destroy(struct heaps *heaps);

/* Writes the counts of what went unnamed to `meta`. */
void heaps_write_counts(struct heaps *heaps);

/* One process's heap: empty, or as a fork leaves `parent`'s. */
struct heap *heap_create(struct heaps *heaps, struct process *process, struct heap *parent);
void heap_destroy(struct heap *heap);

/* Takes all of the run's events: about allocations, or their loss. */
void heap_apply(struct heap *heap, const struct channel_source *source, struct channel_run *run);

/* Whether the process has said that it reports no more. */
bool heap_has_stopped(const struct heap *heap);

/* Return addresses may now mean something else. */
void heap_code_changed(struct heap *heap);

/*
 * The object that was around `address` at `time`, on the channel's clock; its site is 0 if there
 * was none. If later events have been applied, an object that they ended is not found.
 */
struct object heap_find(const struct heap *heap, uint64_t address, uint64_t time);

/* Its raw_object id; 0 for no object. */
uint32_t heaps_store(struct heaps *heaps, struct object object);
