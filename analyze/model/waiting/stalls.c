/*
 * How much of the time at an access that misses would go if it hit. Not all of it: a hit takes time
 * too, and work that the processor did during the miss would then show.
 */
#include <math.h>

#include "analyze/model/waiting/state.h"

enum {
    /* The instructions this near to an access, some twenty, run about as often as it does. */
    NEARBY_BYTES = 40,
    /* Misses in one set have so few ways to fill that they hardly overlap. */
    OVERLAP_IN_ONE_SET = 4,
};

/* What a hit draws of the ticks, against all of those instructions together. */
static const double HIT_OVER_NEARBY = 0.3;

/* Besides its latency, an access that is waited for pays for the start after a wrong guess. */
static const double RESTART_CYCLES = 6;

/* A line that a stream brings in keeps loads out of the first cache for a part of that time. */
static const double FILL_IN_THE_WAY = 0.3;

/* A line that was written must also go back, which partly overlaps the next fetch. */
static const double WRITE_BACK = 1.4;

/* A real miss may take this many times as long as the model says. */
static const double LATENCY_ERROR = 3;

/* How far off the rules were seen to be, as shares of the time in question. */
static const double DOUBTS[LEVELS] = {0, 0.3, 0.25, 0.1};
static const double DOUBT_IF_TIMED = 0.08;

static double missing_ns(const struct access_state *access)
{
    double ns = 0;
    for (enum memory_level level = LEVEL_L2; level < LEVELS; level++)
        ns += tier_ns(access, &access->tiers[level]);
    return ns * (access->follows_lines ? access->first_touch : 1);
}

static double contended_ns(const struct access_state *access)
{
    return access->ns[EVIDENCE_CONTENDED] + access->contended_share * access_ns(access);
}

/* The time of the instructions around an access, apart from their own misses. */
static double nearby_ns(const struct waiting *waiting, const struct access_profile *profile)
{
    const struct waiting_state *state = waiting->state;
    const struct instruction_time *own = &waiting->instructions[profile->instruction];
    double ns = 0;
    for (uint32_t at = waiting_first_placed(waiting, own->binary,
                                            MAX(own->offset, NEARBY_BYTES) - NEARBY_BYTES);
         at < state->placed_count; at++) {
        const struct instruction_time *other = &waiting->instructions[state->by_place[at].id];
        if (other->binary != own->binary || other->offset > own->offset + NEARBY_BYTES)
            break;
        const struct access_state *access =
            other->access ? &state->accesses[other->access - 1] : NULL;
        if (!access)
            ns += other->ns;
        else if (other->access != own->access && access_ns(access) && !access->lacks_addresses)
            ns += other->ns * (1 - (missing_ns(access) + contended_ns(access)) / access_ns(access));
    }
    return ns;
}

/* For code with branches and calls, in which each miss is mostly waited for on its own. */
static void judge_alone(void *data, uint32_t index)
{
    const struct waiting *waiting = data;
    const struct cache_model *caches = &waiting->caches;
    struct access_state *access = &waiting->state->accesses[index];
    double hit = caches->costs[LEVEL_L1].latency, missing = missing_ns(access);
    double beyond_hits = access->follows_lines ? access->first_touch : 1;
    if (missing && !access->follows_lines)
        beyond_hits = MAX(0, 1 - HIT_OVER_NEARBY * nearby_ns(waiting, &waiting->accesses[index]) /
                                     access_ns(access));
    for (enum memory_level level = LEVEL_L2; level < LEVELS; level++) {
        struct tier *tier = &access->tiers[level];
        tier->waits = MIN(beyond_hits,
                          MAX(tier->cost.latency - hit, 0) / (tier->cost.latency + RESTART_CYCLES));
        tier->doubt = DOUBTS[level] * MAX(beyond_hits, 0.5);
    }
    /* A line comes from another core's cache a little more slowly than from the shared one. */
    double transfer = 1.5 * caches->costs[LEVEL_L3].latency;
    access->contention_waits = transfer / (transfer + caches->instructions.atomic);
    access->contention_doubt = DOUBTS[LEVEL_L3];
}

/* The cycles of a round in which the access's lines arrive as fast as that tier can give them. */
static double fetch_cycles(const struct waiting *waiting, uint32_t index, const struct tier *tier)
{
    const struct access_profile *profile = &waiting->accesses[index];
    const struct access_state *access = &waiting->state->accesses[index];
    bool is_stream = profile->stride && llabs(profile->stride) <= waiting->caches.line_size;
    double each =
        is_stream ? tier->cost.stream : tier->cost.random * (profile->writes ? WRITE_BACK : 1);
    if (profile->crowding >= HEAVY_CROWDING)
        each = MAX(each, tier->cost.latency / OVERLAP_IN_ONE_SET);
    return access->lines_a_round * each;
}

static double usual_fetch_cycles(const struct waiting *waiting, uint32_t index)
{
    const struct access_state *access = &waiting->state->accesses[index];
    double cycles = 0;
    for (enum memory_level level = LEVEL_L2; level < LEVELS; level++)
        if (access->tiers[level].shares[EVIDENCE_NONE] > 0.5)
            cycles = fetch_cycles(waiting, index, &access->tiers[level]);
    return cycles;
}

struct loop_totals {
    double stalled_ns;     /* At accesses that miss or are contended. */
    double fetch_cycles;   /* Of a round, for all its accesses. */
    double slowest_cycles; /* Of a round whose misses do not overlap at all. */
    double round_cycles;   /* Measured; 0 if not. */
};

static struct loop_totals add_up_loop(const struct waiting *waiting,
                                      const struct studied_loop *loop)
{
    struct loop_totals totals = {.round_cycles = loop->round_ns * waiting->caches.ghz};
    for (guint at = 0; at < loop->accesses->len; at++) {
        uint32_t index = g_array_index(loop->accesses, uint32_t, at);
        const struct access_state *access = &waiting->state->accesses[index];
        double slowest = contended_ns(access) > 0 ? INFINITY : 0;
        for (enum memory_level level = LEVEL_L2; level < LEVELS; level++)
            if (access->tiers[level].shares[EVIDENCE_NONE] > 0.05)
                slowest = MAX(slowest, access->tiers[level].cost.latency);
        totals.stalled_ns += missing_ns(access) + contended_ns(access);
        totals.fetch_cycles += usual_fetch_cycles(waiting, index);
        /* Addresses that agree in their low bits also hold each other up in the store buffer. */
        double error =
            LATENCY_ERROR * (waiting->accesses[index].crowding >= HEAVY_CROWDING ? 3 : 1);
        totals.slowest_cycles += error * slowest * access->lines_a_round;
    }
    return totals;
}

/*
 * A loop with one way round would take `hit` cycles a round if all its accesses hit, and waits for
 * the rest. That waiting is shared among the accesses that miss.
 */
static void judge_in_loop(const struct waiting *waiting, uint32_t index,
                          const struct loop_totals *totals)
{
    const struct instruction_costs *costs = &waiting->caches.instructions;
    struct access_profile *profile = &waiting->accesses[index];
    struct access_state *access = &waiting->state->accesses[index];
    double hit = access_round_cycles(profile->code, costs, costs->load);
    /* A round that seems much faster than it can be was measured across a restart. */
    double measured = profile->round_cycles =
        totals->round_cycles > hit / 2 ? totals->round_cycles : 0;
    profile->loop_ns = access->loop->ns;
    const struct access_code *code = profile->code;
    bool is_modelled = code->is_straight && !profile->is_short_run &&
                       (!code->data_branches || code->motion.kind == MOTION_CHASE);
    if (!totals->stalled_ns || (!is_modelled && !measured))
        return;
    double spread = access->loop->ns / totals->stalled_ns;
    double lost = measured ? CLAMP(measured - hit, 0, totals->slowest_cycles) / measured : 0;
    double first_touch = access->follows_lines ? access->first_touch : 1;

    for (enum memory_level level = LEVEL_L2; level < LEVELS; level++) {
        struct tier *tier = &access->tiers[level];
        double share = lost;
        if (!measured && tier->shares[EVIDENCE_NONE]) {
            double fetching = totals->fetch_cycles - usual_fetch_cycles(waiting, index) +
                              fetch_cycles(waiting, index, tier);
            double chain = access_round_cycles(profile->code, costs, tier->cost.latency);
            double in_the_way = profile->pattern == PATTERN_SEQUENTIAL ||
                                        llabs(profile->stride) == waiting->caches.line_size
                                    ? FILL_IN_THE_WAY * MIN(hit, fetching)
                                    : 0;
            share = 1 - hit / (MAX(MAX(chain, hit), fetching) + in_the_way);
        }
        double waits = first_touch * MIN(share * spread, 1);
        if (code->data_branches && tier->cost.latency)
            waits = MIN(waits, MAX(1 - costs->load / tier->cost.latency, 0));
        tier->waits = is_modelled ? waits : MIN(waits, tier->waits);
        tier->doubt = is_modelled && measured ? MIN(DOUBT_IF_TIMED, tier->doubt) : tier->doubt;
    }
    if (measured) {
        access->contention_waits = MIN(lost * spread, is_modelled ? 1 : access->contention_waits);
        access->contention_doubt = is_modelled ? DOUBT_IF_TIMED : access->contention_doubt;
    }
}

/*
 * Stores wait in a buffer, so the ticks of a stream of them do not pile on a line's first. Where it
 * goes nearly as fast as memory can, the loop's speed alone says how much is waiting.
 */
static void judge_fast_stores(const struct waiting *waiting, uint32_t index)
{
    const struct access_profile *profile = &waiting->accesses[index];
    struct access_state *access = &waiting->state->accesses[index];
    double fastest =
        waiting->caches.line_size * waiting->caches.ghz / waiting->caches.costs[LEVEL_RAM].stream;
    if (access->follows_lines && profile->writes && access->loop && access->loop->round_ns &&
        profile->code->is_straight && !profile->code->data_branches &&
        fabs(access->speed) > fastest / 2)
        access->first_touch = 1;
}

void waiting_find_stalls(struct waiting *waiting)
{
    for (uint32_t index = 0; index < waiting->access_count; index++)
        judge_fast_stores(waiting, index);
    waiting_for_each_access(waiting, judge_alone, waiting, 0);
    for (guint at = 0; at < waiting->state->loops->len; at++) {
        const struct studied_loop *loop = waiting->state->loops->pdata[at];
        struct loop_totals totals = add_up_loop(waiting, loop);
        for (guint member = 0; member < loop->accesses->len; member++)
            judge_in_loop(waiting, g_array_index(loop->accesses, uint32_t, member), &totals);
    }
}
