/* The timer source's events: cpu-clock with a fixed period, which is each tick's cost. */
#pragma once

#include "record/sources/plan/planner.h"

source_planner plan_timer;

/*
 * Ends a hardware source's plan with a slow clock, whose ticks show where the time goes and are no
 * samples. If the kernel refuses it, the plan gets a note instead.
 */
void plan_side_ticks(struct planner *planner);

/* Whether clocks for `cpus` would cost less than the threads' own. */
bool timer_switches_too_often(double switch_rate, double frequency, unsigned cpus);
