#include "record/sources/probe/executions.h"

#include <math.h>

#include "record/sources/probe/behaviour.h"
#include "record/sources/probe/lines.h"

enum {
    LOAD_SETS = 1 << 14,
    LOAD_WAYS = 4,
    DRAWS = 4, /* Used in turn, so that samples close in time seldom share an execution. */
    PROCESS_SLOTS = 4096, /* Processes that share one only void each other's executions. */
    LEAST_NOISE_NS = 16,
    /* A load can miss at each level of two page tables. A longer timing holds an interruption. */
    MOST_MISSES = 12,
    /* About one hit in 10,000 reads as a miss, so a miss after so many hits is not believed. */
    ISOLATED_AFTER_HITS = 1024,
    /* A draw that is no longer fresh is dropped once there are this many newer timings. */
    REPLACED_AFTER_TIMINGS = 64,
    HITS_REMEMBERED = 256,
    PRIOR_HITS = 8, /* A load is taken to hit the first-level cache until it shows otherwise. */
};

/*
 * One load can go both to a few hot lines and to many cold ones. A sample that knows its address
 * draws from the executions whose lines are like its own.
 */
enum pool {
    POOL_NEW_LINES,
    POOL_RECURRING_LINES,
    POOL_ALL,
    POOLS,
};

/* The execution drawn so far from a pool whose latencies add up to `pool_ns`. */
struct draw {
    uint64_t address;
    struct timed_memory memory;
    uint64_t timed_ns;
    float ns;
    float pool_ns;
    uint32_t number; /* Among the load's timings. */
    bool is_guess;
    bool was_used;
};

/* One instruction in one thread. */
struct timed_load {
    uint64_t ip;
    uint32_t tid;
    uint32_t serial;
    uint64_t seen_ns;
    uint32_t timings;
    struct load_behaviour behaviour;
    struct draw draws[POOLS][DRAWS];

    /* Of the timings that lie within the clock's noise, the mean excess over a control. */
    float hit_excess_ns;
    uint16_t hits;

    uint16_t since_miss; /* Timings, up to ISOLATED_AFTER_HITS. */

    uint16_t turn;
};

/* The block in which a thread's last tick landed. */
struct landing {
    uint32_t tid;
    uint32_t serial;
    uint64_t seen_ns;
};

struct executions {
    struct calibration calibration;
    double l1_ns;
    double noise_ns;
    double longest_ns;
    double miss_ns; /* The least excess that is not reported as a hit. */
    GRand *random;
    uint64_t all_changed_ns;
    uint64_t changed_ns[PROCESS_SLOTS];
    struct landing landings[PROCESS_SLOTS];
    struct seen_lines lines;
    struct timed_load *loads[LOAD_SETS][LOAD_WAYS]; /* Each is allocated when it is first used. */
};

struct executions *executions_create(const struct calibration *calibration)
{
    struct executions *executions = g_new0(struct executions, 1);
    executions->calibration = *calibration;
    executions->l1_ns = calibration->l1_cycles / calibration->cycles_per_ns;
    executions->noise_ns = MAX(2 * calibration->resolution_ns, LEAST_NOISE_NS);
    executions->longest_ns = MOST_MISSES * calibration->memory_ns;
    executions->miss_ns = calibration->memory_ns / 3 - executions->l1_ns;
    executions->random = g_rand_new_with_seed(1);
    return executions;
}

void executions_destroy(struct executions *executions)
{
    if (!executions)
        return;
    for (unsigned i = 0; i < LOAD_SETS * LOAD_WAYS; i++)
        g_free(executions->loads[i / LOAD_WAYS][i % LOAD_WAYS]);
    g_rand_free(executions->random);
    g_free(executions);
}

/* The slot of the instruction's entry, or the one that it should take. */
static struct timed_load **find_slot(struct executions *executions, uint32_t tid, uint64_t ip)
{
    struct timed_load **set = executions->loads[probe_hash(ip + ((uint64_t)tid << 20)) % LOAD_SETS];
    struct timed_load **oldest = set;
    for (struct timed_load **slot = set; slot < set + LOAD_WAYS; slot++) {
        if (!*slot || ((*slot)->ip == ip && (*slot)->tid == tid))
            return slot;
        if ((*slot)->seen_ns < (*oldest)->seen_ns)
            oldest = slot;
    }
    return oldest;
}

/* Whether what was seen of a process at `seen_ns` still holds at `time`. */
static bool still_holds(const struct executions *executions, uint32_t pid, uint64_t seen_ns,
                        uint64_t time)
{
    return seen_ns + EXECUTION_LIFE_NS > time && seen_ns >= executions->all_changed_ns &&
           seen_ns >= executions->changed_ns[pid % PROCESS_SLOTS];
}

/* NULL if nothing is known of the instruction. */
static struct timed_load *find_load(struct executions *executions,
                                    const struct sampled_access *access)
{
    struct timed_load *load = *find_slot(executions, access->tid, access->ip);
    return load && load->ip == access->ip && load->tid == access->tid &&
                   still_holds(executions, access->pid, load->seen_ns, access->time)
               ? load
               : NULL;
}

static struct timed_load *enter_load(struct executions *executions,
                                     const struct probe_report *report,
                                     const struct probe_timing *timing)
{
    struct timed_load **slot = find_slot(executions, report->tid, timing->ip);
    if (!*slot)
        *slot = g_new0(struct timed_load, 1);
    struct timed_load *load = *slot;
    if (load->ip != timing->ip || load->tid != report->tid || load->serial != timing->serial ||
        !still_holds(executions, report->pid, load->seen_ns, report->start_ns))
        *load = (struct timed_load){.ip = timing->ip, .tid = report->tid, .serial = timing->serial};
    load->seen_ns = report->start_ns + report->duration_ns;
    return load;
}

static bool is_current(const struct timed_load *load, const struct draw *draw, uint64_t time)
{
    bool has_successors = load->timings - draw->number >= REPLACED_AFTER_TIMINGS;
    return draw->pool_ns > 0 &&
           draw->timed_ns + (has_successors ? EXECUTION_FRESH_NS : EXECUTION_LIFE_NS) > time;
}

/*
 * What a timing takes beside its load. It changes with the core's clock rate and with what the
 * core's other thread is doing, so each run-ahead has controls of its own. NAN if there are none.
 */
static double overhead_ns(const struct executions *executions, const struct probe_report *report)
{
    double least = INFINITY, sum = 0;
    unsigned count = 0;
    for (unsigned i = 0; i < report->count; i++) {
        if (report->timings[i].kind == TIMING_CONTROL)
            least = fmin(least, report->timings[i].ns);
    }
    /* A control can miss after all, if another core takes the line away. */
    for (unsigned i = 0; i < report->count; i++) {
        if (report->timings[i].kind == TIMING_CONTROL &&
            report->timings[i].ns < least + executions->noise_ns * 1.25) {
            sum += report->timings[i].ns;
            count++;
        }
    }
    return count ? sum / count : NAN;
}

/* One timing cannot tell a fast hit from a slow one, but the mean of many can. */
static double estimate_latency(const struct executions *executions, struct timed_load *load,
                               double excess)
{
    if (excess < executions->noise_ns) {
        load->hits = MIN(load->hits + 1, HITS_REMEMBERED);
        load->hit_excess_ns += (excess - load->hit_excess_ns) / (load->hits + PRIOR_HITS);
        excess = fmax(load->hit_excess_ns, 0);
    }
    return executions->l1_ns + excess;
}

static bool is_isolated_miss(const struct executions *executions, struct timed_load *load,
                             double excess)
{
    bool missed = excess >= executions->miss_ns, isolated = load->since_miss == ISOLATED_AFTER_HITS;
    load->since_miss = missed ? 0 : load->since_miss + !isolated;
    return missed && isolated;
}

static void add_to_pool(struct executions *executions, struct timed_load *load, enum pool pool,
                        const struct draw *candidate)
{
    for (struct draw *draw = load->draws[pool]; draw < load->draws[pool] + DRAWS; draw++) {
        float pool_ns =
            (is_current(load, draw, candidate->timed_ns) ? draw->pool_ns : 0) + candidate->ns;
        if (g_rand_int(executions->random) * 0x1p-32 * pool_ns <= candidate->ns)
            *draw = *candidate;
        draw->pool_ns = pool_ns;
    }
}

static enum pool pool_of(const struct executions *executions, uint32_t pid, uint64_t address,
                         uint64_t time)
{
    return seen_lines_recurs(&executions->lines, pid, address, time) ? POOL_RECURRING_LINES
                                                                     : POOL_NEW_LINES;
}

static void add_timing(struct executions *executions, const struct probe_report *report,
                       const struct probe_timing *timing, const struct timed_memory *memory,
                       double excess)
{
    struct timed_load *load = enter_load(executions, report, timing);
    behaviour_add(&load->behaviour, timing, excess, report->start_ns);
    if (timing->kind == TIMING_LINE_CHANGED)
        seen_lines_note_changed(&executions->lines, report->pid, timing->address, report->start_ns);
    if (timing->kind != TIMING_LOAD || is_isolated_miss(executions, load, excess))
        return;
    const struct draw candidate = {
        .address = timing->address,
        .memory = *memory,
        .timed_ns = report->start_ns,
        .ns = estimate_latency(executions, load, excess),
        .number = ++load->timings,
        .is_guess = timing->is_guess,
    };
    add_to_pool(executions, load, POOL_ALL, &candidate);
    add_to_pool(executions, load,
                pool_of(executions, report->pid, timing->address, report->start_ns), &candidate);
    seen_lines_note_timed(&executions->lines, report->pid, timing->address, report->start_ns);
}

void executions_add(struct executions *executions, const struct probe_report *report,
                    const struct timed_memory *memory)
{
    if (report->code_changed)
        executions_forget(executions, report->pid, report->start_ns);
    if (report->tick_serial)
        executions->landings[report->tid % PROCESS_SLOTS] = (struct landing){
            report->tid, report->tick_serial, report->start_ns + report->duration_ns};
    double overhead = overhead_ns(executions, report);
    bool was_disturbed =
        report->slowest_recheck_ns > overhead + executions->miss_ns + executions->noise_ns;
    for (unsigned i = 0; i < report->count; i++) {
        const struct probe_timing *timing = &report->timings[i];
        double excess = timing->ns - overhead;
        bool is_credible =
            !was_disturbed && excess > -executions->noise_ns && excess < executions->longest_ns;
        if (timing->kind != TIMING_CONTROL && (is_credible || timing->kind >= TIMING_PREFETCHED))
            add_timing(executions, report, timing, &memory[i], excess);
    }
}

void executions_forget(struct executions *executions, uint32_t pid, uint64_t time)
{
    uint64_t *changed = &executions->changed_ns[pid % PROCESS_SLOTS];
    *changed = MAX(*changed, time);
}

void executions_forget_all(struct executions *executions, uint64_t time)
{
    executions->all_changed_ns = MAX(executions->all_changed_ns, time);
}

enum inferred_level executions_level(struct executions *executions,
                                     const struct sampled_access *access)
{
    const struct seen_lines *lines = &executions->lines;
    if (access->origin &&
        seen_lines_is_contended(lines, access->pid, access->address, access->time))
        return INFERRED_CONTENDED;
    const struct timed_load *load = find_load(executions, access);
    bool recurs =
        access->origin && seen_lines_recurs(lines, access->pid, access->address, access->time);
    return load ? behaviour_level(&load->behaviour, &executions->calibration, recurs)
                : INFERRED_NOTHING;
}

/* The serial of the block in which a thread's tick landed; 0 if the probe did not see it. */
static uint32_t tick_block(const struct executions *executions, uint32_t tid, uint64_t time)
{
    const struct landing *landing = &executions->landings[tid % PROCESS_SLOTS];
    return landing->tid == tid && landing->seen_ns + SAME_TICK_NS >= time ? landing->serial : 0;
}

static void mark_used(struct timed_load *load, uint32_t number)
{
    for (unsigned pool = 0; pool < POOLS; pool++) {
        for (struct draw *draw = load->draws[pool]; draw < load->draws[pool] + DRAWS; draw++)
            draw->was_used |= draw->number == number;
    }
}

bool executions_choose(struct executions *executions, const struct sampled_access *access,
                       struct execution *chosen)
{
    struct timed_load *load = find_load(executions, access);
    if (!load)
        return false;
    /* The next execution's address says nothing of the access that the tick waited for. */
    enum pool pool = access->origin == ADDR_SAMPLED
                         ? pool_of(executions, access->pid, access->address, access->time)
                         : POOL_ALL;
    unsigned turn = load->turn++ % DRAWS;
    struct draw *draw = &load->draws[pool][turn];
    if (!is_current(load, draw, access->time))
        draw = &load->draws[POOL_ALL][turn];
    if (!is_current(load, draw, access->time))
        return false;
    bool landed_here = tick_block(executions, access->tid, access->time) == load->serial;
    *chosen = (struct execution){
        .address = draw->address,
        .timed_ns = draw->timed_ns,
        .code_seen_ns = landed_here ? access->time : load->seen_ns,
        .ns = draw->ns,
        .memory = draw->memory,
        .serial = load->serial,
        .is_guess = draw->is_guess,
        .is_reused = draw->was_used,
    };
    mark_used(load, draw->number);
    /*
     * The next pool starts with the execution just drawn. A small pool of fresh ones alone would
     * too often lack the rare slow one; with this member, draws have exactly the right
     * distribution (iterated sampling-importance-resampling).
     */
    draw->pool_ns = draw->ns;
    return true;
}
