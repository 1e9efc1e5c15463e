#include "record/run/frequency/meter.h"

#include <math.h>
#include <sched.h>
#include <stdatomic.h>

#include "record/base/kernel/clock_rate.h"
#include "record/base/kernel/kernel.h"
#include "record/run/frequency/counters.h"
#include "util/clock.h"
#include "util/container.h"
#include "util/numbers.h"
#include "util/text.h"

enum {
    /* A CPU that was idle speeds up within the first moments, so readings start out frequent. */
    FIRST_INTERVAL_US = 16000,
    LONGEST_INTERVAL_US = 256000,
    KHZ_IN_A_MHZ = 1000,
};

/* Adds no row for a CPU that the tracepoint has reported on, nor for a change within the noise. */
static const char ADD_READING[] =
    "INSERT OR IGNORE INTO raw_frequency SELECT ?1, ?2, ?3, 'sysfs' FROM"
    " (SELECT * FROM raw_frequency WHERE cpu = ?1 ORDER BY time_ns DESC LIMIT 1)"
    " WHERE origin != 'tracepoint' AND abs(coalesce(mhz, 0) - ?3) > ?3 / 100";

static const char FILL_FIRST_ROW[] = "UPDATE raw_frequency SET mhz = ?3, origin = 'sysfs' WHERE "
                                     "cpu = ?1 AND time_ns = ?2 AND mhz IS NULL";

/* What the thread has found. */
struct frequency_reading {
    enum {
        READING_FIRST,
        READING_LATER,
        READING_AVERAGE
    } kind;
    uint32_t cpu;
    double mhz;
    const char *method; /* Of the average. */
};

struct meter {
    struct companion companion;
    struct refiner refiner;
    GArray *cpus;
    struct cycle_counters *counters;
    GThread *thread;
    GAsyncQueue *readings;
    GAsyncQueue *quit;
    atomic_bool *was_sampled; /* By CPU, since the thread last looked. */
    atomic_uint last_sampled_cpu;

    struct writer *writer;
    uint64_t first_time; /* Of the records: they need not be on a clock that can be read here. */
    uint64_t last_time;

    /* The thread's. */
    double loop_sum; /* MHz times microseconds. */
    double loop_us;
    bool has_sysfs;
};

static void report(struct meter *meter, struct frequency_reading reading)
{
    g_async_queue_push(meter->readings, g_memdup2(&reading, sizeof(reading)));
}

static bool should_quit(struct meter *meter)
{
    return g_async_queue_length(meter->quit) > 0;
}

/* On some kernels each of these reads sleeps for 10 ms. */
static void read_sysfs(struct meter *meter, bool is_first)
{
    for (guint at = 0; at < meter->cpus->len && (is_first || meter->has_sysfs); at++) {
        uint32_t cpu = numbers_at(meter->cpus, at);
        if (!is_first && !atomic_exchange(&meter->was_sampled[cpu], false))
            continue;
        int64_t start_us = g_get_monotonic_time();
        g_autofree char *khz = text_read_file(
            "%s/sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq", kernel_root(), cpu);
        double mhz = g_ascii_strtod(khz ?: "0", NULL) / KHZ_IN_A_MHZ;
        if (mhz > 0)
            report(meter, (struct frequency_reading){is_first ? READING_FIRST : READING_LATER, cpu,
                                                     mhz, NULL});
        meter->has_sysfs |= mhz > 0;
        if (should_quit(meter) && g_get_monotonic_time() - start_us > FIRST_INTERVAL_US / 4)
            return;
    }
}

/* Each core has its own clock rate, so the loop runs on one of the target's CPUs if it may. */
static double time_loop_beside_target(const struct meter *meter)
{
    cpu_set_t allowed, one;
    uint32_t cpu = meter->last_sampled_cpu;
    bool moves = cpu < CPU_SETSIZE && sched_getaffinity(0, sizeof(allowed), &allowed) == 0 &&
                 CPU_ISSET(cpu, &allowed);
    if (moves) {
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        sched_setaffinity(0, sizeof(one), &one);
    }
    double mhz = clock_rate_mhz();
    if (moves)
        sched_setaffinity(0, sizeof(allowed), &allowed);
    return mhz;
}

static bool report_counters(struct meter *meter)
{
    double mhz = meter->counters ? cycle_counters_mhz(meter->counters) : 0;
    if (mhz > 0)
        report(meter, (struct frequency_reading){READING_AVERAGE, 0, mhz,
                                                 cycle_counters_method(meter->counters)});
    return mhz > 0;
}

/* `weight_us` is the time that this measurement stands for. */
static void measure_average(struct meter *meter, double weight_us)
{
    if (report_counters(meter))
        return;
    meter->loop_sum += weight_us * time_loop_beside_target(meter);
    meter->loop_us += weight_us;
    report(meter, (struct frequency_reading){READING_AVERAGE, 0, meter->loop_sum / meter->loop_us,
                                             "calibrated loop"});
}

static void *measure(void *pointer)
{
    struct meter *meter = pointer;
    measure_average(meter, 1);
    read_sysfs(meter, true);
    for (guint64 interval_us = FIRST_INTERVAL_US;
         !g_async_queue_timeout_pop(meter->quit, interval_us);
         interval_us = MIN(2 * interval_us, LONGEST_INTERVAL_US)) {
        measure_average(meter, (double)interval_us);
        read_sysfs(meter, false);
    }
    report_counters(meter);
    return NULL;
}

static void store(struct meter *meter, const struct frequency_reading *reading)
{
    if (reading->kind == READING_AVERAGE) {
        writer_set_meta(meter->writer, "cpu_mhz", sql_real(round(reading->mhz * 10) / 10));
        writer_set_meta(meter->writer, "cpu_mhz_method", sql_text(reading->method));
    } else if (reading->kind == READING_FIRST) {
        WRITER_RUN(meter->writer, FILL_FIRST_ROW, sql_int(reading->cpu), sql_int(meter->first_time),
                   sql_real(reading->mhz));
    } else {
        WRITER_RUN(meter->writer, ADD_READING, sql_int(reading->cpu), sql_int(meter->last_time),
                   sql_real(reading->mhz));
    }
}

static void store_readings(struct companion *self)
{
    struct meter *meter = (struct meter *)self;
    for (struct frequency_reading *reading;
         meter->first_time && (reading = g_async_queue_try_pop(meter->readings));) {
        store(meter, reading);
        g_free(reading);
    }
}

static void note_time(struct meter *meter, uint64_t time)
{
    meter->last_time = MAX(meter->last_time, time);
    if (meter->first_time || !time)
        return;
    meter->first_time = time;
    for (guint at = 0; at < meter->cpus->len; at++)
        WRITER_RUN(meter->writer,
                   "INSERT OR IGNORE INTO raw_frequency VALUES (?, ?, NULL, 'average')",
                   sql_int(numbers_at(meter->cpus, at)), sql_int(time));
}

static struct meter *meter_of(struct refiner *refiner)
{
    return CONTAINER_OF(refiner, struct meter, refiner);
}

static void observe(struct refiner *self, const struct record *record,
                    struct process *process G_GNUC_UNUSED)
{
    note_time(meter_of(self), record->time);
}

static enum skip_reason refine(struct refiner *self, const struct event_spec *event G_GNUC_UNUSED,
                               struct record *record, struct thread *thread G_GNUC_UNUSED)
{
    struct meter *meter = meter_of(self);
    note_time(meter, record->time);
    if (record->cpu < RECORD_CPU_LIMIT) {
        atomic_store_explicit(&meter->was_sampled[record->cpu], true, memory_order_relaxed);
        atomic_store_explicit(&meter->last_sampled_cpu, record->cpu, memory_order_relaxed);
    }
    return SKIP_NONE;
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct meter *meter = (struct meter *)self;
    meter->writer = pipeline_writer(pipeline);
    pipeline_add_refiner(pipeline, &meter->refiner);
    meter->thread = g_thread_new("memrec-clock", measure, meter);
}

static void stop_thread(struct meter *meter)
{
    if (!meter->thread)
        return;
    g_async_queue_push(meter->quit, meter);
    g_thread_join(g_steal_pointer(&meter->thread));
}

static void finished(struct companion *self)
{
    struct meter *meter = (struct meter *)self;
    stop_thread(meter);
    if (!meter->first_time)
        note_time(meter, clock_ns(CLOCK_MONOTONIC));
    store_readings(self);
}

static void destroy(struct companion *self)
{
    struct meter *meter = (struct meter *)self;
    stop_thread(meter);
    cycle_counters_close(meter->counters);
    g_async_queue_unref(meter->readings);
    g_async_queue_unref(meter->quit);
    g_array_unref(meter->cpus);
    g_free(meter->was_sampled);
    g_free(meter);
}

struct companion *frequency_meter_create(const struct target *target, bool follows_cpus)
{
    struct meter *meter = g_new0(struct meter, 1);
    *meter = (struct meter){
        .companion = {.started = started,
                      .before_round = store_readings,
                      .finished = finished,
                      .destroy = destroy},
        .refiner = {.observe = observe, .refine = refine},
        .cpus = g_array_ref(target->online_cpus),
        .counters = cycle_counters_open(target, follows_cpus),
        .readings = g_async_queue_new_full(g_free),
        .quit = g_async_queue_new(),
        .was_sampled = g_new0(atomic_bool, RECORD_CPU_LIMIT),
        .last_sampled_cpu = RECORD_UNKNOWN,
    };
    return &meter->companion;
}
