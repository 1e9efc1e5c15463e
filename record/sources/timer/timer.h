/* The timer source: finds the memory access, if any, at which each clock tick was spent. */
#pragma once

#include <linux/perf_event.h>

#include "record/pipeline/samples/pipeline.h"

/* Adds to a cpu-clock event the registers and stack that attribution needs. False if it cannot. */
bool timer_configure(const struct arch *arch, struct perf_event_attr *attr);

/* Adds itself to the pipeline as a refiner of SOURCE_TIMER events. */
struct timer *timer_source_create(struct pipeline *pipeline);
void timer_source_destroy(struct timer *timer);

/* Reads the running kernel's code where /proc/kcore cannot. Returns whether it read it all. */
typedef bool kernel_text_reader(void *context, uint64_t address, void *buffer, size_t size);
void timer_set_kernel_reader(struct timer *timer, kernel_text_reader *read, void *context);
