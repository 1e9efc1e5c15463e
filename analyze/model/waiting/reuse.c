/*
 * Where each access's data comes from. A line that draws one in n of a thread's ticks recurs after
 * n ticks on average, so the gaps between recurrences give the mixture of rates among an access's
 * lines, which is fitted by expectation maximisation. Lines that share a rate of 1/n and half of
 * the ticks are n/2 in number. The most frequent are taken to fill the nearest cache, the next the
 * cache after it, and so on. Pages recur sooner than lines, so they settle the coldest rates.
 */
#include <math.h>
#include <string.h>

#include "analyze/model/waiting/state.h"
#include "util/huge_pages.h"

enum {
    /* A class of lines: its pages draw 2^-i of the ticks each, and it has 4^j lines on a page. */
    PAGE_RATES = 21,
    DENSITIES = 4,
    CLASSES = PAGE_RATES * DENSITIES,
    LINE_RATES = PAGE_RATES + 2 * (DENSITIES - 1),

    MOST_ITERATIONS = 40,
    /* An access counts for this many samples at most in what the rare ones borrow. */
    POOL_VOTES = 8,
    /* With fewer ticks before it than 2^this, that an address is new says nothing. */
    FEWEST_TICKS_LOG2 = 4,
    FEWEST_IN_POOL = 12,
    FEWEST_TIMINGS = 2,
    FEWEST_IN_WINDOW = 8,
    WALKS_IN_FLIGHT = 6,
};

/* Most data lies densely on its pages. */
static const float DENSITY_ODDS[DENSITIES] = {0.05F, 0.05F, 0.15F, 0.75F};
static const double PRIOR_SAMPLES = 1.5;
static const double PRIOR_NEIGHBOURS = 4;

/* Samples with the same two gaps. */
struct gap_cell {
    uint8_t line_gap;
    uint8_t page_gap;
    float weight;
};

struct rate_shares {
    float lines[LINE_RATES];
    float pages[PAGE_RATES];
    float count;
};

struct reuse_fit {
    struct waiting *waiting;
    float line_odds[GAP_CODES][CLASSES];
    float page_odds[GAP_CODES][CLASSES];
    float tally[GAP_CODES][GAP_CODES]; /* Empty between uses. */
    struct gap_cell cells[GAP_CODES * GAP_CODES];
    uint32_t cell_count;
    float (*priors)[CLASSES];   /* By pool. Each access's own fit starts from its pool's. */
    float (*mixtures)[CLASSES]; /* By access. */
    bool has_ticks;
    struct rate_shares everywhere;
};

static unsigned page_rate(unsigned class)
{
    return class / DENSITIES;
}

static unsigned line_rate(unsigned class)
{
    return class / DENSITIES + 2 * (class % DENSITIES);
}

/* The chance of a gap, for something that draws 2^-rate of the ticks. */
static float gap_odds(unsigned code, unsigned rate)
{
    double misses = log1p(-ldexp(0.999, -(int)rate));
    double odds =
        code < GAP_BUCKETS
            ? exp(misses * (ldexp(1, (int)code) - 1)) - exp(misses * (ldexp(2, (int)code) - 1))
            : exp(misses * (MIN(ldexp(1.5, (int)code - GAP_BUCKETS), 1 << GAP_BUCKETS) - 1.5));
    return (float)MAX(odds, 1e-12);
}

static void tally_access(struct reuse_fit *fit, const struct access_state *access, float weight)
{
    for (uint32_t at = 0; at < access->observation_count; at++) {
        const struct observation *seen = &access->observations[at];
        float *count = &fit->tally[seen->line_gap][seen->page_gap];
        if (seen->is_tick && !*count)
            fit->cells[fit->cell_count++] = (struct gap_cell){seen->line_gap, seen->page_gap, 0};
        *count += seen->is_tick ? weight : 0;
    }
}

/* Moves the tally into the cells. Returns their total weight. */
static float close_tally(struct reuse_fit *fit)
{
    float total = 0;
    for (struct gap_cell *cell = fit->cells; cell < fit->cells + fit->cell_count; cell++) {
        total += cell->weight = fit->tally[cell->line_gap][cell->page_gap];
        fit->tally[cell->line_gap][cell->page_gap] = 0;
    }
    return total;
}

/* Adds the cell's weight to the classes, as likely as each is to have given it. */
static void add_posterior(const struct reuse_fit *fit, const struct gap_cell *cell,
                          const float *mixture, float *restrict sums)
{
    float joint[CLASSES], totals[DENSITIES] = {0};
    for (unsigned class = 0; class < CLASSES; class ++)
        joint[class] = mixture[class] * fit->line_odds[cell->line_gap][class] *
                       fit->page_odds[cell->page_gap][class];
    for (unsigned class = 0; class < CLASSES; class += DENSITIES)
        for (unsigned density = 0; density < DENSITIES; density++)
            totals[density] += joint[class + density];
    float scale = cell->weight / (totals[0] + totals[1] + totals[2] + totals[3]);
    for (unsigned class = 0; class < CLASSES; class ++)
        sums[class] += joint[class] * scale;
}

static void fit_mixture(struct reuse_fit *fit, const float *prior, float *mixture)
{
    float total = close_tally(fit);
    memcpy(mixture, prior, sizeof(float[CLASSES]));
    for (unsigned turn = 0; turn < MIN(total, MOST_ITERATIONS); turn++) {
        float sums[CLASSES];
        for (unsigned class = 0; class < CLASSES; class ++)
            sums[class] = prior[class] * (float)PRIOR_SAMPLES;
        for (uint32_t at = 0; at < fit->cell_count; at++)
            add_posterior(fit, &fit->cells[at], mixture, sums);
        for (unsigned class = 0; class < CLASSES; class ++)
            mixture[class] = sums[class] / (total + (float)PRIOR_SAMPLES);
    }
    fit->cell_count = 0;
}

static uint32_t pool_of(const struct access_state *access)
{
    return access->observation_count ? access->observations[access->observation_count / 2].pool : 0;
}

/* An access with few samples borrows from the others that go to the same kind of mapping. */
static void fit_pool(struct reuse_fit *fit, const uint32_t *members, uint32_t count, float *prior)
{
    struct access_state *accesses = fit->waiting->state->accesses;
    float even[CLASSES];
    for (unsigned class = 0; class < CLASSES; class ++)
        even[class] = DENSITY_ODDS[class % DENSITIES] / PAGE_RATES;
    uint32_t telling = 0;
    for (uint32_t at = 0; at < count; at++) {
        const struct access_state *access = &accesses[members[at]];
        tally_access(fit, access,
                     MIN(1, (float)POOL_VOTES / (float)MAX(access->observation_count, 1)));
        for (uint32_t seen = 0; seen < access->observation_count; seen++)
            telling += access->observations[seen].is_tick &&
                       (access->observations[seen].page_gap < GAP_BUCKETS ||
                        access->observations[seen].page_gap >= GAP_BUCKETS + FEWEST_TICKS_LOG2);
    }
    fit->has_ticks |= fit->cell_count > 0;
    fit_mixture(fit, even, prior);
    for (uint32_t at = 0; at < count; at++)
        accesses[members[at]].lacks_evidence = telling < FEWEST_IN_POOL;
}

static void fit_access(void *data, uint32_t index)
{
    struct reuse_fit *fit = data;
    const struct access_state *access = &fit->waiting->state->accesses[index];
    tally_access(fit, access, 1);
    fit_mixture(fit, fit->priors[pool_of(access)], fit->mixtures[index]);
}

static void fit_pools(struct reuse_fit *fit)
{
    const struct waiting *waiting = fit->waiting;
    g_autofree GArray **pools = g_new0(GArray *, waiting->state->pool_count);
    for (uint32_t index = 0; index < waiting->access_count; index++) {
        GArray **pool = &pools[pool_of(&waiting->state->accesses[index])];
        *pool = *pool ?: g_array_new(false, false, sizeof(uint32_t));
        g_array_append_val(*pool, index);
    }
    for (uint32_t pool = 0; pool < waiting->state->pool_count; pool++) {
        g_autoptr(GArray) members = pools[pool];
        if (members && !waiting->state->recording->reader->cancelled)
            fit_pool(fit, (const uint32_t *)members->data, members->len, fit->priors[pool]);
    }
}

/* Lines that crowd into the same few sets take up the room of that many more. */
static void add_rates(struct rate_shares *shares, const float *mixture, double weight,
                      double crowding)
{
    for (unsigned class = 0; class < CLASSES; class ++) {
        shares->lines[line_rate(class)] += (float)(mixture[class] * weight * crowding);
        shares->pages[page_rate(class)] += (float)(mixture[class] * weight);
    }
    shares->count += (float)weight;
}

/* An access competes for the caches with the code that runs at the same time, not with all. */
static struct rate_shares find_neighbours(const struct reuse_fit *fit, uint32_t index)
{
    const struct waiting *waiting = fit->waiting;
    const struct access_state *access = &waiting->state->accesses[index];
    struct rate_shares nearby = {0};
    double crowding = waiting->accesses[index].crowding, own = 1;
    for (uint32_t at = 0; at < access->observation_count; at++) {
        uint32_t other = access->observations[at].previous - 1;
        own += other == index;
        if (other != index && other < waiting->access_count)
            add_rates(&nearby, fit->mixtures[other], 1,
                      MIN(crowding, waiting->accesses[other].crowding));
    }
    add_rates(&nearby, fit->mixtures[index], own, crowding);
    return nearby;
}

/* The bytes that are used more often than a class's, and with them its own. */
struct rank {
    double before;
    double after;
};

static double share_within(struct rank rank, double capacity)
{
    return capacity >= rank.after ? 1
                                  : MAX(capacity - rank.before, 0) / (rank.after - rank.before + 1);
}

static void rank_rates(const float *nearby, const float *everywhere, const struct reuse_fit *fit,
                       double near_count, unsigned count, double unit, struct rank *ranks)
{
    double bytes = 0;
    for (unsigned rate = 0; rate < count; rate++) {
        double share =
            (nearby[rate] + PRIOR_NEIGHBOURS * everywhere[rate] / fit->everywhere.count) /
            (near_count + PRIOR_NEIGHBOURS);
        ranks[rate].before = bytes;
        ranks[rate].after = bytes += share * unit * (double)(UINT64_C(1) << rate);
    }
}

static struct tier serve(const struct cache_model *caches, struct rank lines, struct rank pages)
{
    struct tier served = {.tlb_misses = 1 - share_within(pages, caches->tlb_bytes[1])};
    double nearer = 0;
    for (enum memory_level level = 0; level < LEVELS; level++) {
        double within = level < LEVEL_RAM ? share_within(lines, caches->bytes[level]) : 1;
        served.cost.latency += (within - nearer) * caches->costs[level].latency;
        served.cost.random += (within - nearer) * caches->costs[level].random;
        served.cost.stream += (within - nearer) * caches->costs[level].stream;
        nearer = within;
    }
    /* The measured latencies of the further caches already hold the first TLB's misses. */
    served.cost.latency =
        MAX(served.cost.latency,
            caches->costs[LEVEL_L1].latency +
                (1 - share_within(pages, caches->tlb_bytes[0])) * caches->tlb_miss[0]);
    served.cost.latency += served.tlb_misses * caches->tlb_miss[1];
    served.cost.random += served.tlb_misses * caches->tlb_miss[1] / WALKS_IN_FLIGHT;
    return served;
}

/* `weights` is by evidence. EVIDENCE_NONE gets the sum, as its ticks are like the others. */
static void add_to_tier(const struct cache_model *caches, struct access_state *access,
                        const struct tier *served, const double *weights, double part)
{
    struct tier *tier = &access->tiers[cache_level_of_latency(caches, served->cost.latency)];
    for (enum address_evidence evidence = EVIDENCE_LINE_RECURS; evidence <= EVIDENCE_NEW;
         evidence++) {
        double weight = weights[evidence] * part;
        tier->shares[evidence] += weight;
        tier->shares[EVIDENCE_NONE] += weight;
        tier->cost.latency += weight * served->cost.latency;
        tier->cost.random += weight * served->cost.random;
        tier->cost.stream += weight * served->cost.stream;
        tier->tlb_misses += weight * served->tlb_misses;
    }
}

/* Turns sums into means and shares. Evidence that no kept sample had is taken as the average. */
static void close_tiers(struct access_state *access)
{
    double totals[EVIDENCES] = {0};
    for (struct tier *tier = access->tiers; tier < access->tiers + LEVELS; tier++)
        for (enum address_evidence evidence = 0; evidence < EVIDENCES; evidence++)
            totals[evidence] += tier->shares[evidence];
    for (struct tier *tier = access->tiers; tier < access->tiers + LEVELS; tier++) {
        double weight = tier->shares[EVIDENCE_NONE];
        if (!weight)
            continue;
        tier->cost = (struct access_cost){tier->cost.latency / weight, tier->cost.random / weight,
                                          tier->cost.stream / weight};
        tier->tlb_misses /= weight;
        for (enum address_evidence evidence = 0; evidence < EVIDENCE_CONTENDED; evidence++)
            tier->shares[evidence] = totals[evidence] ? tier->shares[evidence] / totals[evidence]
                                                      : weight / totals[EVIDENCE_NONE];
    }
}

/*
 * Data that is hot for less than a tick, such as a sort's partition, never recurs. But the access's
 * addresses then follow each other more closely than chance would have it, and the window that they
 * move in is held against the caches. Gives, by evidence, the share of the ticks that are in one.
 */
static double find_window(const struct cache_model *caches, const struct access_profile *profile,
                          const struct access_state *access, double *shares)
{
    double widest = caches->bytes[LEVEL_L2], chance = 2 * widest / profile->footprint;
    if (!(chance < 0.5) || access->speed ||
        (profile->code && profile->code->motion.kind == MOTION_STEPS))
        return 0;
    double all[EVIDENCES] = {0}, near[EVIDENCES] = {0}, log_sum = 0;
    for (const struct observation *seen = access->observations;
         seen < access->observations + access->observation_count; seen++) {
        enum address_evidence evidence = evidence_of_gaps(seen->line_gap, seen->page_gap);
        double distance = fabs((double)seen->step);
        if (!seen->is_tick || !seen->step || evidence == EVIDENCE_LINE_RECURS)
            continue;
        all[evidence]++;
        near[evidence] += distance < widest;
        log_sum += distance < widest ? log(distance) : 0;
    }
    double near_count = near[EVIDENCE_PAGE_RECURS] + near[EVIDENCE_NEW];
    if (near_count < FEWEST_IN_WINDOW)
        return 0;
    for (enum address_evidence evidence = 0; evidence < EVIDENCES; evidence++)
        if (all[evidence])
            shares[evidence] = MAX(near[evidence] / all[evidence] - chance, 0) / (1 - chance);
    return exp(log_sum / near_count);
}

static void tiers_by_recurrence(struct reuse_fit *fit, uint32_t index)
{
    const struct cache_model *caches = &fit->waiting->caches;
    const struct access_profile *profile = &fit->waiting->accesses[index];
    struct access_state *access = &fit->waiting->state->accesses[index];
    float posteriors[EVIDENCES][CLASSES] = {0};
    tally_access(fit, access, 1);
    close_tally(fit);
    if (!fit->cell_count)
        return;
    for (; fit->cell_count; fit->cell_count--) {
        const struct gap_cell *cell = &fit->cells[fit->cell_count - 1];
        add_posterior(fit, cell, fit->mixtures[index],
                      posteriors[evidence_of_gaps(cell->line_gap, cell->page_gap)]);
    }

    const struct rate_shares nearby = find_neighbours(fit, index);
    struct rank lines[LINE_RATES], pages[PAGE_RATES];
    rank_rates(nearby.lines, fit->everywhere.lines, fit, nearby.count, LINE_RATES,
               caches->line_size, lines);
    /* The kernel's own data is on huge pages. */
    rank_rates(nearby.pages, fit->everywhere.pages, fit, nearby.count, PAGE_RATES,
               profile->address >> 63 ? 0 : SMALL_PAGE, pages);
    /* In a walk down columns, all but a line's first access come back to it one column later. */
    double sweep_pages =
        profile->sweep_bytes / caches->line_size * (double)MIN(llabs(profile->stride), SMALL_PAGE);
    double sweep_lines = profile->sweep_bytes * profile->crowding;
    struct tier swept = serve(caches, (struct rank){sweep_lines / 2, sweep_lines},
                              (struct rank){sweep_pages / 2, sweep_pages});
    double unswept = profile->sweep_bytes ? access->first_touch : 1;
    double in_window[EVIDENCES] = {0}, window = find_window(caches, profile, access, in_window);
    struct rank window_rank = {window / 2, window};
    struct tier windowed = serve(caches, window_rank, window_rank);

    for (unsigned class = 0; class < CLASSES; class ++) {
        double weights[EVIDENCES], sum = 0;
        for (enum address_evidence evidence = 0; evidence < EVIDENCES; evidence++)
            sum += weights[evidence] = posteriors[evidence][class];
        if (sum < 1e-3)
            continue;
        /* The few ways of one set go to whichever lines came last, not to the slightly more
         * frequent. */
        unsigned rate =
            MIN(line_rate(class) + (profile->crowding >= HEAVY_CROWDING ? 2 : 0), LINE_RATES - 1);
        struct tier served = serve(caches, lines[rate], pages[page_rate(class)]);
        if (window && windowed.cost.latency < served.cost.latency) {
            double moved[EVIDENCES];
            for (enum address_evidence evidence = 0; evidence < EVIDENCES; evidence++)
                weights[evidence] -= moved[evidence] = weights[evidence] * in_window[evidence];
            add_to_tier(caches, access, &windowed, moved, 1);
        }
        add_to_tier(caches, access, &served, weights, unswept);
        if (unswept < 1)
            add_to_tier(caches, access, &swept, weights, 1 - unswept);
    }
    close_tiers(access);
}

/* Real levels take the place of the addresses' evidence. The TLB's part is still theirs. */
static void tiers_by_timings(const struct cache_model *caches, struct access_state *access)
{
    double total = access->timed_contended;
    for (enum memory_level level = 0; level < LEVELS; level++)
        total += access->timed[level];
    access->contended_share = access->timed_contended / total;
    access->lacks_evidence = false;
    for (enum memory_level level = 0; level < LEVELS; level++) {
        struct tier *tier = &access->tiers[level];
        tier->cost = caches->costs[level];
        if (access->timed[level])
            tier->cost.latency = access->timed_cycles[level] / access->timed[level];
        for (enum address_evidence evidence = 0; evidence < EVIDENCE_CONTENDED; evidence++)
            tier->shares[evidence] = access->timed[level] / total;
    }
}

static void find_tiers(void *data, uint32_t index)
{
    struct reuse_fit *fit = data;
    struct access_state *access = &fit->waiting->state->accesses[index];
    tiers_by_recurrence(fit, index);
    bool has_addresses = access->ns[EVIDENCE_NONE] <
                         4 * (access->ns[EVIDENCE_LINE_RECURS] + access->ns[EVIDENCE_PAGE_RECURS] +
                              access->ns[EVIDENCE_NEW]);
    bool is_timed = has_addresses
                        ? access->is_timed_by_hardware && access->timed_count >= FEWEST_TIMINGS
                        : access->timed_count;
    access->lacks_addresses = !has_addresses && !is_timed;
    if (is_timed)
        tiers_by_timings(&fit->waiting->caches, access);
}

void waiting_find_tiers(struct waiting *waiting)
{
    g_autofree struct reuse_fit *fit = g_new0(struct reuse_fit, 1);
    g_autofree float(*mixtures)[CLASSES] = g_malloc_n(waiting->access_count, sizeof(*mixtures));
    g_autofree float(*priors)[CLASSES] = g_malloc_n(waiting->state->pool_count, sizeof(*priors));
    huge_pages_request(mixtures, waiting->access_count * sizeof(*mixtures));
    *fit = (struct reuse_fit){.waiting = waiting, .priors = priors, .mixtures = mixtures};
    for (unsigned code = 0; code < GAP_CODES; code++) {
        for (unsigned class = 0; class < CLASSES; class ++) {
            fit->line_odds[code][class] = gap_odds(code, line_rate(class));
            fit->page_odds[code][class] = gap_odds(code, page_rate(class));
        }
    }
    fit_pools(fit);
    if (fit->has_ticks)
        waiting_for_each_access(waiting, fit_access, fit, sizeof(*fit));
    if (waiting->state->recording->reader->cancelled)
        return;
    for (uint32_t index = 0; fit->has_ticks && index < waiting->access_count; index++)
        add_rates(&fit->everywhere, mixtures[index], waiting->state->accesses[index].rows, 1);
    waiting_for_each_access(waiting, find_tiers, fit, sizeof(*fit));
}
