/* The options that split a run into several files, spelled as in perf record. */
#pragma once

#include "util/options.h"

struct switch_request {
    int64_t interval_us; /* At most one of these two is not 0. */
    uint64_t size;
    uint64_t most_files; /* 0 for no limit. */
};

extern const struct option_spec switch_options[];

static inline bool switch_request_is_given(const struct switch_request *request)
{
    return request->interval_us || request->size;
}
