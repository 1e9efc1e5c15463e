#include "record/sources/probe/behaviour.h"

enum {
    RUNS_REMEMBERED = 16,
    TIMINGS_REMEMBERED = 256,
    /*
     * A look-ahead can pass the end of the array or the row. It counts only where the load has
     * moved this many times as far since the previous run-ahead.
     */
    PROGRESS_PER_LOOK_AHEAD = 8,
    /* A shorter look-ahead means several executions on each page, which prefetchers follow. */
    DENSE_LOOK_AHEAD_BYTES = 48 << 10,
};

static void add_to_mean(struct recent_mean *mean, double value, unsigned remembered)
{
    mean->count = MIN(mean->count + 1, remembered);
    mean->value += (value - mean->value) / mean->count;
}

static uint64_t distance_between(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

static void add_load(struct load_behaviour *load, uint64_t address, double excess_ns,
                     uint64_t run_ns)
{
    if (load->last_run_ns && load->last_run_ns != run_ns) {
        load->progress = distance_between(address, load->last_address);
        if (load->last_look_ahead_ns < load->last_run_ns)
            add_to_mean(&load->strided, false, RUNS_REMEMBERED);
    }
    load->last_address = address;
    load->last_run_ns = run_ns;
    add_to_mean(&load->excess_ns, excess_ns, TIMINGS_REMEMBERED);
}

static void add_look_ahead(struct load_behaviour *load, uint64_t address, double excess_ns,
                           uint64_t run_ns)
{
    uint64_t distance = distance_between(address, load->last_address);
    load->last_look_ahead_ns = run_ns;
    if (load->last_run_ns != run_ns || distance > load->progress / PROGRESS_PER_LOOK_AHEAD)
        return;
    load->is_dense = distance < DENSE_LOOK_AHEAD_BYTES;
    add_to_mean(&load->strided, true, RUNS_REMEMBERED);
    add_to_mean(&load->look_ahead_excess_ns, excess_ns, RUNS_REMEMBERED);
}

void behaviour_add(struct load_behaviour *load, const struct probe_timing *timing, double excess_ns,
                   uint64_t run_ns)
{
    switch (timing->kind) {
    case TIMING_LOAD:
        add_load(load, timing->address, excess_ns, run_ns);
        add_to_mean(&load->prefetched, false, TIMINGS_REMEMBERED);
        break;
    case TIMING_PREFETCHED:
        add_to_mean(&load->prefetched, true, TIMINGS_REMEMBERED);
        break;
    case TIMING_LOOK_AHEAD:
        add_look_ahead(load, timing->address, excess_ns, run_ns);
        break;
    default:
        add_to_mean(&load->contended, timing->kind == TIMING_LINE_CHANGED, RUNS_REMEMBERED);
    }
}

enum inferred_level behaviour_level(const struct load_behaviour *load,
                                    const struct calibration *calibration, bool recurs)
{
    if (load->contended.value > 0.5)
        return INFERRED_CONTENDED;
    /* The few that were not prefetched would get all of the samples, since they alone are slow. */
    if (load->prefetched.value > 0.25)
        return INFERRED_PREFETCHED;
    double source_ns = load->look_ahead_excess_ns.value;
    bool is_near = source_ns < calibration->memory_ns / 16;
    bool prefetcher_helps = load->is_dense || load->excess_ns.value < source_ns / 2;
    if (recurs || load->strided.value <= 0.5 || is_near || !prefetcher_helps)
        return INFERRED_NOTHING;
    switch (calibration_level(calibration, source_ns)) {
    case INFERRED_CACHE:
        return INFERRED_CACHE_STREAM;
    case INFERRED_SLOW_CACHE:
        return INFERRED_SLOW_CACHE_STREAM;
    default:
        return INFERRED_MEMORY_STREAM;
    }
}
