/* Takes the leading rows from the page's own counts, so that its findings cost no further pass. */
#pragma once

#include "analyze/output/html/crosstab.h"

/* `total` is what shares are of. A headline names the costliest field already. */
json_t *leaders_describe(const struct crosstab *crosstab, const struct crosstab_plan *plan,
                         double total, bool has_headline);
