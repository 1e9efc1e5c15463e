/* Intel PEBS: an event for loads and one for stores, on each kind of core. */
#include <errno.h>
#include <inttypes.h>

#include "arch/frames.h"
#include "record/sources/hardware/hardware.h"
#include "util/error.h"

enum {
    MOST_PRECISE = 3,
    LEAST_EXACT = 2,
    LOWEST_THRESHOLD = 3, /* The least that the load-latency register may hold. */
    TRIAL_PERIOD = 100003,
};

#define FIRST_VECTOR_REGISTER (UINT64_C(3) << 32)

/* The level differs by event: from Golden Cove on, the highest needs a counter that loads lack. */
static bool negotiate_precision(struct planner *planner, struct planned_event *event,
                                GError **error)
{
    int code = 0;
    for (unsigned level = MOST_PRECISE; level > 0; level--) {
        event->attr.precise_ip = level;
        code = planner_try(planner, event);
        if (!code)
            break;
    }
    /* Level 0 would open, and give no address, source or weight. */
    if (code == EOPNOTSUPP)
        return set_error(error, "the PMU has no PEBS, which a hypervisor may have hidden");
    if (!code && event->attr.precise_ip == 1)
        planner_note(planner, "this processor reports the instruction after each sampled access");
    return true;
}

/*
 * Gracemont has one counter for the highest level, on which loads and stores would take turns. The
 * kernel refuses a group whose events cannot count together.
 */
static void make_room_for_loads(const struct planner *planner, struct planned_event *stores)
{
    struct planned_event trial = *stores;
    trial.in_group = true;
    if (trial.attr.precise_ip <= LEAST_EXACT || !planner_try(planner, &trial))
        return;
    trial.attr.precise_ip = LEAST_EXACT;
    if (!planner_try(planner, &trial))
        stores->attr.precise_ip = LEAST_EXACT;
}

static bool add_precise(struct planner *planner, const struct pmu *pmu, const char *terms,
                        enum access_op op, bool in_group, GError **error)
{
    struct planned_event event;
    if (!hardware_new_event(planner, pmu, terms, &event, error))
        return false;
    event.in_group = in_group;
    event.attr.exclude_guest = true;
    hardware_sample_accesses(planner, &event, __builtin_popcount(planner->request->ops));
    if (!negotiate_precision(planner, &event, error))
        return false;
    if (op == OP_STORE && planner->request->ops & OP_LOAD)
        make_room_for_loads(planner, &event);
    return hardware_add(planner, pmu, &event, 0, error);
}

/*
 * Asking for any register at the interrupt makes every kernel take all of them from the record.
 * Otherwise that depends on the core and on the kernel's version.
 */
void pebs_settle_register_moment(const struct planner *planner, struct planned_event *event)
{
    const struct frame_registers *registers = frame_registers_of("x86_64");
    if (!planner->request->call_graph.method || !event->attr.precise_ip ||
        event->forwarded_to_ibs || planner->arch != arch_find("x86_64") ||
        !g_str_has_prefix(event->spec.pmu, "cpu"))
        return;
    struct planned_event trial = *event;
    trial.attr.sample_type |= PERF_SAMPLE_REGS_INTR;
    trial.attr.sample_regs_intr |= UINT64_C(1) << registers->stack.perf_bit;
    if (!planner_try(planner, &trial))
        *event = trial;
}

/* Returns 0 or an errno value. */
static int try_alias(const struct planner *planner, const struct pmu *pmu, const char *alias,
                     uint64_t registers)
{
    struct planned_event trial;
    if (!hardware_new_event(planner, pmu, alias, &trial, NULL))
        return ENOENT;
    trial.attr.precise_ip = 1;
    trial.attr.sample_period = TRIAL_PERIOD;
    trial.attr.sample_type |= registers ? PERF_SAMPLE_REGS_INTR : 0;
    trial.attr.sample_regs_intr = registers;
    return planner_try(planner, &trial);
}

/*
 * KVM refuses the load-latency register, and hides adaptive PEBS, without which a record holds only
 * an instruction's address. The second shows in that the vector registers are refused.
 */
bool pebs_check_memory_fields(const struct planner *planner, const struct pmu *pmu, GError **error)
{
    return try_alias(planner, pmu, "mem-loads", 0) != ENXIO ||
           !try_alias(planner, pmu, "mem-stores", FIRST_VECTOR_REGISTER) ||
           set_error(error, "the hypervisor hides the addresses and latencies in PEBS's samples");
}

/* Where this event exists, loads get their data source only while it counts in their group. */
bool pebs_add_auxiliary_leader(struct planner *planner, const struct pmu *pmu, GError **error)
{
    struct planned_event leader;
    if (!hardware_new_event(planner, pmu, "mem-loads-aux", &leader, error))
        return false;
    leader.role = ROLE_GROUP_LEADER;
    leader.attr.exclude_guest = true;
    return hardware_add(planner, pmu, &leader, 0, error);
}

static bool add_loads(struct planner *planner, const struct pmu *pmu, GError **error)
{
    uint64_t threshold = MAX(hardware_min_latency(planner, DEFAULT_MIN_LATENCY), LOWEST_THRESHOLD);
    g_autofree char *terms = g_strdup_printf("mem-loads,ldlat=%" PRIu64, threshold);
    bool needs_leader = pmu_has_event(pmu, "mem-loads-aux");

    return (!needs_leader || pebs_add_auxiliary_leader(planner, pmu, error)) &&
           add_precise(planner, pmu, terms, OP_LOAD, needs_leader, error);
}

bool plan_pebs(struct planner *planner, const GPtrArray *pmus, GError **error)
{
    unsigned ops = planner->request->ops;

    for (guint at = 0; at < pmus->len; at++) {
        const struct pmu *pmu = pmus->pdata[at];
        bool has_stores = pmu_has_event(pmu, "mem-stores");

        if (!pmu_has_event(pmu, "mem-loads"))
            return set_error(error,
                             "the PMU has neither Intel's PEBS nor AMD's IBS, as is usual in "
                             "a virtual machine");
        if (ops == OP_STORE && !has_stores)
            return set_error(error, "this processor cannot sample stores");
        if (!pebs_check_memory_fields(planner, pmu, error) ||
            (ops & OP_LOAD && !add_loads(planner, pmu, error)))
            return false;
        if (ops & OP_STORE && !has_stores)
            planner_note(planner, "sampling loads only: this processor cannot sample stores");
        else if (ops & OP_STORE && !add_precise(planner, pmu, "mem-stores", OP_STORE, false, error))
            return false;
    }
    return true;
}
