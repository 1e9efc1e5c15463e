/* Keeps the target's samples from an event that can only sample whole CPUs: IBS before Linux 6.2.
 */
#pragma once /* Private to this folder. */

#include "record/sources/plan/companion.h"

/* NULL if no event of the plan needs it. */
struct companion *task_filter_create(const struct plan *plan);
