#include "record/sources/rings/descriptors.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/records/decode.h"
#include "util/error.h"
#include "util/numbers.h"

/* What stays the same while a target's descriptors are opened. */
struct opening {
    enum open_occasion occasion;
    struct descriptors *descriptors;
    const struct target *target;
    const struct ring_set *rings;
    bool *has_cpu_wide; /* By ring: the events that all threads share are open. */
};

static bool follows_no_task(const struct planned_event *event)
{
    return event->cpu_wide || event->system_wide;
}

/* The plan lists a PMU's CPUs as they were at the start. Of a later one, the kernel is the judge.
 */
static bool belongs_on(const struct opening *opening, const struct planned_event *event, pid_t tid,
                       uint32_t cpu)
{
    if (opening->occasion == OPEN_RETURNED_CPU && tid != -1 && !follows_no_task(event))
        return false;
    return event->role == ROLE_TRACKING || event->system_wide ||
           (numbers_contain(opening->target->cpus, cpu) &&
            (!event->cpus || opening->occasion != OPEN_AT_START ||
             numbers_contain(event->cpus, cpu)));
}

static bool waits_for_switch(const struct plan *plan, const struct planned_event *event)
{
    return plan->waits && event->role != ROLE_TRACKING && !event->system_wide;
}

/*
 * A CPU's clock keeps real time. At a round period it would always or never meet a program that
 * wakes at one. At a neighbour's period it would always or never meet the threads that wait for
 * that neighbour's tick. So it is 0.3 to 1.3% slow, by an amount that differs from CPU to CPU.
 */
static uint64_t drift_of(uint64_t period, uint32_t cpu)
{
    return (uint64_t)((double)period * (300 + cpu * 617 % 1000) / 100000);
}

static int open_event(const struct opening *opening, const struct planned_event *event, pid_t tid,
                      uint32_t cpu, int leader)
{
    const struct target *target = opening->target;
    struct perf_event_attr attr = event->attr;
    bool waits =
        waits_for_switch(opening->descriptors->plan, event) || opening->occasion != OPEN_AT_START;
    tid = follows_no_task(event) ? -1 : tid;
    /* No exec can enable an event that follows no task, so it starts at once. */
    bool starts_later =
        is_successor(event) || (event->spec.samples_others && target->kind != TARGET_COMMAND);
    attr.disabled = !event->in_group && (waits || starts_later || !follows_no_task(event));
    attr.sample_period += event->drifts ? drift_of(attr.sample_period, cpu) : 0;
    attr.inherit = tid != -1;
    attr.enable_on_exec = target->kind == TARGET_COMMAND && attr.disabled && !waits &&
                          !is_successor(event) && !event->is_spare;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (opening->rings->counts_losses ? READ_FORMAT_LOST : 0);

    /* A process may map its files before it enters the cgroup, so all processes are tracked. */
    bool in_cgroup =
        target->kind == TARGET_CGROUP && event->role != ROLE_TRACKING && !event->system_wide;
    return kernel_perf_open(&attr, in_cgroup ? target->cgroup_fd : tid, (int)cpu,
                            event->in_group ? leader : -1, in_cgroup ? PERF_FLAG_PID_CGROUP : 0);
}

static bool explain(const struct opening *opening, const struct planned_event *event, pid_t tid,
                    int cause, GError **error)
{
    const struct target *target = opening->target;
    if (cause == EMFILE || cause == ENFILE)
        return set_error(
            error,
            "too many open files: sampling needs up to %u; raise ulimit -n, or sample "
            "fewer CPUs with -C",
            (MAX(target->threads->len, 1) * opening->descriptors->plan->events->len + 1) *
                opening->rings->count);
    if ((cause == EACCES || cause == EPERM) && target->kind == TARGET_PROCESSES)
        return set_error_code(error, cause,
                              "not permitted to sample process %d; run memrec as root, or as its "
                              "owner if it is not setuid",
                              tid);
    plan_explain_refusal(cause, &event->attr, event->cpu_wide ? -1 : tid, error);
    return failed_after(g_prefix_error(error, "cannot open the event %s: ", event->spec.name));
}

/* A thread that has just exited is no failure, nor one that has become another user's since. */
static bool is_out_of_reach(const struct opening *opening, pid_t tid, int cause)
{
    return cause == ESRCH || (cause == EACCES && tid != -1 && opening->occasion != OPEN_AT_START);
}

static bool open_on_cpu(const struct opening *opening, pid_t tid, uint32_t ring_index,
                        GError **error)
{
    const struct ring *ring = &opening->rings->rings[ring_index];
    const GArray *events = opening->descriptors->plan->events;
    int leader = -1;

    for (guint planned = 0; planned < events->len; planned++) {
        const struct planned_event *event = &g_array_index(events, struct planned_event, planned);
        leader = event->in_group ? leader : -1;
        if (!belongs_on(opening, event, tid, ring->cpu) || (event->in_group && leader < 0) ||
            (follows_no_task(event) && opening->has_cpu_wide[ring_index]))
            continue;
        struct descriptor opened = {.fd = open_event(opening, event, tid, ring->cpu, leader),
                                    .planned = planned,
                                    .ring = ring_index};
        if (opened.fd < 0 && errno == ENOENT && event->cpus && opening->occasion != OPEN_AT_START)
            continue;
        if (opened.fd < 0)
            return is_out_of_reach(opening, tid, errno) ||
                   explain(opening, event, tid, errno, error);
        bool aimed =
            kernel_perf_ioctl(opened.fd, PERF_EVENT_IOC_ID, (unsigned long)&opened.id) == 0 &&
            kernel_perf_ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned long)ring->fd) == 0;
        int cause = errno;
        g_array_append_val(opening->descriptors->all, opened);
        if (!aimed)
            return cause == ENODEV || explain(opening, event, tid, cause, error);
        if (!event->in_group)
            leader = opened.fd;
    }
    opening->has_cpu_wide[ring_index] = true;
    return true;
}

void descriptors_init(struct descriptors *descriptors, const struct plan *plan)
{
    *descriptors = (struct descriptors){plan,
                                        g_array_new(false, false, sizeof(struct descriptor)),
                                        0,
                                        g_new0(bool, plan->events->len),
                                        g_new(GMutex, 1),
                                        NULL};
    g_mutex_init(descriptors->switching);
    for (guint at = 0; at < plan->events->len; at++)
        descriptors->is_paused[at] =
            waits_for_switch(plan, plan_event(plan, at)) || is_successor(plan_event(plan, at));
}

bool descriptors_open_for(enum open_occasion occasion, struct descriptors *descriptors,
                          const struct plan *plan, const struct target *target,
                          const struct ring_set *rings, GError **error)
{
    descriptors_init(descriptors, plan);
    g_autofree bool *has_cpu_wide = g_new0(bool, rings->count);
    struct opening opening = {occasion, descriptors, target, rings, has_cpu_wide};
    bool cpu_wide = target_scope(target).cpu_wide || plan->follows_cpus;
    g_autoptr(GArray) threads = cpu_wide || occasion == OPEN_AT_START
                                    ? g_array_ref(target->threads)
                                    : target_living_threads(target);

    for (guint thread = 0; thread < (cpu_wide ? 1 : threads->len); thread++) {
        pid_t tid = cpu_wide ? -1 : (pid_t)numbers_at(threads, thread);
        for (guint ring = 0; ring < rings->count; ring++)
            if (!open_on_cpu(&opening, tid, ring, error))
                return false;
    }
    return true;
}

/* Whole CPUs' events would open all the same, and the samples have no names. */
static bool may_follow_roots(const struct opening *opening, GError **error)
{
    struct planned_event tracking = *plan_event(opening->descriptors->plan, 0);
    tracking.cpu_wide = false;
    for (guint at = 0; at < opening->target->roots->len; at++) {
        pid_t pid = (pid_t)numbers_at(opening->target->roots, at);
        int fd = open_event(opening, &tracking, pid, opening->rings->rings[0].cpu, -1);
        if (fd >= 0)
            close(fd);
        else if (errno != ESRCH)
            return explain(opening, &tracking, pid, errno, error);
    }
    return true;
}

bool descriptors_open(struct descriptors *descriptors, const struct plan *plan,
                      const struct target *target, const struct ring_set *rings, GError **error)
{
    struct opening opening = {OPEN_AT_START, descriptors, target, rings, NULL};
    return descriptors_open_for(OPEN_AT_START, descriptors, plan, target, rings, error) &&
           (!plan->follows_cpus || may_follow_roots(&opening, error)) &&
           (descriptors->all->len ||
            set_error(error, "the process has already ended; give one that is still running"));
}

void descriptors_take(struct descriptors *descriptors, struct descriptors *more, uint32_t ring)
{
    for (guint at = 0; at < more->all->len; at++)
        g_array_index(more->all, struct descriptor, at).ring = ring;
    g_mutex_lock(descriptors->switching);
    g_array_append_vals(descriptors->all, more->all->data, more->all->len);
    g_mutex_unlock(descriptors->switching);
    g_array_set_size(more->all, 0);
}

void descriptors_catch_up(const struct descriptors *descriptors, guint first)
{
    for (guint at = first; at < descriptors->all->len; at++)
        if (!descriptor_event(descriptors, descriptor_at(descriptors, at))->in_group)
            descriptors_restart(descriptors, descriptor_at(descriptors, at), false);
}

void descriptors_close(struct descriptors *descriptors)
{
    for (guint at = 0; descriptors->all && at < descriptors->all->len; at++)
        if (descriptor_at(descriptors, at)->fd >= 0)
            close(descriptor_at(descriptors, at)->fd);
    g_clear_pointer(&descriptors->all, g_array_unref);
    g_clear_pointer(&descriptors->is_paused, g_free);
    if (descriptors->switching)
        g_mutex_clear(descriptors->switching);
    g_clear_pointer(&descriptors->switching, g_free);
}

void descriptors_switch(const struct descriptors *descriptors, const bool *on)
{
    g_mutex_lock(descriptors->switching);
    for (guint planned = 0; planned < descriptors->plan->events->len; planned++)
        descriptors->is_paused[planned] = !on[planned];
    if (descriptors->stand_in)
        descriptors->stand_in->is_on = *on;
    for (guint at = 0; at < descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        const struct planned_event *event = descriptor_event(descriptors, descriptor);
        if (descriptor->fd >= 0 && !event->in_group &&
            !(event->is_spare && on[descriptor->planned]))
            kernel_perf_ioctl(
                descriptor->fd,
                on[descriptor->planned] ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
    g_mutex_unlock(descriptors->switching);
}

void descriptors_restart(const struct descriptors *descriptors, const struct descriptor *descriptor,
                         bool stop_first)
{
    g_mutex_lock(descriptors->switching);
    if (!descriptors->is_paused[descriptor->planned]) {
        if (stop_first)
            kernel_perf_ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
        kernel_perf_ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    g_mutex_unlock(descriptors->switching);
}

void descriptors_disable(const struct descriptors *descriptors)
{
    g_autofree bool *none = g_new0(bool, descriptors->plan->events->len);
    descriptors_switch(descriptors, none);
}

void descriptors_retire(const struct descriptors *descriptors)
{
    g_mutex_lock(descriptors->switching);
    for (guint at = 0; at < descriptors->all->len; at++) {
        struct descriptor *descriptor = &g_array_index(descriptors->all, struct descriptor, at);
        if (descriptor_event(descriptors, descriptor)->handover != HANDOVER_GIVES)
            continue;
        descriptor->last = descriptor_read(descriptor);
        close(descriptor->fd);
        descriptor->fd = -1;
    }
    g_mutex_unlock(descriptors->switching);
}

bool descriptors_have_ended(struct descriptors *descriptors)
{
    if (descriptors->stand_in)
        return descriptors->stand_in->has_ended;
    for (; descriptors->first_live < descriptors->all->len; descriptors->first_live++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, descriptors->first_live);
        struct pollfd state = {.fd = descriptor->fd};
        if (!follows_no_task(descriptor_event(descriptors, descriptor)) && poll(&state, 1, 0) <= 0)
            return false;
    }
    return true;
}

struct descriptor_counts descriptor_read(const struct descriptor *descriptor)
{
    if (descriptor->fd < 0)
        return descriptor->last;
    uint64_t values[4] = {0}; /* The count, the two times, and the losses if asked for. */
    kernel_perf_read(descriptor->fd, values, sizeof(values));
    return (struct descriptor_counts){values[0], values[1], values[2], values[3]};
}
