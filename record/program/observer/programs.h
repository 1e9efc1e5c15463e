/* Reads the channels of profiled programs, and gives samples their objects and regions. */
#pragma once

#include "record/sources/plan/companion.h"

struct program_settings {
    bool wants_heap;
    const char *heap_command; /* The one that runs with the library preloaded; NULL if none does. */
    bool samples_others;      /* Processes that memrec did not start are sampled. */
    bool shares_clock;        /* Samples are stamped with CLOCK_MONOTONIC. */
    bool quiet;
    /* Whether sampling had ended for good by the time of a sample. */
    bool (*was_over_at)(const void *context, uint64_t time_ns);
    const void *context;
};

/* Call it before the command starts. It prints any obstacle; NULL if no program can connect. */
struct companion *programs_create(const struct program_settings *settings);
