/* What --sharing and the page say of contended cache lines. */
#pragma once

#include "analyze/findings/finding.h"
#include "analyze/model/sharing/sharing.h"

/* "2 threads, same socket", to be freed. */
char *sharing_name_parties(const struct contended_line *line);

/* Appends the finding for a line that sharing_describe has named. Its details say what helps. */
struct finding *find_contention(const struct sharing *sharing, const struct contended_line *line,
                                GPtrArray *findings);

/* Appends the totals, and what they were judged by. */
void note_sharing_totals(const struct sharing *sharing, GPtrArray *notes);
