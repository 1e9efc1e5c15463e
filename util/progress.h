/* One line on standard error that shows long work, only on a terminal and after half a second. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *activity;
    int64_t next_us; /* When to draw next; INT64_MAX off a terminal. */
    bool drawn;
};

/* Hides all of this process's progress from now on. */
void progress_silence(void);

void progress_begin(struct progress *progress, const char *activity);

/* Shows a percentage, or `done` itself if `total` is 0. Costs a clock read. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total);

/* Erases the line. */
void progress_end(struct progress *progress);
