/*
 * Relates CLOCK_MONOTONIC to x86's time-stamp counter. Allocation events are stamped with the
 * counter where the kernel trusts it, since clock_gettime would take longer than malloc does.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

bool ticks_are_usable(void);

enum {
    TICK_READINGS = 256, /* One a round: at least half a second's. */
};

/* The newest readings of both clocks. All zeros is an empty one. */
struct tick_map {
    struct tick_reading {
        uint64_t ns;
        uint64_t ticks;
    } readings[TICK_READINGS];
    uint64_t count; /* Of all that were ever made. */
};

/* Reads both clocks now. Between two readings, the rate is taken to be steady. */
void tick_map_extend(struct tick_map *map);

/* The counter at a time that is not after the last reading; 0 if it is before the oldest. */
uint64_t tick_map_convert(const struct tick_map *map, uint64_t time_ns);
