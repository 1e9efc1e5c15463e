/*
 * What the sources share while they make a plan. What a kernel can do is learnt by opening events
 * on trial, one feature at a time, so that an unrelated refusal never costs a feature.
 */
#pragma once

#include "record/sources/plan/plan.h"

enum {
    DEFAULT_FREQUENCY = 4000,
    /* The kernel lengthens a shorter period without saying so, which would falsify the costs. */
    SHORTEST_CLOCK_PERIOD_NS = 10000,
    /* The code of an error that the user must mend: no other source is tried in its place. */
    PLAN_BAD_REQUEST = -1,
};

struct planner {
    const struct sampling_request *request;
    const struct sampling_scope *scope;
    const struct arch *arch;
    struct plan *plan;
    bool may_sample_kernel;
    bool has_clock_choice;
    uint64_t weight_field; /* PERF_SAMPLE_WEIGHT_STRUCT, or before Linux 5.12 PERF_SAMPLE_WEIGHT. */
    uint64_t
        optional_fields; /* Those of sample_type that were asked for and that the kernel has. */
};

/* Adds a source's events to planner->plan, and sets its `source`. */
typedef bool source_planner(struct planner *planner, GError **error);

/* Fails if the kernel does not let this user sample what was asked for. */
bool planner_init(struct planner *planner, const struct sampling_request *request,
                  const struct sampling_scope *scope, GError **error);
/* For a source that opens no events. */
bool planner_init_without_perf(struct planner *planner, const struct sampling_request *request,
                               const struct sampling_scope *scope, GError **error);
void planner_deinit(struct planner *planner);

void planner_note(struct planner *planner, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* An event with the plan's clock, sample identity and processor modes, and nothing else. */
struct planned_event planner_new_event(const struct planner *planner, uint32_t type);

/* A software event that never fires. */
struct planned_event planner_new_dummy(const struct planner *planner);

/* Opens the event, behind its leader if it has one, and closes it. Returns 0 or an errno value. */
int planner_try(const struct planner *planner, const struct planned_event *event);

/*
 * planner_try for an event in no group, which then stays open as long as the plan does. Closing a
 * tracepoint's last descriptor takes tens of milliseconds.
 */
int planner_try_and_hold(struct planner *planner, const struct planned_event *event);

/* planner_try, with the failure explained. */
bool planner_confirm(const struct planner *planner, const struct planned_event *event,
                     GError **error);

/* Adds the event to the plan, with a reference of its own to event->cpus. */
void planner_add(struct planner *planner, const struct planned_event *event);

/* Samples a second for each of `events` that run on a CPU together: -F, or `usual`, within limits.
 */
uint64_t planner_frequency(struct planner *planner, uint64_t usual, unsigned events);

/* Notes which of the sample_type `fields` were asked for although this source cannot give them. */
void planner_note_missing(struct planner *planner, uint64_t fields, const char *who_lacks_them);

/* `event` as it is when it has taken over from the threads' events. */
struct planned_event planner_successor(struct planned_event event);
