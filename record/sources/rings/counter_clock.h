/*
 * Converts the processor's counter, which stamps Arm SPE's packets, to CLOCK_MONOTONIC. The kernel
 * steers that clock, so the two are read together now and then, and times are interpolated.
 */
#pragma once /* Private to this folder. */

#include <stdint.h>

struct counter_clock *counter_clock_create(void);
void counter_clock_destroy(struct counter_clock *clock);

/* Reads the two together. Call it several times a second. */
void counter_clock_compare(struct counter_clock *clock);

/* 0 if the time is not known. */
uint64_t counter_clock_time(struct counter_clock *clock, uint64_t ticks);
