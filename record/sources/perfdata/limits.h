/* What a perf.data file may hold: far above what perf writes. See docs/reference/import.md. */
#pragma once /* Private to this folder. */

#include <errno.h>

#include "util/error.h"

enum {
    LIMIT_EVENTS = 16384,
    LIMIT_IDS = 1 << 22, /* One for each event, CPU and thread that perf opened. */
    LIMIT_ATTR_SIZE = 4096,
    LIMIT_FEATURE_SIZE = 64 << 20,
    LIMIT_PMUS = 16384,
    LIMIT_DIRECTORY_FILES = 4096,
    LIMIT_AUX_BUFFERS = 65536,
    /* Compressed records may grow to the allowance, and beyond it by this ratio. */
    LIMIT_EXPANSION_ALLOWANCE = 64 << 20,
    LIMIT_EXPANSION_RATIO = 4096,
    LIMIT_EXPANSION_LEAST_RECORD = 128, /* A smaller record counts as this: each takes time. */
};

/*
 * Within this folder an error's code says what is wrong with the file: 0 for damage, EFBIG for a
 * limit, any other errno value for a failure to read. perfdata.c adds the path and the remedy.
 */
static inline bool within_limit(uint64_t count, int limit, const char *what, GError **error)
{
    return count <= (uint64_t)limit ||
           set_error_code(error, EFBIG, "it has more than %d %s", limit, what);
}
