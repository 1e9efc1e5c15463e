#include "record/run/frequency/counters.h"

#include <errno.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/kernel/pmu.h"
#include "util/numbers.h"

enum {
    /* An average needs no more threads or CPUs than these. */
    MOST_PLACES = 64
};

enum cycle_counter {
    COUNTER_CYCLES, /* APERF, or the core's own event. */
    COUNTER_MPERF,  /* Runs at the time-stamp counter's rate, but not while the CPU is idle. */
    COUNTER_TSC,
    COUNTERS,
};

struct cycle_counters {
    GArray *fds[COUNTERS]; /* int */
};

/* Kernel code is not left out, since the time that an event runs includes it. */
static bool open_everywhere(GArray *fds, const struct target *target, struct perf_event_attr attr)
{
    bool cpu_wide = target_scope(target).cpu_wide;
    const GArray *places = cpu_wide ? target->cpus : target->threads;
    attr.size = sizeof(attr);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.inherit = !cpu_wide;
    attr.disabled = attr.enable_on_exec = target->kind == TARGET_COMMAND;

    for (guint at = 0; at < places->len; at += 1 + places->len / MOST_PLACES) {
        int place = (int)numbers_at(places, at);
        int fd = kernel_perf_open(&attr, cpu_wide ? -1 : place, cpu_wide ? place : -1, -1, 0);
        if (fd >= 0)
            g_array_append_val(fds, fd);
        else if (errno != ESRCH)
            return false;
    }
    return fds->len > 0;
}

static void close_all(struct cycle_counters *counters)
{
    for (int counter = 0; counter < COUNTERS; counter++) {
        for (guint at = 0; at < counters->fds[counter]->len; at++)
            close(g_array_index(counters->fds[counter], int, at));
        g_array_set_size(counters->fds[counter], 0);
    }
}

static bool open_aperf(struct cycle_counters *counters, const struct target *target)
{
    static const char *const names[COUNTERS] = {"aperf", "mperf", "tsc"};
    g_autoptr(GPtrArray) pmus = pmu_find("msr");
    for (int counter = 0; counter < COUNTERS; counter++) {
        const struct pmu *pmu = pmus->len ? pmus->pdata[0] : NULL;
        struct perf_event_attr attr = {.type = pmu ? pmu->type : 0};
        if (!pmu || !pmu_encode(pmu, names[counter], &attr, NULL) ||
            !open_everywhere(counters->fds[counter], target, attr)) {
            close_all(counters);
            return false;
        }
    }
    return true;
}

/* APERF comes first because it takes no counter from the samples. */
struct cycle_counters *cycle_counters_open(const struct target *target, bool follows_cpus)
{
    /* Counters that followed the threads would be read at every switch. */
    const struct target whole_cpus = {
        .kind = TARGET_CPUS, .cpus = target->cpus, .threads = target->threads};
    target = follows_cpus ? &whole_cpus : target;
    struct cycle_counters *counters = g_new0(struct cycle_counters, 1);
    for (int counter = 0; counter < COUNTERS; counter++)
        counters->fds[counter] = g_array_new(false, false, sizeof(int));
    struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
                                     .config = PERF_COUNT_HW_CPU_CYCLES};

    /* A CPU-wide event's time includes idle time, during which cycles are not counted. */
    if (!open_aperf(counters, target) &&
        (target_scope(target).cpu_wide ||
         !open_everywhere(counters->fds[COUNTER_CYCLES], target, cycles)))
        g_clear_pointer(&counters, cycle_counters_close);
    return counters;
}

void cycle_counters_close(struct cycle_counters *counters)
{
    if (!counters)
        return;
    close_all(counters);
    for (int counter = 0; counter < COUNTERS; counter++)
        g_array_unref(counters->fds[counter]);
    g_free(counters);
}

static double counts_per_ns(const GArray *fds)
{
    double count = 0, running_ns = 0;
    for (guint at = 0; at < fds->len; at++) {
        uint64_t values[2] = {0};
        kernel_perf_read(g_array_index(fds, int, at), values, sizeof(values));
        count += (double)values[0];
        running_ns += (double)values[1];
    }
    return running_ns > 0 ? count / running_ns : 0;
}

double cycle_counters_mhz(const struct cycle_counters *counters)
{
    double mhz = 1000 * counts_per_ns(counters->fds[COUNTER_CYCLES]);
    if (!counters->fds[COUNTER_MPERF]->len)
        return mhz;
    double awake = counts_per_ns(counters->fds[COUNTER_MPERF]);
    return awake > 0 ? mhz * counts_per_ns(counters->fds[COUNTER_TSC]) / awake : 0;
}

const char *cycle_counters_method(const struct cycle_counters *counters)
{
    return counters->fds[COUNTER_MPERF]->len ? "APERF/MPERF" : "cycles over time";
}
