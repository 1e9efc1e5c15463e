/*
 * Relates CLOCK_MONOTONIC to x86's time-stamp counter. Allocation events are stamped with the
 * counter where the kernel trusts it, since clock_gettime would take longer than malloc does.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

bool ticks_are_usable(void);

/* Readings of both clocks, oldest first. All zeros is an empty one. */
struct tick_map {
    GQueue readings;
};

void tick_map_deinit(struct tick_map *map);

/* Reads both clocks now. Between two readings, the rate is taken to be steady. */
void tick_map_extend(struct tick_map *map);

/* The counter at a time that is not after the last reading. Earlier readings are forgotten. */
uint64_t tick_map_convert(struct tick_map *map, uint64_t time_ns);
