/* The contended cache lines, as --sharing finds them. */
#pragma once

#include "analyze/output/html/values.h"

/* Adds a member to `page`. */
bool contention_describe(json_t *page, struct recording *recording,
                         const struct selection *selection, GError **error);
