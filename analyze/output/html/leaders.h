/* Takes the leading rows from the page's own counts, so that its findings cost no further pass. */
#pragma once

#include "analyze/output/html/crosstab.h"

/* Each finding in pieces, as value_finding gives them. The first is about code, and may be empty.
 */
json_t *leaders_describe(const struct crosstab *crosstab, const struct crosstab_plan *plan);
