/* POWER's marked events. Loads and stores need the same counter, so the kernel alternates them. */
#include "arch/ppc64le/sampling.h"
#include "record/sources/hardware/hardware.h"
#include "util/error.h"

/* What the hardware says about each marked instruction. POWER8 and POWER9 have the first two. */
#define SAMPLING_REGISTERS                                            \
    (UINT64_C(1) << POWER_REG_SIER | UINT64_C(1) << POWER_REG_MMCRA | \
     UINT64_C(1) << POWER_REG_SIER2 | UINT64_C(1) << POWER_REG_SIER3)

static bool add_marked(struct planner *planner, const struct pmu *pmu, const char *alias,
                       unsigned ops, GError **error)
{
    struct planned_event event;
    if (!hardware_new_event(planner, pmu, alias, &event, error))
        return false;
    hardware_sample_accesses(planner, &event, 1);
    event.attr.exclude_guest = true;
    event.spec.keep_ops = ops;
    if (ops & OP_LOAD)
        event.spec.keep_weights_from = hardware_min_latency(planner, 0);
    return hardware_add(planner, pmu, &event, SAMPLING_REGISTERS, error);
}

bool plan_power(struct planner *planner, const GPtrArray *pmus, GError **error)
{
    const struct pmu *pmu = pmus->pdata[0];
    unsigned ops = planner->request->ops;

    if (pmu_has_event(pmu, "mem-loads"))
        return (!(ops & OP_LOAD) || add_marked(planner, pmu, "mem-loads", OP_LOAD, error)) &&
               (!(ops & OP_STORE) || add_marked(planner, pmu, "mem-stores", OP_STORE, error));
    /* POWER8 has one event for both. */
    if (pmu_has_event(pmu, "mem_access"))
        return add_marked(planner, pmu, "mem_access", ops, error);
    return set_error(error, "this kernel's %s PMU driver has no memory events; a newer kernel may",
                     pmu->model ? pmu->model : "POWER");
}
