/* Plans the events of whichever hardware can sample loads and stores, as sysfs describes it. */
#pragma once

#include "record/base/kernel/pmu.h"
#include "record/sources/plan/planner.h"

enum {
    /* As perf mem's, on the hardware that has a threshold of its own. */
    DEFAULT_MIN_LATENCY = 30,
};

/* On failure the error says why there is none, in words that can follow a colon. */
source_planner plan_hardware;

/* One for each kind of hardware. `pmus` holds struct pmu *, each with a CPU in the scope. */
typedef bool hardware_planner(struct planner *planner, const GPtrArray *pmus, GError **error);

hardware_planner plan_pebs;
hardware_planner plan_ibs;
hardware_planner plan_spe;
hardware_planner plan_power;

/* For Intel's load-latency event, where its PMU has mem-loads-aux. */
bool pebs_add_auxiliary_leader(struct planner *planner, const struct pmu *pmu, GError **error);

/*
 * Makes a PEBS event with call chains give the registers that the hardware saved at the sampled
 * instruction, where the kernel allows. It leaves other events as they are.
 */
void pebs_settle_register_moment(const struct planner *planner, struct planned_event *event);

/* Fails if a hypervisor leaves the PMU's PEBS records without their memory fields. */
bool pebs_check_memory_fields(const struct planner *planner, const struct pmu *pmu, GError **error);

/*
 * AMD's core driver hands a precise event to IBS, whose rules then apply. Adapts the event to them
 * if this machine has IBS. With `if_possible`, it is made precise only if it can be.
 */
bool ibs_adopt_precise_event(const struct planner *planner, bool if_possible,
                             struct planned_event *event, GError **error);

/* Adapts an IBS event's modes and scope to what this kernel's driver takes. */
bool ibs_negotiate(const struct planner *planner, const struct pmu *pmu,
                   struct planned_event *event, GError **error);

/* Makes an event of the PMU from terms, and names it as perf would. It borrows pmu->cpus. */
bool hardware_new_event(const struct planner *planner, const struct pmu *pmu, const char *terms,
                        struct planned_event *event, GError **error);

/* Asks for all that a sample can say of an access, at the rate of one among `events` on a CPU. */
void hardware_sample_accesses(struct planner *planner, struct planned_event *event,
                              unsigned events);

/* Adds its traits and registers (see registers_add), and then the event to the plan. */
bool hardware_add(struct planner *planner, const struct pmu *pmu, struct planned_event *event,
                  uint64_t unasked_registers, GError **error);

/* --ldlat, or else `usual`; 0 where every load is wanted, or none. */
uint64_t hardware_min_latency(const struct planner *planner, uint64_t usual);
