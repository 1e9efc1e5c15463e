/* --layout: a struct's fields with their offsets, holes, cache lines and shares of the cost. */
#pragma once

#include "analyze/model/type_layout.h"

struct layout_listing {
    const struct summary *summary;
    GArray *rows; /* struct layout_row, by offset. */
    struct cost cost;
};
