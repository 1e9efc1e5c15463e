#include "record/run/recorder/sampler.h"

#include <sys/resource.h>
#include <unistd.h>

#include "record/sources/ptrace/ptracer.h"
#include "record/sources/rings/aux_area.h"
#include "record/sources/selection/selection.h"
#include "util/files.h"

enum {
    ATTACH_ATTEMPTS = 4
};

static bool plan_for_target(struct sampler *sampler, const struct recorder_settings *settings,
                            GError **error)
{
    struct sampling_scope scope = target_scope(&sampler->target);
    sampler->plan = plan_create(&settings->sampling, &scope, error);
    return sampler->plan != NULL;
}

/* The kernel takes a process's events away when it changes identity, but not those of its CPU. */
static bool plan_for_setuid(struct sampler *sampler, const struct recorder_settings *settings,
                            pid_t command, GError **error)
{
    if (!target_init(&sampler->target, &(struct target_request){.all_cpus = true}, command, error))
        return false;
    if (plan_for_target(sampler, settings, NULL)) {
        sampler->only_family = (uint32_t)command;
        return true;
    }
    target_follow_command(&sampler->target, command);
    if (!plan_for_target(sampler, settings, error))
        return false;
    sampler->loses_command = sampler->plan->source != SOURCE_PTRACE || geteuid();
    if (sampler->plan->source == SOURCE_PTRACE)
        return true; /* It says so itself if it lets the program go. */
    g_ptr_array_add(sampler->plan->notes, g_strdup("the kernel stops sampling a setuid or setgid "
                                                   "program as it starts; run memrec as root"));
    return true;
}

bool sampler_plan(struct sampler *sampler, const struct recorder_settings *settings, pid_t command,
                  GError **error)
{
    *sampler = (struct sampler){0};
    if (command && !target_request_is_given(&settings->target) && settings->command &&
        child_changes_identity(*settings->command))
        return plan_for_setuid(sampler, settings, command, error);
    if (!target_init(&sampler->target, &settings->target, command, error))
        return false;
    bool can_narrow = sampler->target.kind == TARGET_CPUS && command && !settings->target.all_cpus;
    if (plan_for_target(sampler, settings, can_narrow ? NULL : error))
        return true;
    if (!can_narrow)
        return false;

    target_follow_command(&sampler->target, command);
    if (!plan_for_target(sampler, settings, error))
        return false;
    g_ptr_array_add(sampler->plan->notes, g_strdup("sampling only the command on those CPUs: "
                                                   "other processes need root"));
    return true;
}

/* Events that follow no task run from the start, and their records would have unknown ids. */
static void close_descriptors(struct sampler *sampler)
{
    descriptors_close(&sampler->descriptors);
    ring_set_discard(&sampler->rings);
}

/* Page faults must not take the descriptors that reading the target's binaries will need. */
static bool has_descriptors_to_spare(const struct sampler *sampler)
{
    struct rlimit limit;
    uint64_t on_each_cpu = 0;
    for (guint at = 0; at < sampler->plan->events->len; at++)
        on_each_cpu +=
            plan_event(sampler->plan, at)->cpu_wide ? 1 : MAX(sampler->target.threads->len, 1);
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           on_each_cpu * sampler->target.online_cpus->len < limit.rlim_cur / 2;
}

/* Side events on only some threads would give false shares, so they open everywhere or nowhere. */
static bool open_descriptors(struct sampler *sampler, GError **error)
{
    if (!has_descriptors_to_spare(sampler))
        plan_give_up_faults(sampler->plan);
    for (;;) {
        g_autoptr(GError) cause = NULL;
        if (descriptors_open(&sampler->descriptors, sampler->plan, &sampler->target,
                             &sampler->rings, &cause))
            return true;
        close_descriptors(sampler);
        if (plan_give_up_faults(sampler->plan))
            continue;
        if (!plan_has_side_ticks(sampler->plan)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        plan_give_up_side_ticks(sampler->plan, cause);
    }
}

/*
 * A thread that starts while its siblings are being attached may have inherited all, some or none
 * of the events. Opening its own could count it twice, so the whole attachment starts again.
 */
bool sampler_open(struct sampler *sampler, GError **error)
{
    const struct planned_event *tracking =
        (const struct planned_event *)sampler->plan->events->data;
    size_t ring_bytes = plan_uses_aux(sampler->plan) ? RING_BYTES_BESIDE_AUX : RING_BYTES;
    allow_all_descriptors();
    if (!ring_set_init(&sampler->rings, sampler->target.online_cpus, &tracking->attr, ring_bytes,
                       error))
        return false;

    for (int attempt = 1;; attempt++) {
        if (!open_descriptors(sampler, error))
            return false;
        if (attempt == ATTACH_ATTEMPTS || !target_refresh(&sampler->target))
            return aux_areas_map(&sampler->rings, &sampler->descriptors, error);
        close_descriptors(sampler);
    }
}

bool sampler_trace(struct sampler *sampler, const struct child *child, bool quiet, GError **error)
{
    allow_all_descriptors();
    sampler->ptracer = ptracer_start(sampler->plan, &sampler->target, child, quiet, &sampler->rings,
                                     &sampler->descriptors, error);
    return sampler->ptracer != NULL;
}

void sampler_deinit(struct sampler *sampler)
{
    g_clear_pointer(&sampler->ptracer, ptracer_destroy);
    descriptors_close(&sampler->descriptors);
    ring_set_deinit(&sampler->rings);
    g_clear_pointer(&sampler->plan, plan_destroy);
    target_deinit(&sampler->target);
}
