#include "record/run/control/control.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "record/base/kernel/sample_clock.h"
#include "record/run/control/commands.h"
#include "util/error.h"
#include "util/text.h"

enum {
    /* A thread that is being created can miss a switch, so each is made again after this time. */
    REPEAT_AFTER_US = 10000,
};

#define NEVER INT64_MAX

static const int64_t PHASE_ENDS_US[PHASES] = {[PHASE_EARLY] = 1000000, [PHASE_LATE] = 5000000};

enum handover_stage {
    HANDOVER_TO_COME,
    HANDOVER_UNDER_WAY, /* Both tracking events run, so that no record falls between them. */
    HANDOVER_OVER,
};

struct control {
    const struct control_request *request;
    const struct descriptors *descriptors;
    struct commands commands;
    GThread *thread;
    int wake_fd; /* For the next two. */
    atomic_bool should_quit;
    atomic_bool should_hand_over;
    _Atomic enum sampling_phase phase;
    atomic_bool has_handed_over;
    _Atomic enum control_verdict verdict;
    _Atomic int64_t end_us; /* NEVER until sampling is over. */

    /* The thread's, while it runs. */
    bool *wanted; /* By planned event, whatever the phase. */
    bool is_sampling;
    enum handover_stage stage;
    guint next_switch;
    int64_t start_us;
    int64_t now_us;
    int64_t sampled_us; /* Up to now_us. */
    int64_t repeat_us;
};

struct control *control_create(const struct control_request *request, GError **error)
{
    struct control *control = g_new0(struct control, 1);
    *control = (struct control){request, .wake_fd = eventfd(0, EFD_CLOEXEC), .end_us = NEVER,
                                .repeat_us = NEVER};
    if (!commands_open(&control->commands, request->channel, error) ||
        (control->wake_fd < 0 &&
         !set_error(error, "cannot start recording: %s; raise ulimit -n", g_strerror(errno))))
        g_clear_pointer(&control, control_destroy);
    return control;
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    control_stop(control);
    commands_close(&control->commands);
    close(control->wake_fd);
    g_free(control->wanted);
    g_free(control);
}

/* These run whenever any other event is wanted. */
static bool accompanies(const struct planned_event *event)
{
    return event->role == ROLE_STOPWATCH || is_side_event(&event->spec);
}

static bool is_switched(const struct planned_event *event)
{
    return event->role != ROLE_TRACKING && !accompanies(event) && !event->system_wide;
}

/* A NULL `name` stands for all. A member of a group stands for the group. Returns if any matched.
 */
static bool want(struct control *control, const char *name, bool on)
{
    const struct plan *plan = control->descriptors->plan;
    bool matched = false;

    for (guint at = 0, leader = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        leader = event->in_group ? leader : at;
        if (is_switched(event) && (!name || !g_ascii_strcasecmp(name, event->spec.name))) {
            control->wanted[leader] = on;
            matched = true;
        }
    }
    control->is_sampling = memchr(control->wanted, true, plan->events->len) != NULL;
    return matched;
}

static bool has_its_turn(const struct control *control, const struct planned_event *event)
{
    if (control->stage == HANDOVER_UNDER_WAY && event->role == ROLE_TRACKING)
        return true;
    return !(event->idle_phases >> control->phase & 1) &&
           event->handover != (control->stage == HANDOVER_OVER ? HANDOVER_GIVES : HANDOVER_TAKES);
}

static void apply(struct control *control)
{
    const struct plan *plan = control->descriptors->plan;
    g_autofree bool *on = g_new0(bool, plan->events->len);

    for (guint at = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        on[at] = has_its_turn(control, event) &&
                 (accompanies(event) ? control->is_sampling
                                     : !is_switched(event) || control->wanted[at]);
    }
    descriptors_switch(control->descriptors, on);
}

static void apply_and_repeat(struct control *control)
{
    apply(control);
    control->repeat_us = control->now_us + REPEAT_AFTER_US;
}

static void adopt_descriptors(struct control *control, const struct descriptors *descriptors)
{
    if (control->wanted)
        return;
    control->descriptors = descriptors;
    control->wanted = g_new0(bool, descriptors->plan->events->len);
    want(control, NULL, !control_request_waits(control->request));
    control->start_us = control->now_us = g_get_monotonic_time();
}

void control_enable(struct control *control, const struct descriptors *descriptors)
{
    adopt_descriptors(control, descriptors);
    apply(control);
}

static void advance_clock(struct control *control)
{
    int64_t now_us = g_get_monotonic_time();
    control->sampled_us += control->is_sampling ? now_us - control->now_us : 0;
    control->now_us = now_us;
}

static void end_sampling(struct control *control, enum control_verdict verdict)
{
    control->end_us = control->now_us;
    want(control, NULL, false);
    apply(control);
    control->verdict = verdict;
}

static void list_events(const struct plan *plan)
{
    for (guint at = 0; at < plan->events->len; at++)
        if (plan_event(plan, at)->role == ROLE_SAMPLES && !is_successor(plan_event(plan, at)))
            text_say("%s", plan_event(plan, at)->spec.name);
}

static void obey(struct control *control, char *command)
{
    static const char *const verbs[] = {"enable", "disable",  "stop", "evlist",
                                        "ping",   "snapshot", NULL};
    enum {
        ENABLE,
        DISABLE,
        STOP,
        EVLIST
    };
    g_auto(GStrv) words = g_strsplit_set(command, " \t", 2);
    const char *name = words[1] ? g_strstrip(words[1]) : NULL;
    g_autoptr(GError) problem = NULL;

    int verb = option_choose(words[0], verbs, &problem);
    if (verb < 0)
        text_say("--control: %s", problem->message);
    else if (verb == STOP)
        end_sampling(control, CONTROL_TOLD_TO_STOP);
    else if (verb == EVLIST)
        list_events(control->descriptors->plan);
    else if (verb <= DISABLE && !want(control, name, verb == ENABLE))
        text_say("--control: no event is named %s; evlist lists them", name);
    else if (verb <= DISABLE)
        apply_and_repeat(control);
    /* Even a mistake is answered, or its sender would wait for ever. */
    commands_acknowledge(&control->commands);
}

static int64_t next_switch_us(const struct control *control)
{
    const GArray *switches = control->request->switches;
    if (!switches || control->next_switch == switches->len)
        return NEVER;
    return control->start_us + g_array_index(switches, int64_t, control->next_switch);
}

/* When sampling will have been on for `total_us`; NEVER for a total of 0. */
static int64_t when_sampled_for(const struct control *control, int64_t total_us)
{
    return control->is_sampling && total_us ? control->now_us + total_us - control->sampled_us
                                            : NEVER;
}

/* Makes the switches that are due, and returns the time of the next. */
static int64_t keep_schedule(struct control *control)
{
    for (;;) {
        int64_t switch_us = next_switch_us(control);
        int64_t phase_us = when_sampled_for(control, PHASE_ENDS_US[control->phase]);
        int64_t end_us = when_sampled_for(control, control->request->duration_us);
        int64_t next_us = MIN(MIN(switch_us, phase_us), MIN(end_us, control->repeat_us));

        if (next_us > control->now_us || control->verdict)
            return next_us;
        if (next_us == end_us) {
            end_sampling(control, CONTROL_TIME_IS_UP);
        } else if (next_us == switch_us) {
            want(control, NULL, control->next_switch++ % 2 == 0);
            apply_and_repeat(control);
            if (!control->is_sampling && next_switch_us(control) == NEVER &&
                !control->request->channel)
                end_sampling(control, CONTROL_TIME_IS_UP);
        } else if (next_us == phase_us) {
            control->phase++;
            apply_and_repeat(control);
        } else {
            apply(control);
            control->repeat_us = NEVER;
        }
    }
}

static void *run(void *pointer)
{
    struct control *control = pointer;
    while (!control->should_quit) {
        int64_t wait_us = MIN(keep_schedule(control) - control->now_us, INT32_MAX);
        if (control->verdict)
            break;
        struct pollfd watched[] = {{control->wake_fd, POLLIN, 0},
                                   {control->commands.in, POLLIN, 0}};
        struct timespec wait = {wait_us / G_USEC_PER_SEC, wait_us % G_USEC_PER_SEC * 1000};
        ppoll(watched, G_N_ELEMENTS(watched), &wait, NULL);
        advance_clock(control);
        char *command = watched[1].revents ? commands_read(&control->commands) : NULL;
        if (command)
            obey(control, command);
        if (watched[0].revents)
            eventfd_read(control->wake_fd, &(eventfd_t){0});
        if (control->should_hand_over && !control->has_handed_over) {
            control->stage = HANDOVER_UNDER_WAY;
            apply(control);
            control->stage = HANDOVER_OVER;
            apply_and_repeat(control);
            control->has_handed_over = true;
        }
    }
    return NULL;
}

void control_start(struct control *control, const struct descriptors *descriptors)
{
    adopt_descriptors(control, descriptors);
    control->thread = g_thread_new("memrec-control", run, control);
}

enum sampling_phase control_phase(const struct control *control)
{
    return control->phase;
}

void control_hand_over(struct control *control)
{
    control->should_hand_over = true;
    eventfd_write(control->wake_fd, 1);
}

bool control_has_handed_over(const struct control *control)
{
    return control->has_handed_over;
}

enum control_verdict control_verdict(const struct control *control)
{
    return control->verdict;
}

bool control_was_over_at(const struct control *control, uint64_t time_ns)
{
    int64_t end_us = control->end_us;
    return end_us != NEVER &&
           g_get_monotonic_time() - (int64_t)(sample_clock_ns() - time_ns) / 1000 >= end_us;
}

uint64_t control_stop(struct control *control)
{
    if (control->thread) {
        control->should_quit = true;
        eventfd_write(control->wake_fd, 1);
        g_thread_join(g_steal_pointer(&control->thread));
        control->end_us = MIN(control->end_us, control->now_us);
    }
    return (uint64_t)control->sampled_us * 1000;
}
