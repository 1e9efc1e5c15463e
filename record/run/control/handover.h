/*
 * Watches a target whose threads have their own clocks, for the moment when the CPUs' clocks would
 * slow it less. See docs/reference/timer.md.
 */
#pragma once

#include "record/sources/rings/descriptors.h"

struct handover {
    bool is_made;
    bool is_complete;  /* The recorder has closed the threads' events. */
    int64_t looked_us; /* 0 until the first look. */
    int64_t began_us;
    struct descriptor_counts seen; /* Of the tracking event, by then. */
};

/* Call it often. True at most once, and only for a plan with events that take over. */
bool handover_is_due(struct handover *handover, enum sampling_phase phase,
                     const struct descriptors *descriptors, const struct target *target);
