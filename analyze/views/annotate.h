/* --annotate: a function's source lines and instructions, with each access's share and data. */
#pragma once

#include "analyze/engine/data_names.h"
#include "analyze/model/costs.h"
#include "analyze/model/waiting/ranking.h"

struct instruction_row {
    const char *symbol;
    const char *binary;
    uint64_t offset;
    uint64_t address;
    const char *instruction; /* NULL if the code is not stored. */
    const char *srcline;
    const char *source;
    /* Of a sampled instruction that was inlined from a standard library: the line that uses it. */
    const char *user_srcline;
    const char *user_source;
    struct cost cost;
    const char *data[DATA_NAMES];
    struct row_time time;
    const char *description; /* Of its access; NULL if nothing is known. */
};

/* One function. */
struct annotation {
    const struct summary *summary;
    const GArray *rows; /* struct instruction_row; its own are from `first` up to `end`. */
    guint first;
    guint end;
    struct cost cost;
    struct row_time time;
    bool folds; /* Cold stretches take one line each. */
};
