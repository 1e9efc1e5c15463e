#include "record/sources/selection/attributes.h"

#include <string.h>

#include "record/sources/hardware/hardware.h"
#include "util/error.h"

enum {
    MOST_PRECISE = 3,
    POWER_MARKED = 1 << 8,
    SPE_DEFAULT_PERIOD = 1 << 16,
};

#define ABOUT_THE_DATA (PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE)
#define ABOUT_THE_ACCESS (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)

void attributes_apply_modifiers(struct perf_event_attr *attr, const struct modifiers *modifiers)
{
    if (modifiers->user || modifiers->kernel || modifiers->hypervisor) {
        attr->exclude_user = !modifiers->user;
        attr->exclude_kernel = !modifiers->kernel;
        attr->exclude_hv = !modifiers->hypervisor;
    }
    if (modifiers->guest || modifiers->host) {
        attr->exclude_guest = !modifiers->guest;
        attr->exclude_host = !modifiers->host;
    }
    attr->exclude_idle = modifiers->not_idle;
    attr->pinned = modifiers->pinned;
    attr->exclusive = modifiers->exclusive;
    attr->precise_ip = modifiers->precise;
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Faults, switches and watchpoints are rare enough to take every one. */
static bool counts_occurrences(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_BREAKPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && !is_clock(attr));
}

static bool is_on(const struct planned_event *event, const char *pmu)
{
    return g_str_has_prefix(event->spec.pmu, pmu);
}

static void set_rate(struct planner *planner, const struct typed_event *typed,
                     struct planned_event *event)
{
    struct perf_event_attr *attr = &event->attr;
    struct sampling_request request = *planner->request;
    struct planner own = *planner;
    own.request = &request;

    if (typed->period || typed->frequency) {
        request.period = typed->period;
        request.frequency = typed->frequency;
    } else if (counts_occurrences(attr) &&
               !(request.only_named && (request.period || request.frequency))) {
        /* When accesses are sampled too, -F and -c apply to them and not to this event. */
        request.period = 1;
    }
    if (event->uses_aux && !request.period)
        request.period = SPE_DEFAULT_PERIOD;
    if (is_clock(attr) && request.period)
        request.period = MAX(request.period, SHORTEST_CLOCK_PERIOD_NS);
    hardware_sample_accesses(&own, event, 1);
}

/* Those fields of sample_type that the event cannot fill. */
static uint64_t empty_fields(struct planner *planner, const struct planned_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return ABOUT_THE_ACCESS;
    if (attr->type == PERF_TYPE_SOFTWARE) {
        bool is_fault = !is_clock(attr) && attr->config != PERF_COUNT_SW_CONTEXT_SWITCHES &&
                        attr->config != PERF_COUNT_SW_CPU_MIGRATIONS;
        return ABOUT_THE_ACCESS | (is_fault ? 0 : ABOUT_THE_DATA);
    }
    if (planner->arch == arch_find("ppc64le")) {
        if (attr->type == PERF_TYPE_RAW && attr->config & POWER_MARKED)
            return 0;
        /* Asked for a data source, the driver drops every sample of an unmarked instruction. */
        planner_note(planner, "%s is not a marked event, so its samples have no address or weight",
                     event->spec.name);
        return ABOUT_THE_ACCESS | ABOUT_THE_DATA;
    }
    return attr->precise_ip || is_on(event, "ibs_op") ? 0 : ABOUT_THE_ACCESS | ABOUT_THE_DATA;
}

static bool is_access_event(const struct planner *planner, const struct planned_event *event)
{
    struct event_facts facts = {&event->attr, event->spec.name, .pmu = event->spec.pmu};
    return planner->arch->describe_event(&facts).op != OP_UNKNOWN;
}

/* Leaves the highest level that opens, or `lowest`. */
static void negotiate_precision(const struct planner *planner, struct planned_event *event,
                                unsigned lowest)
{
    event->attr.precise_ip = MOST_PRECISE;
    while (event->attr.precise_ip > lowest && planner_try(planner, event))
        event->attr.precise_ip--;
}

bool attributes_complete(struct planner *planner, const struct typed_event *typed,
                         const struct resolved_event *resolved, struct planned_event *event,
                         GError **error)
{
    struct perf_event_attr *attr = &event->attr;
    const struct modifiers *modifiers = &typed->modifiers;
    bool is_x86_core = planner->arch == arch_find("x86_64") && is_on(event, "cpu");

    attr->exclude_guest = is_on(event, "cpu");
    attributes_apply_modifiers(attr, modifiers);
    if (event->in_group)
        attr->pinned = attr->exclusive = false;
    if (event->role != ROLE_SAMPLES) {
        attr->precise_ip = 0;
        return true;
    }
    if (attr->type == PERF_TYPE_SOFTWARE && attr->exclude_kernel && !modifiers->user &&
        (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
         attr->config == PERF_COUNT_SW_CPU_MIGRATIONS))
        attr->exclude_kernel = false; /* They happen nowhere else. */

    uint64_t basic_fields = attr->sample_type;
    event->uses_aux = is_on(event, "arm_spe");
    set_rate(planner, typed, event);
    if (event->uses_aux) {
        attr->sample_type = basic_fields;
        return pmu_encode(resolved->pmu, "ts_enable", attr, error);
    }
    if (is_x86_core && (modifiers->precise || modifiers->most_precise) &&
        !ibs_adopt_precise_event(planner, !modifiers->precise, event, error))
        return false;
    if (is_x86_core && !attr->precise_ip && (modifiers->most_precise || resolved->wants_precision))
        negotiate_precision(planner, event, resolved->wants_precision);
    attr->sample_type &= ~empty_fields(planner, event);
    if (is_x86_core && attr->sample_type & ABOUT_THE_ACCESS && is_access_event(planner, event) &&
        !pebs_check_memory_fields(planner, resolved->pmu, error))
        return false;
    if (attr->sample_type & ABOUT_THE_ACCESS)
        event->spec.keep_weights_from = hardware_min_latency(planner, 0);
    return !is_on(event, "ibs") || ibs_negotiate(planner, resolved->pmu, event, error);
}
