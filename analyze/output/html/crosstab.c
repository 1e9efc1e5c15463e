#include "analyze/output/html/crosstab.h"

#include "analyze/engine/attributes.h"
#include "analyze/engine/scan.h"
#include "analyze/engine/units.h"

enum {
    /* Each has its own copy of every count. */
    MOST_COUNTERS = 4
};

struct counter {
    _Alignas(128) struct crosstab crosstab; /* Each worker has its own cache lines. */
    const struct crosstab_plan *plan;
    const struct matcher *matcher;
    const struct field *weight;
    uint64_t steps_in_a_unit; /* Of that field. */
};

uint64_t latency_bucket_start(unsigned bucket)
{
    return bucket < 2 ? bucket : (uint64_t)(2 + bucket % 2) << (bucket / 2 - 1);
}

static unsigned latency_bucket(uint64_t latency)
{
    if (latency < 2)
        return (unsigned)latency;
    unsigned top = 63 - (unsigned)__builtin_clzll(latency);
    return MIN(2 * top + (latency >> (top - 1) & 1), LATENCY_BUCKETS - 1);
}

static size_t profile_length(const struct crosstab_plan *plan)
{
    return plan->times->columns + 1 + plan->addresses.rows +
           (size_t)crosstab_level_count(plan) * LATENCY_BUCKETS * 2;
}

static size_t profile_count(const struct crosstab_plan *plan)
{
    return 1 + (size_t)plan->facet_count * plan->profiled_rows;
}

static size_t heat_length(const struct crosstab_plan *plan)
{
    return (size_t)plan->addresses.rows * (plan->times->columns + 1);
}

static inline struct profile profile_at(const struct crosstab *crosstab,
                                        const struct crosstab_plan *plan, size_t index)
{
    struct profile profile = {.by_column = crosstab->profiles + index * profile_length(plan)};
    profile.by_address = profile.by_column + plan->times->columns + 1;
    profile.by_latency = profile.by_address + plan->addresses.rows;
    profile.accesses = profile.by_latency + (size_t)crosstab_level_count(plan) * LATENCY_BUCKETS;
    return profile;
}

struct profile crosstab_whole_profile(const struct crosstab *crosstab,
                                      const struct crosstab_plan *plan)
{
    return profile_at(crosstab, plan, 0);
}

struct profile crosstab_profile(const struct crosstab *crosstab, const struct crosstab_plan *plan,
                                uint32_t facet, uint32_t row)
{
    return profile_at(crosstab, plan, 1 + (size_t)facet * plan->profiled_rows + row);
}

struct pair crosstab_pair(const struct crosstab *crosstab, uint32_t index)
{
    struct pair pair;
    memcpy(&pair, interner_key(&crosstab->pairs, index), sizeof(pair));
    return pair;
}

static inline void figures_add(struct figures *figures, const struct figures *more)
{
    figures->samples += more->samples;
    figures->cost += more->cost;
    figures->accesses += more->accesses;
    figures->latency += more->latency;
    figures->probed += more->probed;
    figures->timings += more->timings;
}

static inline void count_pair(struct crosstab *crosstab, uint64_t key,
                              const struct figures *figures)
{
    bool added;
    uint32_t index = interner_add(&crosstab->pairs, &key, 1, &added);
    if (added)
        g_array_append_val(crosstab->pair_figures, *figures);
    else
        figures_add(&g_array_index(crosstab->pair_figures, struct figures, index), figures);
}

static uint64_t key_of(struct pair pair)
{
    uint64_t key;
    G_STATIC_ASSERT(sizeof(pair) == sizeof(key));
    memcpy(&key, &pair, sizeof(key));
    return key;
}

/* In passes, so that the look-ups wait for memory side by side. */
static void count_pairs(struct crosstab *crosstab, const uint64_t *keys, size_t count,
                        const struct figures *figures)
{
    for (size_t at = 0; at < count && crosstab->pairs.count; at++)
        __builtin_prefetch(&g_array_index(crosstab->pair_figures, struct figures,
                                          interner_guess(&crosstab->pairs, &keys[at], 1)));
    for (size_t at = 0; at < count; at++)
        count_pair(crosstab, keys[at], figures);
}

/* Where a sample lies in a profile. */
struct spot {
    uint32_t column;
    uint32_t address;
    uint32_t latency;
};

static inline void count_in_profile(struct profile profile, struct spot spot,
                                    const struct figures *figures)
{
    profile.by_column[spot.column] += figures->cost;
    profile.by_address[spot.address] += figures->cost;
    if (figures->accesses > 0) {
        profile.by_latency[spot.latency] += figures->cost;
        profile.accesses[spot.latency] += figures->accesses;
    }
}

static void count_in_facets(struct counter *counter, const struct sample *sample, struct spot spot,
                            const struct figures *figures)
{
    const struct crosstab_plan *plan = counter->plan;
    struct crosstab *crosstab = &counter->crosstab;
    uint16_t rows[MOST_FACETS];
    uint64_t pairs[MOST_FACETS * MOST_FACETS / 2];
    size_t pair_count = 0;
    for (uint16_t facet = 0; facet < plan->facet_count; facet++) {
        uint16_t row = rows[facet] = (uint16_t)facet_row(&plan->facets[facet], sample);
        figures_add(&crosstab->rows[facet][row], figures);
        if (row == plan->facets[facet].count)
            continue;
        if (row < plan->profiled_rows)
            count_in_profile(crosstab_profile(crosstab, plan, facet, row), spot, figures);
        for (uint16_t earlier = 0; earlier < facet; earlier++) {
            if (rows[earlier] < plan->facets[earlier].count) {
                pairs[pair_count] = key_of((struct pair){{earlier, facet}, {rows[earlier], row}});
                interner_prefetch(&crosstab->pairs, &pairs[pair_count++], 1);
            }
        }
    }
    count_pairs(crosstab, pairs, pair_count, figures);
}

/*
 * Where the timer ran faster, more cells would be lit, each more faintly, which looks like a phase
 * of the program. So there only one tick in several is drawn, and stands for the others.
 */
static double heat_factor(const struct time_axis *times, const struct event *event,
                          const struct sample *sample)
{
    struct maybe time = sample->inputs[INPUT_TIME];
    uint64_t period = sample->inputs[INPUT_PERIOD].value;
    if (!source_abilities[event->source].ticks || !time.known || !period ||
        times->longest_tick_ns <= period)
        return 1;
    uint64_t factor = times->longest_tick_ns / period;
    return time.value / period % factor ? 0 : (double)factor;
}

static void count_sample(void *worker, const struct sample *sample)
{
    struct counter *counter = worker;
    const struct crosstab_plan *plan = counter->plan;
    const struct summary *summary = plan->summary;
    uint32_t event;
    struct sums sums;
    if (!sample_sums(summary->recording, sample, &event, &sums) || !summary->ranked[event] ||
        matcher_judge(counter->matcher, sample) != VERDICT_SHOWN)
        return;

    struct datum weight = field_datum(counter->weight, sample);
    double accesses = !weight.known ? 0 : summary->estimated ? sums.accesses : 1;
    struct figures figures = {
        1,           ranked_cost(summary, &sums),
        accesses,    accesses * (double)weight.number / (double)counter->steps_in_a_unit,
        sums.probed, sums.timings};
    struct spot spot = {time_axis_column(plan->times, sample->inputs[INPUT_TIME]),
                        address_axis_row(&plan->addresses, sample),
                        (plan->levels ? facet_row(plan->levels, sample) : 0) * LATENCY_BUCKETS +
                            latency_bucket(weight.number / counter->steps_in_a_unit)};

    struct crosstab *crosstab = &counter->crosstab;
    figures_add(&crosstab->whole, &figures);
    crosstab->heat[(size_t)spot.address * (plan->times->columns + 1) + spot.column] +=
        figures.cost * heat_factor(plan->times, &summary->recording->events[event], sample);
    count_in_profile(crosstab_whole_profile(crosstab, plan), spot, &figures);
    count_in_facets(counter, sample, spot, &figures);
}

static void crosstab_init(struct crosstab *crosstab, const struct crosstab_plan *plan)
{
    *crosstab = (struct crosstab){
        .heat = g_new0(double, heat_length(plan)),
        .pair_figures = g_array_new(false, false, sizeof(struct figures)),
        .profiles = g_new0(double, profile_count(plan) * profile_length(plan)),
    };
    interner_init(&crosstab->pairs, 1);
    for (uint32_t facet = 0; facet < plan->facet_count; facet++)
        crosstab->rows[facet] = g_new0(struct figures, plan->facets[facet].count + 1UL);
}

void crosstab_deinit(struct crosstab *crosstab)
{
    for (uint32_t facet = 0; facet < MOST_FACETS; facet++)
        g_free(crosstab->rows[facet]);
    g_free(crosstab->heat);
    interner_deinit(&crosstab->pairs);
    g_array_unref(crosstab->pair_figures);
    g_free(crosstab->profiles);
}

static void crosstab_merge(struct crosstab *crosstab, const struct crosstab *more,
                           const struct crosstab_plan *plan)
{
    figures_add(&crosstab->whole, &more->whole);
    for (uint32_t facet = 0; facet < plan->facet_count; facet++)
        for (uint32_t row = 0; row <= plan->facets[facet].count; row++)
            figures_add(&crosstab->rows[facet][row], &more->rows[facet][row]);
    for (size_t at = 0; at < heat_length(plan); at++)
        crosstab->heat[at] += more->heat[at];
    for (size_t at = 0; at < profile_count(plan) * profile_length(plan); at++)
        crosstab->profiles[at] += more->profiles[at];
    for (uint32_t at = 0; at < more->pairs.count; at++)
        count_pair(crosstab, *interner_key(&more->pairs, at),
                   &g_array_index(more->pair_figures, struct figures, at));
}

static unsigned find_inputs(const struct counter *counter)
{
    unsigned inputs = INPUT_BIT(INPUT_LATENCY) | INPUT_BIT(INPUT_PERIOD) | INPUT_BIT(INPUT_TIME) |
                      counter->matcher->inputs | counter->weight->inputs |
                      counter->plan->addresses.inputs;
    for (uint32_t facet = 0; facet < counter->plan->facet_count; facet++)
        inputs |= counter->plan->facets[facet].inputs;
    return inputs;
}

bool crosstab_count(struct crosstab *crosstab, const struct crosstab_plan *plan, GError **error)
{
    struct recording *recording = plan->summary->recording;
    const struct selection *selection = plan->summary->selection;
    bool in_ns = plan->summary->in_ns;
    struct matcher matcher;
    const struct field *weight =
        matcher_init(&matcher, recording, selection, error)
            ? field_get(recording, in_ns ? &attribute_weight_ns : &attribute_weight, error)
            : NULL;

    struct counter counters[MOST_COUNTERS];
    unsigned count = CLAMP(recording->reader->connection_count, 1, MOST_COUNTERS);
    for (unsigned at = 0; at < count; at++) {
        counters[at] = (struct counter){.plan = plan, &matcher, weight, in_ns ? STEPS_IN_A_NS : 1};
        crosstab_init(&counters[at].crosstab, plan);
    }
    bool taken = weight && scan_samples(recording,
                                        &(struct scan){find_inputs(counters), selection->condition,
                                                       count_sample, .workers = counters,
                                                       sizeof(*counters), count},
                                        error);
    *crosstab = counters[0].crosstab;
    for (unsigned at = 1; at < count; at++) {
        crosstab_merge(crosstab, &counters[at].crosstab, plan);
        crosstab_deinit(&counters[at].crosstab);
    }
    matcher_deinit(&matcher);
    return taken;
}
