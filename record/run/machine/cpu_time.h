/*
 * Stores the target's CPU time while sampling is on, whether samples cover the kernel's part, and
 * the most memory that the machine had in huge pages meanwhile.
 */
#pragma once

#include "record/sources/plan/companion.h"
#include "record/sources/rings/descriptors.h"

/* The arguments must last until the companion has finished. */
struct companion *cpu_time_meter_create(const struct descriptors *descriptors,
                                        const struct ring_set *rings, const struct target *target);
