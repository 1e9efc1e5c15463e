/* Says in words whether a program waits for memory, and what that answer rests on. */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/model/waiting/waiting.h"

/* One finding, of the kind "verdict". `split` is the whole or a selected part. */
struct finding *find_verdict(const struct waiting *waiting, const struct time_split *split,
                             GPtrArray *findings);

/* Why some of the time is unknown, with what would make it known, and what was assumed. */
void note_verdict_limits(const struct waiting *waiting, const struct time_split *split,
                         GPtrArray *findings);

/* "strided by 16 KiB over 256 MiB, using 4 of each 64 bytes", to be freed; NULL if nothing is
 * known. */
char *describe_access(const struct access_profile *access, uint32_t line_size);

/* "16 KiB", to be freed. */
char *describe_bytes(double bytes);
