#include "record/sources/selection/selection.h"

#include <errno.h>
#include <string.h>

#include "record/sources/hardware/hardware.h"
#include "record/sources/ptrace/plan_ptrace.h"
#include "record/sources/selection/plan_faults.h"
#include "record/sources/selection/plan_named.h"
#include "record/sources/timer/plan_timer.h"
#include "util/error.h"

#define NO_HARDWARE "cannot sample with hardware (--source timer needs none): "

/* It gains nothing if some other event follows the threads, and needs ticks in all code. */
static bool can_follow_cpus(const struct plan *plan)
{
    for (guint at = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        if (!event->spec.samples_others && !event->handover && !event->system_wide)
            return false;
    }
    return !plan_only_mode(plan);
}

static bool prepend_tracking(struct planner *planner, GError **error)
{
    struct planned_event event = planner_new_dummy(planner);
    struct perf_event_attr *attr = &event.attr;
    struct plan *plan = planner->plan;

    plan->follows_cpus = plan_ticks_for_others(plan) && can_follow_cpus(plan);
    plan->will_follow_cpus = plan_may_hand_over(plan) && can_follow_cpus(plan);
    event.cpu_wide = plan->follows_cpus;
    event.handover = plan->will_follow_cpus ? HANDOVER_GIVES : HANDOVER_NONE;
    event.role = ROLE_TRACKING;
    attr->mmap = attr->mmap2 = attr->mmap_data = true;
    attr->comm = attr->comm_exec = attr->task = true;
    attr->cgroup = !!(planner->optional_fields & PERF_SAMPLE_CGROUP);
    /* Packets often lack a thread, which must then be found from their time. */
    attr->context_switch = plan_uses_aux(plan);
    if (event.handover) {
        struct planned_event successor = planner_successor(event);
        planner_add(planner, &successor);
    }
    /* The count tells when to hand over. Who may tick for CPUs may also count in the kernel. */
    if (plan_may_hand_over(plan)) {
        attr->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
        attr->exclude_kernel = false;
        event.spec.name = "thread switches";
    }
    if (planner->request->pauses && !event.cpu_wide) {
        struct planned_event stopwatch = planner_new_dummy(planner);
        stopwatch.role = ROLE_STOPWATCH;
        stopwatch.handover = event.handover;
        g_array_prepend_val(plan->events, stopwatch);
        plan->stopwatch = 1;
    }
    g_array_prepend_val(plan->events, event);
    return planner_confirm(planner, &event, error);
}

/* `source_failed` tells the source's own failures from those that any source would meet. */
static struct plan *plan_with(source_planner *source, const struct sampling_request *request,
                              const struct sampling_scope *scope, bool *source_failed,
                              GError **error)
{
    struct planner planner;
    struct plan *plan = NULL;

    if (planner_init(&planner, request, scope, error)) {
        *source_failed = source && !source(&planner, error);
        if (!planner.may_sample_kernel && !request->user_only)
            planner_note(&planner, "sampling user code only: the kernel's needs root, or "
                                   "sysctl kernel.perf_event_paranoid=1");
        if (!*source_failed && plan_named_events(&planner, error) &&
            prepend_tracking(&planner, error)) {
            if (source_abilities[planner.plan->source].is_hardware)
                plan_side_ticks(&planner);
            plan_faults(&planner);
            plan = g_steal_pointer(&planner.plan);
        }
    }
    planner_deinit(&planner);
    return plan;
}

static struct plan *plan_with_perf(const struct sampling_request *request,
                                   const struct sampling_scope *scope, GError **error)
{
    bool source_failed = false;
    if (request->only_named)
        return plan_with(NULL, request, scope, &source_failed, error);
    if (request->source == CHOOSE_TIMER)
        return plan_with(plan_timer, request, scope, &source_failed, error);

    g_autoptr(GError) reason = NULL;
    struct plan *plan = plan_with(plan_hardware, request, scope, &source_failed, &reason);
    if (plan)
        return plan;
    if (!source_failed || reason->code == PLAN_BAD_REQUEST) {
        g_propagate_error(error, g_steal_pointer(&reason));
        return NULL;
    }
    if (request->source == CHOOSE_HARDWARE) {
        g_propagate_prefixed_error(error, g_steal_pointer(&reason), NO_HARDWARE);
        return NULL;
    }
    plan = plan_with(plan_timer, request, scope, &source_failed, error);
    if (plan)
        g_ptr_array_insert(plan->notes, 0,
                           g_strconcat("using the timer source: ", reason->message, NULL));
    return plan;
}

static struct plan *plan_with_ptrace(const struct sampling_request *request,
                                     const struct sampling_scope *scope, GError **error)
{
    struct planner planner;
    struct plan *plan = NULL;
    if (planner_init_without_perf(&planner, request, scope, error) && plan_ptrace(&planner, error))
        plan = g_steal_pointer(&planner.plan);
    planner_deinit(&planner);
    return plan;
}

/* Where it refuses only an option, the user is better served by hearing how to get that. */
static bool kernel_refuses_all_events(const struct sampling_scope *scope)
{
    struct planner planner;
    g_autoptr(GError) refusal = NULL;
    planner_init(&planner, &(struct sampling_request){0}, scope, &refusal);
    planner_deinit(&planner);
    return refusal &&
           (refusal->code == EACCES || refusal->code == EPERM || refusal->code == ENOSYS);
}

struct plan *plan_create(const struct sampling_request *request, const struct sampling_scope *scope,
                         GError **error)
{
    if (request->source == CHOOSE_PTRACE)
        return plan_with_ptrace(request, scope, error);
    g_autoptr(GError) reason = NULL;
    struct plan *plan = plan_with_perf(request, scope, &reason);
    if (plan)
        return plan;
    if (request->source == CHOOSE_AUTO && kernel_refuses_all_events(scope))
        plan = plan_with_ptrace(request, scope, NULL);
    if (plan && !ptrace_is_transparent()) {
        plan_destroy(plan);
        set_error_code(error, reason->code,
                       "%s. Or give --source ptrace, which needs no permission, but on this "
                       "architecture can make the program's system calls fail with EINTR",
                       reason->message);
        return NULL;
    }
    if (plan)
        g_ptr_array_insert(plan->notes, 0,
                           g_strconcat("using the ptrace source: ", reason->message, NULL));
    else
        g_propagate_error(error, g_steal_pointer(&reason));
    return plan;
}

const char *plan_failure_cause(const GError *error)
{
    return error->message +
           (g_str_has_prefix(error->message, NO_HARDWARE) ? strlen(NO_HARDWARE) : 0);
}
