#include "record/sources/selection/plan_named.h"

#include <errno.h>
#include <string.h>

#include "record/sources/events/generic.h"
#include "record/sources/hardware/hardware.h"
#include "record/sources/selection/attributes.h"
#include "record/sources/selection/plan_trace.h"
#include "util/error.h"
#include "util/numbers.h"

enum {
    INTEL_EVENT_AND_UMASK = 0xffff,
    INTEL_LOAD_LATENCY = 0x1cd,
    INTEL_LOAD_AUXILIARY = 0x8203,
};

/* A typed event on one of the PMUs that have it. */
struct member {
    const struct typed_event *typed;
    struct resolved_event resolved;
    bool is_one_of_several;
};

static bool is_intel_event(const struct resolved_event *event, uint64_t code)
{
    return event->pmu && event->attr.type == event->pmu->type &&
           (event->attr.config & INTEL_EVENT_AND_UMASK) == code &&
           pmu_has_event(event->pmu, "mem-loads-aux");
}

static const char *name_of(const struct member *member, const struct pmu *pmu)
{
    const struct typed_event *typed = member->typed;
    const char *spelling = member->resolved.spelling;
    g_autofree char *name = g_strdup(typed->label ?: typed->text);

    /* Queries should not depend on the letter case in which the name was typed. */
    if (!typed->label && spelling && !g_ascii_strcasecmp(typed->name, spelling))
        memcpy(name, spelling, strlen(typed->name));
    g_autofree char *full =
        member->is_one_of_several ? g_strdup_printf("%s/%s/", pmu->name, name) : NULL;
    return g_intern_string(full ?: name);
}

static bool explain(const struct planner *planner, const struct planned_event *event, int code,
                    GError **error)
{
    if (event->attr.type == PERF_TYPE_BREAKPOINT && (code == EINVAL || code == ENOSPC))
        return set_error(error, "the processor cannot watch that; it takes a few aligned ranges of "
                                "1, 2, 4 or 8 bytes, and on x86 only w and rw");
    if (code == ENOENT)
        return set_error(error, "this processor does not count that event");
    if (code == EOPNOTSUPP)
        return set_error(error, event->attr.precise_ip
                                    ? "this PMU cannot sample it that precisely; try fewer p, or P"
                                    : "this PMU can count it, but not sample it");
    if (code == EINVAL)
        return set_error(error, "the kernel cannot sample it%s; check its terms and modifiers",
                         event->in_group ? " in that group" : "");
    return planner_confirm(planner, event, error);
}

static bool add_member(struct planner *planner, const struct member *member, bool in_group,
                       GError **error)
{
    const struct resolved_event *resolved = &member->resolved;
    const struct pmu plain = {.name = resolved->attr.type == PERF_TYPE_SOFTWARE ? "software"
                                                                                : "breakpoint"};
    const struct pmu *pmu = resolved->pmu ?: &plain;
    struct planned_event event = planner_new_event(planner, resolved->attr.type);

    event.attr.config = resolved->attr.config;
    event.attr.config1 = resolved->attr.config1;
    event.attr.config2 = resolved->attr.config2;
    event.attr.bp_type = resolved->attr.bp_type;
    event.spec =
        (struct event_spec){name_of(member, pmu), pmu->name, .multiplier = resolved->multiplier};
    event.role = is_intel_event(resolved, INTEL_LOAD_AUXILIARY) ? ROLE_GROUP_LEADER : ROLE_SAMPLES;
    event.in_group = in_group;
    event.cpus = pmu->cpus;
    if (event.role == ROLE_SAMPLES && plan_has_event(planner->plan, event.spec.name))
        return set_error(error, "an event of that name is recorded already; leave it out, or name "
                                "it with the term name=");
    /* There is one AUX area for each CPU. */
    if (g_str_has_prefix(pmu->name, "arm_spe") && plan_uses_aux(planner->plan) &&
        !member->is_one_of_several)
        return set_error(error, "Arm SPE takes one event at a time; leave out the other, or -t");
    if (!attributes_complete(planner, member->typed, resolved, &event, error))
        return false;
    int code = planner_try(planner, &event);
    if (code)
        return explain(planner, &event, code, error);

    enum sample_source source = planner->plan->source;
    bool added = hardware_add(planner, pmu, &event, 0, error);
    if (source != SOURCE_OTHER)
        planner->plan->source = source;
    return added;
}

static bool name_the_failure(const struct typed_event *typed, GError **error)
{
    return failed_after(g_prefix_error(error, "-e %s: ", typed->text));
}

/* Members of one PMU form a group. Software events join the first, since each is recorded once. */
static bool add_group_on(struct planner *planner, const GArray *members, const struct pmu *pmu,
                         bool with_software, GError **error)
{
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    bool needs_leader = false;
    for (guint at = 0; at < members->len; at++) {
        struct member *member = &g_array_index(members, struct member, at);
        if (member->resolved.pmu ? member->resolved.pmu == pmu : with_software)
            g_ptr_array_add(chosen, member);
        needs_leader |=
            member->resolved.pmu == pmu && is_intel_event(&member->resolved, INTEL_LOAD_LATENCY);
    }
    const struct member *first = chosen->len ? chosen->pdata[0] : NULL;
    needs_leader = needs_leader && first && !is_intel_event(&first->resolved, INTEL_LOAD_AUXILIARY);
    if (needs_leader && !pebs_add_auxiliary_leader(planner, pmu, error))
        return name_the_failure(first->typed, error);
    for (guint at = 0; at < chosen->len; at++) {
        const struct member *member = chosen->pdata[at];
        if (!add_member(planner, member, at > 0 || needs_leader, error))
            return name_the_failure(member->typed, error);
    }
    return true;
}

static bool add_group(struct planner *planner, const GArray *members, GError **error)
{
    g_autoptr(GPtrArray) pmus = g_ptr_array_new();
    for (guint at = 0; at < members->len; at++) {
        const struct pmu *pmu = g_array_index(members, struct member, at).resolved.pmu;
        if (pmu && !g_ptr_array_find(pmus, pmu, NULL))
            g_ptr_array_add(pmus, (void *)pmu);
    }
    /* Kinds of core run on different CPUs, and no group can span them. */
    bool with_software = pmus->len == 1 && !((const struct pmu *)pmus->pdata[0])->cpus;
    for (guint at = 0; at < pmus->len; at++)
        if (!add_group_on(planner, members, pmus->pdata[at], with_software, error))
            return false;
    return with_software || add_group_on(planner, members, NULL, true, error);
}

static bool is_in_scope(const struct pmu *pmu, const struct sampling_scope *scope)
{
    bool found = !pmu || !pmu->cpus;
    for (guint at = 0; !found && at < pmu->cpus->len; at++)
        found = numbers_contain(scope->cpus, numbers_at(pmu->cpus, at));
    return found;
}

static bool gather(struct planner *planner, const struct event_catalog *catalog,
                   const struct typed_event *typed, GArray *members, GError **error)
{
    if (typed->kind == TYPED_TRACEPOINT ||
        (typed->kind == TYPED_NAME && memory_alias_ops(typed->name)))
        return true;
    g_autoptr(GArray) found = event_resolve(catalog, typed, error);
    guint before = members->len;
    for (guint at = 0; found && at < found->len; at++) {
        struct member member = {typed, g_array_index(found, struct resolved_event, at),
                                found->len > 1};
        if (is_in_scope(member.resolved.pmu, planner->scope))
            g_array_append_val(members, member);
    }
    return found && (members->len > before || set_error(error, "none of the chosen CPUs has it"));
}

static bool add_sampling_events(struct planner *planner, const struct event_catalog *catalog,
                                const GArray *named, GError **error)
{
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(struct member));
    for (guint at = 0; at < named->len; at++) {
        const struct typed_event *typed = &g_array_index(named, struct typed_event, at);
        if (!gather(planner, catalog, typed, members, error))
            return name_the_failure(typed, error);
        if (at + 1 < named->len && typed[1].follows)
            continue;
        if (!add_group(planner, members, error))
            return false;
        g_array_set_size(members, 0);
    }
    return true;
}

static bool add_named(struct planner *planner, const struct event_request *request, GError **error)
{
    struct event_catalog catalog;
    bool added = catalog_init(&catalog, request->tables, error) &&
                 add_sampling_events(planner, &catalog, request->named, error);
    catalog_deinit(&catalog);

    for (guint at = 0; added && at < request->named->len; at++) {
        const struct typed_event *typed = &g_array_index(request->named, struct typed_event, at);
        if (typed->kind == TYPED_TRACEPOINT && !plan_tracepoints(planner, typed, error))
            return name_the_failure(typed, error);
    }
    return added;
}

bool plan_named_events(struct planner *planner, GError **error)
{
    const struct event_request *request = &planner->request->events;
    if (request->named && !add_named(planner, request, error))
        return false;
    if (request->context)
        plan_context(planner);
    else
        plan_frequency_changes(planner);
    return true;
}
