/* Arm SPE, which writes packets to the AUX area and never a sample record. */
#include <errno.h>
#include <inttypes.h>

#include "record/sources/hardware/hardware.h"
#include "util/error.h"

enum {
    PERIOD_STEP = 256,
    SAFE_MIN_INTERVAL = 4096,
    /* Packets show at this watermark, rounded up to a page, or when their event stops. */
    PROMPT_BYTES = 4096,
    /* SPE has no frequency mode. These guesses at a busy core turn a rate into an interval. */
    ACCESSES_PER_SECOND = 1 << 30,
    SLOW_ACCESSES_PER_SECOND = 1 << 26,
};

#define LONGEST_PERIOD UINT64_C(0xffffff00)

/* The driver rounds the interval without saying so, and samples must carry the true one. */
static uint64_t choose_period(struct planner *planner, const struct pmu *pmu, bool slow_only)
{
    g_autofree char *text = pmu_read(pmu, "caps/min_interval");
    uint64_t shortest = text ? g_ascii_strtoull(text, NULL, 10) : SAFE_MIN_INTERVAL;
    uint64_t asked = planner->request->period;
    uint64_t period = asked;

    if (!period)
        period = (slow_only ? SLOW_ACCESSES_PER_SECOND : ACCESSES_PER_SECOND) /
                 planner_frequency(planner, DEFAULT_FREQUENCY, 1);
    period = CLAMP(period / PERIOD_STEP * PERIOD_STEP, MAX(shortest, PERIOD_STEP), LONGEST_PERIOD);
    if (planner->request->frequency || (asked && asked != period))
        planner_note(planner,
                     "sampling every %" PRIu64 " operations, the nearest that Arm SPE allows",
                     period);
    return period;
}

/* A filter that the core lacks gives EOPNOTSUPP, and is left to the recorder. */
static bool try_terms(const struct planner *planner, const struct pmu *pmu, const char *terms,
                      struct planned_event *event)
{
    struct planned_event trial = *event;
    if (!pmu_encode(pmu, terms, &trial.attr, NULL) || planner_try(planner, &trial))
        return false;
    *event = trial;
    return true;
}

static bool add_pmu(struct planner *planner, const struct pmu *pmu, GError **error)
{
    static const char *const filters[] = {[OP_LOAD] = "load_filter",
                                          [OP_STORE] = "store_filter",
                                          [OP_LOAD | OP_STORE] = "load_filter,store_filter"};
    uint64_t threshold = hardware_min_latency(planner, DEFAULT_MIN_LATENCY);
    g_autofree char *latency_filter = g_strdup_printf("min_latency=%" PRIu64, threshold);
    struct planned_event event;

    /* Without jitter, a fixed interval falls into step with loops. */
    if (!hardware_new_event(planner, pmu, "", &event, error) ||
        !pmu_encode(pmu, "ts_enable,jitter", &event.attr, error))
        return false;
    event.uses_aux = true;
    event.attr.aux_watermark = PROMPT_BYTES;
    event.attr.sample_period = SAFE_MIN_INTERVAL;
    event.spec.keep_ops = planner->request->ops;

    try_terms(planner, pmu, "pa_enable", &event);
    try_terms(planner, pmu, filters[planner->request->ops], &event);
    if (threshold && !try_terms(planner, pmu, latency_filter, &event))
        event.spec.keep_weights_from = threshold;
    event.attr.sample_period =
        choose_period(planner, pmu, threshold && !event.spec.keep_weights_from);
    return hardware_add(planner, pmu, &event, 0, error);
}

bool plan_spe(struct planner *planner, const GPtrArray *pmus, GError **error)
{
    planner_note_missing(planner, ~(uint64_t)PERF_SAMPLE_PHYS_ADDR, "Arm SPE");

    guint covered = 0;
    for (guint at = 0; at < pmus->len; at++) {
        const struct pmu *pmu = pmus->pdata[at];
        if (!add_pmu(planner, pmu, error))
            return false;
        covered += (pmu->cpus ? pmu->cpus : planner->scope->cpus)->len;
    }
    if (covered < planner->scope->cpus->len)
        planner_note(planner,
                     "only %u of the %u CPUs have Arm SPE; work on the others is not sampled",
                     covered, planner->scope->cpus->len);
    return true;
}
