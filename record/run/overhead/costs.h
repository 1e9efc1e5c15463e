/* What one sample costs the thread that it interrupts, measured on the calling thread. */
#pragma once /* Private to this folder. */

#include <linux/perf_event.h>
#include <stdbool.h>

/* Both give nanoseconds, or NaN if the kernel takes no samples. Each takes about 2 ms. */

/* A timer interrupt that takes a sample with the fields of `like`, which may be NULL. */
double measure_interrupt_cost(const struct perf_event_attr *like);

/* A record that is written without an interrupt, as for a page fault or a tracepoint. */
double measure_record_cost(void);

/* What an event that follows a thread adds to each of its turns on a CPU. */
double measure_switch_cost(bool has_clock);
