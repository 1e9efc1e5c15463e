/* The fields that split a row's cost into percentages: op, cache, memory, snoop and dtlb. */
#pragma once

#include "analyze/engine/measures.h"

/* Every breakdown's columns, each named as its breakdown and its part: cache_l1. */
extern const struct measure breakdown_measures[];
extern const size_t breakdown_measure_count;

/* The columns of the breakdown of that name, in any letter case; none if there is no such one. */
const struct measure *breakdown_find(const char *name, size_t *count);
