#include "record/sources/probe/executions.h"

#include <math.h>

enum {
    SITE_SETS = 1 << 13,
    SITE_WAYS = 4,
    DRAWS = 4, /* Used in turn, so that samples close in time seldom share an execution. */
    PROCESS_SLOTS = 4096, /* Processes that share one only void each other's executions. */
    LEAST_NOISE_NS = 16,
    /* A load can miss at each level of two page tables. A longer timing holds an interruption. */
    MOST_MISSES = 12,
    /* About one hit in 10,000 reads as a miss, so a miss after so many hits is not believed. */
    LONELY_AFTER_HITS = 1024,
    HITS_REMEMBERED = 256,
    PRIOR_HITS = 8, /* A site is taken to hit the first-level cache until it shows otherwise. */
};

/* The execution drawn so far from a pool whose latencies add up to `pool_ns`. */
struct draw {
    uint64_t address;
    struct timed_memory place;
    uint64_t timed_ns;
    float ns;
    float pool_ns;
};

/* One instruction in one thread. */
struct timed_load {
    uint64_t ip;
    uint32_t tid;
    uint32_t serial;
    uint64_t seen_ns;
    struct draw draws[DRAWS];

    /* Of the timings that lie within the clock's noise, the mean excess over a control. */
    float hit_excess_ns;
    uint16_t hits;

    uint16_t since_miss; /* Timings, up to LONELY_AFTER_HITS. */

    uint16_t turn;
};

/* The block in which a thread's last tick landed. */
struct landing {
    uint32_t tid;
    uint32_t serial;
    uint64_t seen_ns;
};

struct executions {
    double l1_ns;
    double noise_ns;
    double longest_ns;
    double miss_ns; /* The least excess that is not reported as a hit. */
    GRand *random;
    uint64_t all_changed_ns;
    uint64_t changed_ns[PROCESS_SLOTS];
    struct landing landings[PROCESS_SLOTS];
    struct timed_load sites[SITE_SETS][SITE_WAYS];
};

struct executions *executions_create(const struct calibration *calibration)
{
    struct executions *executions = g_new0(struct executions, 1);
    executions->l1_ns = calibration->l1_cycles / calibration->cycles_per_ns;
    executions->noise_ns = MAX(2 * calibration->resolution_ns, LEAST_NOISE_NS);
    executions->longest_ns = MOST_MISSES * calibration->memory_ns;
    executions->miss_ns = calibration->memory_ns / 3 - executions->l1_ns;
    executions->random = g_rand_new_with_seed(1);
    return executions;
}

void executions_destroy(struct executions *executions)
{
    if (executions)
        g_rand_free(executions->random);
    g_free(executions);
}

/* The instruction's site, or the one that it should replace. */
static struct timed_load *find_site(struct executions *executions, uint32_t tid, uint64_t ip)
{
    struct timed_load *set = executions->sites[probe_hash(ip + ((uint64_t)tid << 20)) % SITE_SETS];
    struct timed_load *oldest = set;
    for (struct timed_load *site = set; site < set + SITE_WAYS; site++) {
        if (site->ip == ip && site->tid == tid)
            return site;
        if (site->seen_ns < oldest->seen_ns)
            oldest = site;
    }
    return oldest;
}

static bool is_current(const struct executions *executions, const struct draw *draw, uint32_t pid,
                       uint64_t time)
{
    return draw->pool_ns > 0 && draw->timed_ns + EXECUTION_LIFE_NS > time &&
           draw->timed_ns >= executions->all_changed_ns &&
           draw->timed_ns >= executions->changed_ns[pid % PROCESS_SLOTS];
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
        if (!report->timings[i].ip)
            least = fmin(least, report->timings[i].ns);
    }
    /* A control can miss after all, if another core takes the line away. */
    for (unsigned i = 0; i < report->count; i++) {
        if (!report->timings[i].ip && report->timings[i].ns < least + executions->noise_ns * 1.25) {
            sum += report->timings[i].ns;
            count++;
        }
    }
    return count ? sum / count : NAN;
}

/* One timing cannot tell a fast hit from a slow one, but the mean of many can. */
static double estimate_latency(const struct executions *executions, struct timed_load *site,
                               double excess)
{
    if (excess < executions->noise_ns) {
        site->hits = MIN(site->hits + 1, HITS_REMEMBERED);
        site->hit_excess_ns += (excess - site->hit_excess_ns) / (site->hits + PRIOR_HITS);
        excess = fmax(site->hit_excess_ns, 0);
    }
    return executions->l1_ns + excess;
}

static bool is_lonely_miss(const struct executions *executions, struct timed_load *site,
                           double excess)
{
    bool missed = excess >= executions->miss_ns, lonely = site->since_miss == LONELY_AFTER_HITS;
    site->since_miss = missed ? 0 : site->since_miss + !lonely;
    return missed && lonely;
}

void executions_add(struct executions *executions, const struct probe_report *report,
                    const struct timed_memory *places)
{
    if (report->code_changed)
        executions_forget(executions, report->pid, report->start_ns);
    if (report->tick_serial)
        executions->landings[report->tid % PROCESS_SLOTS] = (struct landing){
            report->tid, report->tick_serial, report->start_ns + report->duration_ns};
    double overhead = overhead_ns(executions, report);
    if (report->slowest_recheck_ns > overhead + executions->miss_ns + executions->noise_ns)
        return;
    for (unsigned i = 0; i < report->count; i++) {
        const struct probe_timing *timing = &report->timings[i];
        double excess = timing->ns - overhead;
        if (!timing->ip || !(excess > -executions->noise_ns && excess < executions->longest_ns))
            continue;
        struct timed_load *site = find_site(executions, report->tid, timing->ip);
        if (site->ip != timing->ip || site->tid != report->tid || site->serial != timing->serial)
            *site =
                (struct timed_load){.ip = timing->ip, .tid = report->tid, .serial = timing->serial};
        site->seen_ns = report->start_ns + report->duration_ns;
        if (is_lonely_miss(executions, site, excess))
            continue;
        float ns = estimate_latency(executions, site, excess);
        for (struct draw *draw = site->draws; draw < site->draws + DRAWS; draw++) {
            bool current = is_current(executions, draw, report->pid, report->start_ns);
            draw->pool_ns = (current ? draw->pool_ns : 0) + ns;
            if (g_rand_int(executions->random) * 0x1p-32 * draw->pool_ns <= ns)
                *draw =
                    (struct draw){timing->address, places[i], report->start_ns, ns, draw->pool_ns};
        }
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

bool executions_choose(struct executions *executions, uint32_t pid, uint32_t tid, uint64_t ip,
                       uint64_t time, struct execution *chosen)
{
    struct timed_load *site = find_site(executions, tid, ip);
    struct draw *draw = &site->draws[site->turn++ % DRAWS];
    if (site->ip != ip || site->tid != tid || !is_current(executions, draw, pid, time))
        return false;
    const struct landing *landing = &executions->landings[tid % PROCESS_SLOTS];
    bool landed_here = landing->tid == tid && landing->serial == site->serial;
    *chosen = (struct execution){draw->address, draw->timed_ns,
                                 MAX(site->seen_ns, landed_here ? landing->seen_ns : 0), draw->ns,
                                 draw->place};
    /*
     * The next pool starts with the execution just drawn. A small pool of fresh ones alone would
     * too often lack the rare slow one; with this member, draws have exactly the right
     * distribution (iterated sampling-importance-resampling).
     */
    draw->pool_ns = draw->ns;
    return true;
}
