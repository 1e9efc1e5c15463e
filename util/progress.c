#include "util/progress.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    QUIET_US = 500000,
    REDRAW_US = 100000,
};

static bool is_silenced;

void progress_silence(void)
{
    is_silenced = true;
}

void progress_begin(struct progress *progress, const char *activity)
{
    bool is_shown = !is_silenced && tcgetpgrp(STDERR_FILENO) == getpgrp();
    *progress = (struct progress){
        .activity = activity,
        .next_us = is_shown ? g_get_monotonic_time() + QUIET_US : INT64_MAX,
    };
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
    int64_t now = g_get_monotonic_time();
    if (now < progress->next_us)
        return;
    progress->next_us = now + REDRAW_US;
    progress->drawn = true;
    fprintf(stderr, "\r%s: %s: %" PRIu64 "%s\033[K", g_get_prgname(), progress->activity,
            total ? (uint64_t)(100.0 * (double)done / (double)total) : done, total ? "%" : "");
}

void progress_end(struct progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
