/* What the page opens with: whether the program waits for memory, and what to change. */
#pragma once

#include "analyze/model/waiting/waiting.h"
#include "analyze/output/html/values.h"

/* Adds members to `page`. `split` is of the selected ticks. */
bool verdict_describe(json_t *page, struct recording *recording, const struct selection *selection,
                      const struct time_split *split, GError **error);
