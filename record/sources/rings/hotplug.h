/* Extends a running recording to the CPUs that come online during it. */
#pragma once

#include "record/sources/rings/descriptors.h"

/*
 * Opens the plan's events on a CPU that has just come online, and appends their descriptors and, if
 * the CPU has none, a ring. They stay disabled until descriptors_catch_up. After a failure nothing
 * has changed, and the other CPUs are sampled as before.
 */
bool hotplug_add_cpu(uint32_t cpu, const struct target *target, struct ring_set *rings,
                     struct descriptors *descriptors, GError **error);
