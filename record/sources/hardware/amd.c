/* AMD IBS. It tags operations of any kind, so most filtering is left to the recorder. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "record/base/kernel/kernel.h"
#include "record/sources/hardware/hardware.h"
#include "util/error.h"
#include "util/text.h"

enum {
    PERIOD_STEP = 16,
    SHORTEST_PERIOD = 0x90,
    LOWEST_THRESHOLD = 128,
    HIGHEST_THRESHOLD = 2048,
    MOST_PRECISE = 2,
    RAW_CYCLES = 0x76,
    RAW_RETIRED_OPS = 0xc1,
};

/* The hardware's threshold (Zen 5) has a narrow range, and drops every store. */
static bool hardware_can_filter(const struct planner *planner, const struct pmu *pmu,
                                uint64_t cycles)
{
    g_autofree char *capable = pmu_read(pmu, "caps/ldlat");
    return !g_strcmp0(capable, "1") && planner->request->ops == OP_LOAD &&
           cycles >= LOWEST_THRESHOLD && cycles <= HIGHEST_THRESHOLD;
}

static uint64_t nearest_period(uint64_t period)
{
    return MAX(period / PERIOD_STEP * PERIOD_STEP, SHORTEST_PERIOD);
}

static bool new_event(struct planner *planner, const struct pmu *pmu, struct planned_event *event,
                      GError **error)
{
    uint64_t threshold = hardware_min_latency(planner, 0);
    g_autofree char *terms = hardware_can_filter(planner, pmu, threshold)
                                 ? g_strdup_printf("ldlat=%" PRIu64, threshold)
                                 : g_strdup("");
    if (!hardware_new_event(planner, pmu, terms, event, error))
        return false;
    if (*terms)
        planner_note(planner, "IBS filters by latency itself: on Zen 5 it also leaves out loads "
                              "that hit L3, and `accesses` is too low");
    /* Count operations, not cycles, so that a sample stands for `period` accesses. */
    if (pmu_has_term(pmu, "cnt_ctl") && !pmu_encode(pmu, "cnt_ctl", &event->attr, error))
        return false;
    hardware_sample_accesses(planner, event, 1);
    if (!event->attr.freq) {
        uint64_t period = nearest_period(event->attr.sample_period);
        if (period != event->attr.sample_period)
            planner_note(planner,
                         "sampling every %" PRIu64
                         " operations, the nearest period that IBS allows",
                         period);
        event->attr.sample_period = period;
    }
    event->spec.keep_ops = planner->request->ops;
    /* The hardware rounds its threshold down. */
    event->spec.keep_weights_from = threshold;
    return true;
}

static bool is_older_than(const char *version)
{
    g_autofree char *release = text_read_file("%s/proc/sys/kernel/osrelease", kernel_root());
    return release && strverscmp(release, version) < 0;
}

/* Leaves a mode out in hardware, else in the driver, else in the recorder. */
static bool negotiate_modes(const struct planner *planner, const struct pmu *pmu,
                            struct planned_event *event, GError **error)
{
    struct perf_event_attr *attr = &event->attr;

    attr->exclude_hv = false;
    if ((!attr->exclude_user && !attr->exclude_kernel) || !planner_try(planner, event))
        return true;
    if (pmu_has_term(pmu, "swfilt"))
        return pmu_encode(pmu, "swfilt", attr, error);
    if (!planner->may_sample_kernel)
        return set_error(error,
                         "this kernel's IBS cannot leave out kernel code; run as root, or: "
                         "sudo sysctl kernel.perf_event_paranoid=%d",
                         is_older_than("6.2") ? 0 : 1);
    event->spec.keep_modes = 1 << (attr->exclude_user ? MODE_KERNEL : MODE_USER);
    attr->exclude_user = attr->exclude_kernel = false;
    return true;
}

/* Before Linux 6.2, or its backport, IBS samples whole CPUs only. */
static bool negotiate_scope(const struct planner *planner, struct planned_event *event,
                            GError **error)
{
    struct planner for_one_task = *planner;
    for_one_task.scope = &(struct sampling_scope){planner->scope->cpus, .tasks = 1};
    if (planner_try(&for_one_task, event) != EINVAL)
        return true;
    /* sysfs does not show it. */
    if (is_older_than("6.1") && planner->request->source == CHOOSE_AUTO && !event->forwarded_to_ibs)
        return set_error(error, "IBS gives data addresses only from Linux 6.1");
    event->cpu_wide = !planner->scope->cpu_wide;
    return true;
}

bool ibs_negotiate(const struct planner *planner, const struct pmu *pmu,
                   struct planned_event *event, GError **error)
{
    if (!event->attr.freq)
        event->attr.sample_period = nearest_period(event->attr.sample_period);
    return negotiate_modes(planner, pmu, event, error) && negotiate_scope(planner, event, error);
}

static bool can_be_forwarded(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE)
        return (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
    return attr->type == PERF_TYPE_RAW &&
           (attr->config == RAW_CYCLES || attr->config == RAW_RETIRED_OPS);
}

bool ibs_adopt_precise_event(const struct planner *planner, bool if_possible,
                             struct planned_event *event, GError **error)
{
    g_autoptr(GPtrArray) pmus = pmu_find("ibs_op");
    if (!pmus->len)
        return true;
    if (!can_be_forwarded(&event->attr))
        return if_possible || set_error(error, "AMD samples only cycles, r76 and rc1 precisely; "
                                               "leave out the p");
    struct planned_event trial = *event;
    trial.forwarded_to_ibs = true;
    /* Every IBS sample is exact, and the driver refuses the third level. */
    trial.attr.precise_ip = MOST_PRECISE;
    trial.attr.exclude_guest = false;
    if (!ibs_negotiate(planner, pmus->pdata[0], &trial, if_possible ? NULL : error))
        return if_possible;
    if (!if_possible || !planner_try(planner, &trial))
        *event = trial;
    return true;
}

bool plan_ibs(struct planner *planner, const GPtrArray *pmus, GError **error)
{
    const struct pmu *pmu = pmus->pdata[0];
    struct planned_event event;

    return new_event(planner, pmu, &event, error) && ibs_negotiate(planner, pmu, &event, error) &&
           hardware_add(planner, pmu, &event, 0, error);
}
