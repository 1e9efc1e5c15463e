/* The keys and measures that the waiting analysis adds to the engine's. Only their use runs it. */
#pragma once

#include "analyze/engine/groups.h"
#include "analyze/model/waiting/waiting.h"

extern const struct key key_pattern, key_stride;

/* Tells accesses apart, by their index. It has no name. */
extern const struct key key_access;

/*
 * Percentages of the target's CPU time, whose groups_spread is in nanoseconds: a row's memory and
 * contention time, and all its time. They count the ticks that are no samples too, so a row may
 * have no samples.
 */
extern const struct measure measure_wait, measure_cpu_time;

/* As measure_wait, in memory that grows only with the rows. Its last digits vary between runs. */
extern const struct measure measure_wait_summed;

/* The access that a row waits for most or, if it waits for none, its costliest. It has no name. */
extern const struct measure measure_main_access;

/* `measure` is the index of measure_main_access in the query. NULL for a row at no access. */
const struct access_profile *main_access_of(const struct waiting *waiting,
                                            const struct groups *groups, const uint64_t *row,
                                            uint32_t measure);

/* Figures of an access as reports give them: NaN if unknown. A stride has no sign. */
double access_stride(const struct access_profile *access);
double access_footprint(const struct access_profile *access);
double access_line_use(const struct access_profile *access);
double access_bandwidth(const struct access_profile *access);

/* As key_find and measure_find. */
const struct key *waiting_key_find(const char *name, bool by_prefix);
const struct measure *waiting_measure_find(const char *name, bool by_prefix);

void waiting_columns_list(GPtrArray *names);
