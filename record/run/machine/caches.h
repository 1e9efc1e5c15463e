/* The sizes of this machine's caches, pages and TLB. */
#pragma once /* Private to this folder. */

#include "schema/writer.h"

enum {
    CACHE_LEVELS = 3
};

/* Of the machine's largest core. A size is 0 if it is unknown. */
struct caches {
    uint32_t cpu;
    bool is_hybrid;               /* Other cores are smaller. */
    uint64_t bytes[CACHE_LEVELS]; /* For data, from the first level. */
    uint64_t line_bytes;
};

/* `cpus` are the online ones. */
struct caches caches_read(const GArray *cpus);

/* On a hybrid machine, moves the calling thread to the largest core. False if it may not go. */
bool caches_move_to_core(const struct caches *caches);

/* Writes the meta keys of the caches, the TLB and the pages. */
void caches_describe(const struct caches *caches, struct writer *writer);
