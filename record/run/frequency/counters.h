/* The target's average clock rate from counters: APERF and MPERF, or else cycles over time. */
#pragma once /* Private to this folder. */

#include "record/sources/target/target.h"

/* Call it before the command starts. NULL if the machine has no such counters for this user. */
struct cycle_counters *cycle_counters_open(const struct target *target, bool follows_cpus);
void cycle_counters_close(struct cycle_counters *counters);

/* So far; 0 if the target has not run. */
double cycle_counters_mhz(const struct cycle_counters *counters);

const char *cycle_counters_method(const struct cycle_counters *counters);
