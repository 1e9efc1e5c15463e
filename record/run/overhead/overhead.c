#include "record/run/overhead/overhead.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "record/base/process/procfs.h"
#include "record/run/overhead/costs.h"
#include "util/clock.h"

enum {
    FIRST_UPDATE_US = 100000
};

/* ?1 is the samples' cost, and ?2 the target's CPU time, which includes it and the probe's. */
static const char SET_PERCENT[] =
    "REPLACE INTO meta SELECT 'overhead_percent', iif(?2 > cost, round(100 * cost / (?2 - cost), "
    "2), NULL)"
    " FROM (SELECT ?1 + coalesce((SELECT value FROM meta WHERE key = 'probe_ns'), 0) AS cost)";

struct overhead_meter {
    struct companion companion;
    const struct descriptors *descriptors;
    const struct target *target;
    struct pipeline *pipeline;
    struct perf_event_attr timer; /* Zero if there is none. */
    bool has_interrupts;
    bool has_records;
    bool has_thread_clocks;
    uint64_t handover_ns;   /* The time ticked when the CPUs' clocks took over; else 0. */
    double switches_per_ns; /* Of the target's CPU time. */
    GThread *thread;
    double interrupt_ns; /* These three are the thread's until `is_measured`. */
    double record_ns;
    double switch_ns;
    atomic_bool is_measured;
    int64_t start_us;
    int64_t next_update_us;
};

static bool interrupts(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
    return attr->type != PERF_TYPE_TRACEPOINT;
}

static bool counts_switches(const struct overhead_meter *meter)
{
    return meter->timer.size && !target_scope(meter->target).cpu_wide &&
           !meter->descriptors->plan->follows_cpus;
}

static void *measure(void *pointer)
{
    struct overhead_meter *meter = pointer;
    const struct perf_event_attr *timer = meter->timer.size ? &meter->timer : NULL;
    meter->interrupt_ns = meter->has_interrupts ? measure_interrupt_cost(timer) : 0;
    meter->record_ns = meter->has_records ? measure_record_cost() : 0;
    meter->switch_ns = counts_switches(meter) ? measure_switch_cost(meter->has_thread_clocks) : 0;
    meter->is_measured = true;
    return NULL;
}

struct sample_counts {
    uint64_t interrupts;
    uint64_t records;
    uint64_t ticked_ns;
    uint64_t own_ns; /* The part of that which was in memrec's library and markers. */
};

/* Arm SPE writes its samples without disturbing the program, and interrupts when a buffer is full.
 */
static struct sample_counts count_samples(const struct overhead_meter *meter)
{
    const struct plan *plan = meter->descriptors->plan;
    struct sample_counts counted = {0};
    for (guint at = 0; at < plan->events->len; at++) {
        const struct planned_event *event = plan_event(plan, at);
        if ((event->role != ROLE_SAMPLES && event->role != ROLE_SIDE_TICKS) ||
            is_successor(event) || event->uses_aux)
            continue;
        struct pipeline_counts counts = pipeline_counts(
            meter->pipeline, pipeline_find_event(meter->pipeline, event->spec.name));
        uint64_t taken = counts.samples;
        for (int reason = 0; reason < SKIP_REASONS; reason++)
            taken += reason == SKIP_THROTTLED || reason == SKIP_LATE ? 0 : counts.skipped[reason];
        *(interrupts(&event->attr) ? &counted.interrupts : &counted.records) += taken;
        counted.ticked_ns += counts.ticked_ns;
        counted.own_ns += (uint64_t)((double)counts.ticked_ns * (double)counts.skipped[SKIP_OWN] /
                                     (double)MAX(taken, 1));
    }
    return counted;
}

static uint64_t time_on_cpus(const struct descriptors *descriptors)
{
    uint64_t total = 0;
    for (guint at = 0; at < descriptors->all->len; at++)
        if (descriptor_at(descriptors, at)->planned == descriptors->plan->stopwatch)
            total += descriptor_read(descriptor_at(descriptors, at)).running_ns;
    return total;
}

static void set_real(struct writer *writer, const char *key, double value)
{
    writer_set_meta(writer, key,
                    isfinite(value) ? sql_real(round(value * 100) / 100) : sql_text(NULL));
}

/* From the first threads or, once a command has ended, from all that it waited for. */
static void note_switch_rate(struct overhead_meter *meter)
{
    struct scheduling seen = procfs_scheduling(meter->target->threads);
    struct rusage ended;
    if (!seen.cpu_ns && meter->target->kind == TARGET_COMMAND &&
        !getrusage(RUSAGE_CHILDREN, &ended)) {
        struct timeval total;
        timeradd(&ended.ru_utime, &ended.ru_stime, &total);
        seen = (struct scheduling){ended.ru_nvcsw + ended.ru_nivcsw,
                                   (total.tv_sec * G_USEC_PER_SEC + total.tv_usec) * 1000};
    }
    if (seen.cpu_ns)
        meter->switches_per_ns = (double)seen.switches / (double)seen.cpu_ns;
}

static void update(struct overhead_meter *meter)
{
    if (counts_switches(meter))
        note_switch_rate(meter);
    struct writer *writer = pipeline_writer(meter->pipeline);
    struct sample_counts counted = count_samples(meter);
    /* Ticks leave out the time for which whole CPUs were idle. */
    double busy_ns = (double)(counted.ticked_ns ?: time_on_cpus(meter->descriptors));
    double switches =
        round(meter->switches_per_ns * (meter->handover_ns ? (double)meter->handover_ns : busy_ns));
    double cost_ns = (double)counted.interrupts * meter->interrupt_ns +
                     (double)counted.records * meter->record_ns + (double)counted.own_ns;
    bool is_known = isfinite(cost_ns) && meter->descriptors->plan->source != SOURCE_SPE;

    WRITER_RUN(writer, SET_PERCENT, is_known ? sql_real(cost_ns) : sql_text(NULL),
               sql_real(busy_ns));
    writer_set_meta(writer, "overhead_interrupts", sql_int(counted.interrupts));
    writer_set_meta(writer, "overhead_records", sql_int(counted.records));
    set_real(writer, "overhead_interrupt_ns", counted.interrupts ? meter->interrupt_ns : NAN);
    set_real(writer, "overhead_record_ns", counted.records ? meter->record_ns : NAN);
    writer_set_meta(writer, "overhead_switches", sql_int_if(counts_switches(meter), switches));
    set_real(writer, "overhead_switch_ns", counts_switches(meter) ? meter->switch_ns : NAN);
    writer_set_meta(writer, "recorder_cpu_ns", sql_int(clock_ns(CLOCK_PROCESS_CPUTIME_ID)));
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct overhead_meter *meter = (struct overhead_meter *)self;
    meter->pipeline = pipeline;
    meter->start_us = g_get_monotonic_time();
    meter->next_update_us = meter->start_us + FIRST_UPDATE_US;
    meter->thread = g_thread_new("memrec-cost", measure, meter);
}

/*
 * Keeps an estimate in the file in case memrec is killed. Reading the events disturbs the target,
 * so the interval grows.
 */
static void before_round(struct companion *self)
{
    struct overhead_meter *meter = (struct overhead_meter *)self;
    int64_t now_us = g_get_monotonic_time();
    if (now_us < meter->next_update_us || !meter->is_measured)
        return;
    meter->next_update_us = now_us + (now_us - meter->start_us) / 2;
    update(meter);
}

/* Later switches cost little, and are left out. */
static void hands_over(struct companion *self)
{
    struct overhead_meter *meter = (struct overhead_meter *)self;
    meter->handover_ns = count_samples(meter).ticked_ns;
}

static void join(struct overhead_meter *meter)
{
    if (meter->thread)
        g_thread_join(g_steal_pointer(&meter->thread));
}

static void finished(struct companion *self)
{
    join((struct overhead_meter *)self);
    update((struct overhead_meter *)self);
}

static void destroy(struct companion *self)
{
    join((struct overhead_meter *)self);
    g_free(self);
}

struct companion *overhead_meter_create(const struct descriptors *descriptors,
                                        const struct target *target)
{
    struct overhead_meter *meter = g_new0(struct overhead_meter, 1);
    meter->companion = (struct companion){.started = started,
                                          .before_round = before_round,
                                          .hands_over = hands_over,
                                          .finished = finished,
                                          .destroy = destroy};
    meter->descriptors = descriptors;
    meter->target = target;
    meter->has_thread_clocks = !plan_ticks_for_others(descriptors->plan);
    for (guint at = 0; at < descriptors->plan->events->len; at++) {
        const struct planned_event *event = plan_event(descriptors->plan, at);
        if (event->spec.traits.source == SOURCE_TIMER)
            meter->timer = event->attr;
        if (event->role == ROLE_SAMPLES)
            *(interrupts(&event->attr) ? &meter->has_interrupts : &meter->has_records) = true;
    }
    return &meter->companion;
}
