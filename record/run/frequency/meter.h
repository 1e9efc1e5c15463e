/*
 * Measures the CPUs' clock rate during a live recording: the average, for meta's cpu_mhz, and the
 * rows of raw_frequency that do not come from the tracepoint. The slow parts have their own thread.
 */
#pragma once

#include "record/sources/plan/companion.h"
#include "record/sources/target/target.h"

/* Call it before the command starts. */
struct companion *frequency_meter_create(const struct target *target, bool follows_cpus);
