#include "record/sources/plan/plan.h"

#include <unistd.h>

bool plan_has_event(const struct plan *plan, const char *name)
{
    for (guint at = 0; at < plan->events->len; at++)
        if (!g_strcmp0(plan_event(plan, at)->spec.name, name))
            return true;
    return false;
}

bool plan_uses_aux(const struct plan *plan)
{
    for (guint at = 0; at < plan->events->len; at++)
        if (plan_event(plan, at)->uses_aux)
            return true;
    return false;
}

bool plan_ticks_for_others(const struct plan *plan)
{
    for (guint at = 0; at < plan->events->len; at++)
        if (plan_event(plan, at)->spec.samples_others)
            return true;
    return false;
}

bool plan_may_hand_over(const struct plan *plan)
{
    for (guint at = 0; at < plan->events->len; at++)
        if (plan_event(plan, at)->handover == HANDOVER_TAKES)
            return true;
    return false;
}

bool plan_has_side_ticks(const struct plan *plan)
{
    for (guint at = 0; at < plan->events->len; at++)
        if (plan_event(plan, at)->role == ROLE_SIDE_TICKS)
            return true;
    return false;
}

bool plan_give_up_faults(struct plan *plan)
{
    guint count = plan->events->len;
    while (plan->events->len && plan_event(plan, plan->events->len - 1)->role == ROLE_FAULTS)
        g_array_set_size(plan->events, plan->events->len - 1);
    return plan->events->len < count;
}

void plan_give_up_side_ticks(struct plan *plan, const GError *cause)
{
    plan_give_up_faults(plan);
    if (plan_has_side_ticks(plan))
        g_array_set_size(plan->events, plan->events->len - 1);
    g_ptr_array_add(plan->notes, g_strconcat("taking no clock ticks, so shares of CPU time will be "
                                             "unknown: ",
                                             cause->message, NULL));
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    for (guint at = 0; at < plan->held->len; at++)
        close(g_array_index(plan->held, int, at));
    g_array_unref(plan->held);
    g_array_unref(plan->events);
    g_ptr_array_unref(plan->notes);
    g_free(plan);
}

const char *plan_only_mode(const struct plan *plan)
{
    bool user = false, kernel = false;
    for (guint at = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        unsigned kept = event->spec.keep_modes ?: ~0U;
        if (event->role != ROLE_SAMPLES || event->attr.type == PERF_TYPE_TRACEPOINT)
            continue;
        user |= !event->attr.exclude_user && kept >> MODE_USER & 1;
        kernel |= !event->attr.exclude_kernel && kept >> MODE_KERNEL & 1;
    }
    return user == kernel ? NULL : user ? "user" : "kernel";
}
