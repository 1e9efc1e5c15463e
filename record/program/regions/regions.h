/* Follows the regions that each thread is in, and keeps their totals in raw_region. */
#pragma once

#include "record/program/channel/merger.h"
#include "schema/writer.h"

struct regions *regions_create(struct writer *writer);
void regions_destroy(struct regions *regions);

/* Queues the totals that have changed. */
void regions_write(struct regions *regions);

/* For a new file, right after regions_write. */
void regions_reset_totals(struct regions *regions);

/* One process's threads. */
struct region_stacks *region_stacks_create(struct regions *regions);
void region_stacks_destroy(struct region_stacks *stacks);

/* The child's one thread is in the regions that the forking thread was in, but times none. */
struct region_stacks *region_stacks_fork(const struct region_stacks *parent, uint32_t parent_tid,
                                         uint32_t tid);

/* Takes a marker, or the loss of some. */
void region_stacks_apply(struct region_stacks *stacks, const struct channel_event *event);

void region_stacks_end_thread(struct region_stacks *stacks, uint32_t tid);

/* The raw_region id of the thread's innermost region; 0 if none, or if it has a later marker. */
uint32_t region_stacks_at(struct region_stacks *stacks, uint32_t tid, uint64_t time);
