/*
 * When sampling is on: --delay, --duration, perf's --control commands, and the timer's
 * phases. A thread of its own switches the events, so a busy recorder delays nothing.
 */
#pragma once

#include "record/sources/rings/descriptors.h"

struct control_request {
    /* int64_t: microseconds from the start at which sampling goes on, off, on...; NULL if not
     * given. */
    GArray *switches;
    int64_t duration_us; /* Of sampling; 0 for no limit. */
    const char *channel; /* --control's value. */
};

extern const struct option_spec control_options[];

void control_request_deinit(struct control_request *request);

/* Whether sampling is off at first. */
bool control_request_waits(const struct control_request *request);

/* Whether sampling may be off at some time of the recording. */
static inline bool control_request_pauses(const struct control_request *request)
{
    return request->switches || request->channel;
}

/* Opens --control's descriptors. */
struct control *control_create(const struct control_request *request, GError **error);
void control_destroy(struct control *control);

/* For a target that no exec will start: switches on the events that run from the beginning. */
void control_enable(struct control *control, const struct descriptors *descriptors);

/* Starts the clock and the thread. */
void control_start(struct control *control, const struct descriptors *descriptors);

enum sampling_phase control_phase(const struct control *control);

/* Switches from the plan's events that give to those that take. Only after PHASE_EARLY. */
void control_hand_over(struct control *control);
bool control_has_handed_over(const struct control *control);

enum control_verdict {
    CONTROL_GO_ON,
    CONTROL_TIME_IS_UP,
    CONTROL_TOLD_TO_STOP,
};

enum control_verdict control_verdict(const struct control *control);

/* Whether sampling had ended for good by that time of CLOCK_MONOTONIC. */
bool control_was_over_at(const struct control *control, uint64_t time_ns);

/* Ends the thread, if it runs, and returns for how many nanoseconds sampling was on. */
uint64_t control_stop(struct control *control);
