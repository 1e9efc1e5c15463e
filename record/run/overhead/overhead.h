/*
 * Estimates how much a live recording slows its target: the measured cost of a sample times the
 * samples, over the target's CPU time. It keeps the overhead_* keys of meta up to date.
 */
#pragma once

#include "record/sources/plan/companion.h"
#include "record/sources/rings/descriptors.h"

struct companion *overhead_meter_create(const struct descriptors *descriptors,
                                        const struct target *target);
