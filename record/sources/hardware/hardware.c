#include "record/sources/hardware/hardware.h"

#include <errno.h>
#include <string.h>

#include "record/sources/plan/registers.h"
#include "util/error.h"
#include "util/numbers.h"

bool hardware_new_event(const struct planner *planner, const struct pmu *pmu, const char *terms,
                        struct planned_event *event, GError **error)
{
    g_autofree char *name = g_strdup_printf("%s/%s/", pmu->name, terms);
    g_autoptr(GError) problem = NULL;

    *event = planner_new_event(planner, pmu->type);
    event->spec.name = g_intern_string(name);
    event->spec.pmu = pmu->name;
    event->cpus = pmu->cpus;
    if (pmu_encode(pmu, terms, &event->attr, &problem))
        return true;
    /* Only --ldlat's value comes from the user. */
    if (problem->code == ERANGE)
        return set_error_code(error, PLAN_BAD_REQUEST, "--ldlat: on %s, %s", pmu->name,
                              problem->message);
    return failed_after(g_propagate_error(error, g_steal_pointer(&problem)));
}

void hardware_sample_accesses(struct planner *planner, struct planned_event *event, unsigned events)
{
    struct perf_event_attr *attr = &event->attr;

    attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC |
                         planner->weight_field | planner->optional_fields;
    attr->sample_period = planner->request->period;
    if (!attr->sample_period) {
        attr->freq = true;
        attr->sample_freq = planner_frequency(planner, DEFAULT_FREQUENCY, events);
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    }
}

bool hardware_add(struct planner *planner, const struct pmu *pmu, struct planned_event *event,
                  uint64_t unasked_registers, GError **error)
{
    struct event_facts facts = {&event->attr, event->spec.name, pmu->name, pmu->model,
                                .forwarded_to_ibs = event->forwarded_to_ibs};

    if (!planner_confirm(planner, event, error))
        return failed_after(g_prefix_error(error, "%s: ", event->spec.name));
    if (event->role == ROLE_SAMPLES) {
        if (!registers_add(planner, event, unasked_registers, error))
            return false;
        pebs_settle_register_moment(planner, event);
        event->spec.traits = planner->arch->describe_event(&facts);
        planner->plan->source = event->spec.traits.source;
    }
    planner_add(planner, event);
    return true;
}

uint64_t hardware_min_latency(const struct planner *planner, uint64_t usual)
{
    uint64_t cycles = planner->request->ldlat ? planner->request->ldlat : usual;
    return planner->request->ops & OP_LOAD && cycles > 1 ? cycles : 0;
}

/* Narrows the PMU's CPUs to those of the scope. Returns whether any are left. */
static bool narrow_to_scope(struct pmu *pmu, const GArray *scope)
{
    if (!pmu->cpus)
        return true;
    for (guint at = pmu->cpus->len; at--;)
        if (!numbers_contain(scope, numbers_at(pmu->cpus, at)))
            g_array_remove_index(pmu->cpus, at);
    return pmu->cpus->len > 0;
}

static GPtrArray *find_in_scope(const char *pattern, const struct sampling_scope *scope)
{
    GPtrArray *pmus = pmu_find(pattern);
    for (guint at = pmus->len; at--;)
        if (!narrow_to_scope(pmus->pdata[at], scope->cpus))
            g_ptr_array_remove_index(pmus, at);
    return pmus;
}

bool plan_hardware(struct planner *planner, GError **error)
{
    static const struct {
        const char *arch;
        const char *pmus;
        hardware_planner *plan;
    } kinds[] = {
        {"x86_64", "ibs_op", plan_ibs},
        {"x86_64", "cpu*", plan_pebs},
        {"aarch64", "arm_spe*", plan_spe},
        {"ppc64le", "cpu", plan_power},
    };

    for (size_t at = 0; at < G_N_ELEMENTS(kinds); at++) {
        if (strcmp(kinds[at].arch, planner->arch->name) != 0)
            continue;
        g_autoptr(GPtrArray) pmus = find_in_scope(kinds[at].pmus, planner->scope);
        if (pmus->len)
            return kinds[at].plan(planner, pmus, error);
    }
    if (!strcmp(planner->arch->name, "aarch64"))
        return set_error(error, "these CPUs show no Arm SPE; if they have it, it needs bare metal, "
                                "kpti=off at boot, and: sudo modprobe arm_spe_pmu");
    return set_error(error, "this machine has no PMU, as is usual in a virtual machine");
}
