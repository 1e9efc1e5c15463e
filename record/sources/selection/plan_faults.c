#include "record/sources/selection/plan_faults.h"

/*
 * The kernel counts a page fault as it starts, and a minor fault as it ends. With equal periods,
 * both events sample the same faults, until one is major, fails, or ends on another CPU. The third
 * event still meets one start in 59 then, since the periods are different primes. Even an event
 * that only counts slows every fault, so the third is off until it is needed.
 */
static const struct {
    const char *name;
    uint64_t config;
    uint64_t period;
    enum fault_edge edge;
    bool is_spare;
} fault_events[] = {
    {"fault starts", PERF_COUNT_SW_PAGE_FAULTS, 61, FAULT_STARTS, false},
    {"fault ends", PERF_COUNT_SW_PAGE_FAULTS_MIN, 61, FAULT_ENDS, false},
    {"fault ends", PERF_COUNT_SW_PAGE_FAULTS_MIN, 59, FAULT_ENDS, true},
};

static bool has_kernel_ticks(const struct plan *plan)
{
    for (guint at = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        if (source_abilities[event->spec.traits.source].ticks && !event->attr.exclude_kernel)
            return true;
    }
    return false;
}

void plan_faults(struct planner *planner)
{
    if (planner->request->kernel_only)
        return;
    struct planned_event event = planner_new_event(planner, PERF_TYPE_SOFTWARE);
    event.role = ROLE_FAULTS;
    event.cpu_wide = event.spec.samples_others = planner->plan->follows_cpus;
    event.handover = planner->plan->will_follow_cpus ? HANDOVER_GIVES : HANDOVER_NONE;
    event.attr.exclude_kernel = event.attr.exclude_hv = true;
    /* With PERF_SAMPLE_PERIOD, a software event would sample every occurrence. */
    event.attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;
    /* Ticks in the kernel measure the faults' time, and then the ends are not worth their cost. */
    size_t count = has_kernel_ticks(planner->plan) ? 1 : G_N_ELEMENTS(fault_events);
    for (size_t at = 0; at < count; at++) {
        event.attr.config = fault_events[at].config;
        event.attr.sample_period = fault_events[at].period;
        event.spec.name = fault_events[at].name;
        event.spec.fault_edge = fault_events[at].edge;
        event.is_spare = fault_events[at].is_spare;
        if (!at && planner_try(planner, &event))
            return;
        planner_add(planner, &event);
        if (event.handover) {
            struct planned_event successor = planner_successor(event);
            planner_add(planner, &successor);
        }
    }
}
