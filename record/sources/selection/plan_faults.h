/* The events that sample the page faults of user code, beside whatever else is recorded. */
#pragma once /* Private to this folder. */

#include "record/sources/plan/planner.h"

/* Adds them to the end of the plan, or nothing if the kernel refuses them. */
void plan_faults(struct planner *planner);
