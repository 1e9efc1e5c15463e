/* The layouts of the costliest structs, with each field's cost. */
#pragma once

#include "analyze/output/html/values.h"

/* Adds members to `section`, which has one of `portions` equal parts of the page's room. */
bool layouts_describe(json_t *section, const struct summary *summary, unsigned portions,
                      GError **error);
