#include "record/sources/timer/plan_timer.h"

#include <errno.h>
#include <inttypes.h>

#include "record/base/kernel/system.h"
#include "record/sources/plan/registers.h"
#include "record/sources/timer/timer.h"
#include "util/error.h"

enum {
    NS_PER_SECOND = 1000000000,
    LATE_FREQUENCY = 1000,
    STEADY_PERIOD_NS = 3000000, /* A multiple of the shorter periods. */
    /* Beyond this many threads times CPUs, a second event is not worth its descriptors. */
    MOST_PLACES_FOR_TWO_PHASES = 512,
    /* A prime, so that it does not fall into step with the scheduler's tick. */
    SIDE_FREQUENCY = 499,
    SIDE_TOTAL_RATE = 25000,
};

static uint64_t period_for(struct planner *planner, uint64_t usual_frequency)
{
    uint64_t period = planner->request->period;
    uint64_t shortest = SHORTEST_CLOCK_PERIOD_NS;

    if (period)
        shortest = MAX(shortest,
                       (uint64_t)NS_PER_SECOND / MAX(perf_sysctl("max_sample_rate", INT32_MAX), 1));
    else
        period = NS_PER_SECOND / planner_frequency(planner, usual_frequency, 1);
    if (period < shortest)
        planner_note(planner,
                     "sampling every %" PRIu64 " ns, the shortest period that the kernel allows",
                     shortest);
    return MAX(period, shortest);
}

/* Lockdown refuses the registers at the interrupt. In user code, the user registers are the same.
 */
static void work_around_lockdown(struct planner *planner, struct planned_event *event)
{
    struct perf_event_attr *attr = &event->attr;
    if (attr->exclude_user || planner_try(planner, event) != EPERM)
        return;
    attr->sample_type = (attr->sample_type & ~PERF_SAMPLE_REGS_INTR) | PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user |= attr->sample_regs_intr;
    attr->sample_regs_intr = 0;
    if (!attr->exclude_kernel && event->role == ROLE_SAMPLES)
        planner_note(planner,
                     "sampling user code only: kernel lockdown hides the kernel's registers");
    attr->exclude_kernel = attr->exclude_hv = true;
}

static bool configure(struct planner *planner, struct planned_event *event, GError **error)
{
    const struct sampling_request *request = planner->request;

    /* The kernel finds both from the sample's data address, which a tick does not have. */
    planner_note_missing(planner, PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE, "the timer");
    event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
    event->attr.sample_type |= PERF_SAMPLE_IP | planner->optional_fields;
    event->attr.exclude_idle = true;
    event->spec = (struct event_spec){
        .name = "cpu-clock",
        .pmu = "software",
        .traits = {.source = SOURCE_TIMER},
        .samples_others = event->cpu_wide,
        .keep_ops = request->ops,
        .keep_weights_from = request->ldlat > 1 ? request->ldlat : 0,
    };
    if (!registers_add(planner, event, 0, error))
        return false;
    if (!timer_configure(planner->arch, &event->attr))
        return set_error(error, "the timer source needs an x86-64, aarch64 or ppc64le machine; "
                                "record with perf, and use --import");
    work_around_lockdown(planner, event);
    return planner_confirm(planner, event, error);
}

/*
 * A thread's clock is stopped and started whenever the thread is, and each time the kernel may set
 * the processor's timer, which in a virtual machine takes microseconds. A CPU's clock just runs,
 * but ticks in other programs too. A switch costs about as much as a tick, and a busy program has
 * a good part of all the CPUs' ticks either way.
 */
bool timer_switches_too_often(double switch_rate, double frequency, unsigned cpus)
{
    return switch_rate >= frequency * cpus / 2;
}

static bool may_tick_per_cpu(const struct planner *planner)
{
    struct planned_event trial = planner_new_event(planner, PERF_TYPE_SOFTWARE);
    trial.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    trial.cpu_wide = true;
    return !planner_try(planner, &trial);
}

static bool wants_clock_per_cpu(struct planner *planner)
{
    const struct sampling_request *request = planner->request;
    const struct sampling_scope *scope = planner->scope;
    if (scope->cpu_wide || request->clock != CLOCK_PER_AUTO)
        return !scope->cpu_wide && request->clock == CLOCK_PER_CPU;
    double frequency = request->period ? (double)NS_PER_SECOND / (double)request->period
                                       : (double)(request->frequency ?: LATE_FREQUENCY);
    if (!timer_switches_too_often(scope->switch_rate, frequency, scope->cpus->len))
        return false;
    bool is_allowed = may_tick_per_cpu(planner);
    planner_note(
        planner, "the program switches threads %.0f times a second, so %s", scope->switch_rate,
        is_allowed ? "the timer ticks for each CPU and not for each thread"
                   : "the timer may slow it much; as root, or with -F 100, it would slow it less");
    return is_allowed;
}

/* One event for each period that `event` has from phase `first` on. */
static void add_clocks(struct planner *planner, struct planned_event event,
                       const uint64_t periods[PHASES], enum sampling_phase first)
{
    event.drifts = event.cpu_wide || planner->scope->cpu_wide;
    event.attr.sample_type |= event.drifts ? PERF_SAMPLE_PERIOD : 0;
    for (unsigned phase = first; phase < PHASES;) {
        event.attr.sample_period = periods[phase];
        event.idle_phases = (1U << PHASES) - 1;
        for (; phase < PHASES && periods[phase] == event.attr.sample_period; phase++)
            event.idle_phases &= ~(1U << phase);
        planner_add(planner, &event);
    }
}

bool plan_timer(struct planner *planner, GError **error)
{
    const struct sampling_request *request = planner->request;
    const struct sampling_scope *scope = planner->scope;
    struct planned_event event = planner_new_event(planner, PERF_TYPE_SOFTWARE);
    event.cpu_wide = wants_clock_per_cpu(planner);
    bool is_per_cpu = scope->cpu_wide || event.cpu_wide;
    uint64_t places = (uint64_t)scope->cpus->len * (is_per_cpu ? 1 : scope->tasks);
    uint64_t early = period_for(planner, places > MOST_PLACES_FOR_TWO_PHASES ? LATE_FREQUENCY
                                                                             : DEFAULT_FREQUENCY);
    event.attr.sample_period = early;
    if (!configure(planner, &event, error))
        return false;
    planner->plan->source = SOURCE_TIMER;

    bool is_fixed = request->frequency || request->period;
    uint64_t late = is_fixed ? early : MAX(early, NS_PER_SECOND / LATE_FREQUENCY);
    /* A thread's first tick comes after a whole period, so a slower clock would miss brief ones. */
    const uint64_t of_threads[PHASES] = {early, late, late};
    const uint64_t of_cpus[PHASES] = {early, late, is_fixed ? late : MAX(late, STEADY_PERIOD_NS)};
    if (!is_per_cpu && request->clock == CLOCK_PER_AUTO && may_tick_per_cpu(planner))
        event.handover = HANDOVER_GIVES;
    add_clocks(planner, event, is_per_cpu ? of_cpus : of_threads, PHASE_EARLY);
    if (event.handover)
        add_clocks(planner, planner_successor(event), of_cpus, PHASE_LATE);
    return true;
}

void plan_side_ticks(struct planner *planner)
{
    unsigned busy_cpus = planner->scope->cpu_limit ?: planner->scope->cpus->len;
    int64_t rate = MIN(MIN(SIDE_FREQUENCY, SIDE_TOTAL_RATE / busy_cpus),
                       perf_sysctl("max_sample_rate", SIDE_FREQUENCY));
    struct planned_event event = planner_new_event(planner, PERF_TYPE_SOFTWARE);
    event.role = ROLE_SIDE_TICKS;
    event.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    event.attr.sample_period = NS_PER_SECOND / MAX(rate, 1);
    event.attr.sample_type |= PERF_SAMPLE_IP | (planner->optional_fields & PERF_SAMPLE_CGROUP);
    event.attr.exclude_idle = true;
    event.spec = (struct event_spec){.name = "clock ticks",
                                     .pmu = "software",
                                     .traits = {.source = SOURCE_TIMER},
                                     .keep_ops = OP_LOAD | OP_STORE,
                                     .is_side_ticks = true};
    if (!timer_configure(planner->arch, &event.attr))
        return;
    if (!plan_uses_aux(planner->plan))
        call_graph_configure(&planner->request->call_graph, planner->arch, &event.attr);
    work_around_lockdown(planner, &event);

    g_autoptr(GError) refusal = NULL;
    if (planner_confirm(planner, &event, &refusal))
        planner_add(planner, &event);
    else
        plan_give_up_side_ticks(planner->plan, refusal);
}
