/* Adds tracepoints to the plan of a live recording. */
#pragma once /* Private to this folder. */

#include "record/sources/events/syntax.h"
#include "record/sources/plan/planner.h"

/* One that the user named, or all that its pattern matches. */
bool plan_tracepoints(struct planner *planner, const struct typed_event *typed, GError **error);

/* Those of --context that can be had, with notes on the rest. */
void plan_context(struct planner *planner);

/* power:cpu_frequency, if the CPUs can change their frequency and the user may see it. */
void plan_frequency_changes(struct planner *planner);
