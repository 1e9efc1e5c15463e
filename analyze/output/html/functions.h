/* The leading functions' source lines and instructions, around those that have samples. */
#pragma once

#include "analyze/model/source_text.h"
#include "analyze/output/html/crosstab.h"

/* Adds members to `section`. If `sources` is NULL, they hold no source text. */
bool functions_describe(json_t *section, const struct crosstab_plan *plan,
                        struct source_text *sources, GError **error);
