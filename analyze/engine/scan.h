/* Reads samples: only the inputs that are asked for, and on several threads. */
#pragma once

#include "analyze/engine/field.h"

struct scan {
    unsigned inputs;
    const char *condition; /* The user's SQL, on the `samples` view; may be NULL. */
    /* These run on the worker's own thread. A worker meets its samples in the order of their ids.
     */
    void (*visit)(void *worker, const struct sample *sample);
    void (*finish)(void *worker); /* May be NULL. */
    const bool *stop;             /* May be NULL. A lone worker sets it to end the scan soon. */
    void *workers;                /* An array. A small recording leaves some without samples. */
    size_t worker_size;
    unsigned worker_count; /* From 1 to the number of the reader's connections. */
};

bool scan_samples(struct recording *recording, const struct scan *scan, GError **error);
