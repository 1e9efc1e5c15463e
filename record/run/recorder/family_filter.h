/* Keeps to the target's processes and their descendants, when whole CPUs are sampled for them. */
#pragma once /* Private to this folder. */

#include "record/sources/plan/companion.h"
#include "record/sources/target/target.h"

/* Other processes' samples are counted as filtered. */
struct companion *family_filter_of_command(uint32_t pid);

/* For a plan that follows CPUs, now or after a handover. Other processes leave no trace. */
struct companion *family_filter_of_target(const struct target *target, bool awaits_handover);

/* Of the second kind: whether they have all exited. */
bool family_has_ended(const struct companion *filter);
