/* A running probe: joins its kernel side to the recorder and its results to the samples. */
#pragma once

#include "record/sources/probe/probe.h"

#define NO_WEIGHTS "no latency weights: "

/* As probe_create, but fails where the probe cannot run. */
struct companion *weights_create(const struct probe_settings *settings, struct timer *const *timer,
                                 GError **error);
