/* Stores the sizes of the machine's caches and, unless the recording is very short, their costs. */
#pragma once

#include "record/sources/plan/companion.h"

/* `cpus` are the online ones, and must last until the companion has started. */
struct companion *cache_meter_create(const GArray *cpus);
