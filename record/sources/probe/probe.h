/* The latency probe, which measures a weight for the timer's loads. See docs/internals/probe.md. */
#pragma once

#include "record/sources/plan/companion.h"
#include "record/sources/timer/timer.h"

struct probe_settings {
    bool disabled;
    bool times_loads; /* Otherwise it only reads the kernel's code for the timer. */
    bool user_only;
    bool ticks_for_others; /* See struct event_spec. */
    bool quiet;
};

/*
 * For a plan whose source is the timer. Where the probe cannot run, the companion only says why.
 * `*timer` need not exist until the companion is told that sampling has started.
 */
struct companion *probe_create(const struct probe_settings *settings, struct timer *const *timer);

/* Whether the probe can run here. */
bool probe_check(GError **error);
