#include "analyze/output/html/crosstab.h"

#include <math.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/scan.h"
#include "analyze/engine/units.h"
#include "analyze/model/waiting/columns.h"

enum {
    /* Each has its own copy of every count. */
    MOST_COUNTERS = 4,
    MOST_CELLS = 1 << 16,
    /* The page's room for cubes, and how much of that drawn samples may take. */
    CUBE_BYTES = 3200000,
    DRAWN_BYTES = 1400000,
};

struct counter {
    _Alignas(128) struct crosstab crosstab; /* Each worker has its own cache lines. */
    const struct crosstab_plan *plan;
    const struct matcher *matcher;
    const struct field *weight;
    const struct field *waiting; /* NULL if shares of time are unknown. */
    double draws;                /* How many samples the last cube should get. */
    struct cube_entry pending[CUBE_BATCH];
    size_t pending_count;
};

uint64_t latency_bucket_start(unsigned bucket)
{
    return bucket < 2 ? bucket : (uint64_t)(2 + bucket % 2) << (bucket / 2 - 1);
}

static uint16_t latency_bucket(uint64_t latency)
{
    if (latency < 2)
        return (uint16_t)latency;
    unsigned top = 63 - (unsigned)__builtin_clzll(latency);
    return (uint16_t)MIN(2 * top + (latency >> (top - 1) & 1), LATENCY_BUCKETS - 1);
}

const struct facet *crosstab_facet(const struct crosstab_plan *plan, const char *id)
{
    for (uint32_t at = 0; at < plan->facet_count; at++)
        if (g_str_equal(plan->facets[at].kind->id, id))
            return &plan->facets[at];
    return NULL;
}

static unsigned facet_bit(const struct crosstab_plan *plan, const char *id)
{
    const struct facet *facet = crosstab_facet(plan, id);
    return facet ? DIMENSION_BIT(crosstab_dimension(plan, facet)) : 0;
}

static unsigned count_figures(const struct crosstab_plan *plan)
{
    return FIGURE_FIRST_STAGE + 2 * plan->stage_count;
}

static unsigned all_dimensions(const struct crosstab_plan *plan)
{
    return DIMENSION_BIT(DIMENSION_FIRST_FACET + plan->facet_count) - 1;
}

static void add_shape(struct crosstab *crosstab, const struct crosstab_plan *plan,
                      struct cube_shape shape)
{
    uint32_t extents[DIMENSIONS] = {[DIMENSION_TIME] = plan->times->columns + 1,
                                    [DIMENSION_ADDRESS] = plan->addresses.rows,
                                    [DIMENSION_LATENCY] = LATENCY_BUCKETS + 1};
    for (uint32_t at = 0; at < plan->facet_count; at++)
        extents[DIMENSION_FIRST_FACET + at] = plan->facets[at].count + 1;
    cube_init(&crosstab->cubes[crosstab->count++], shape, extents);
}

static void add_cube(struct crosstab *crosstab, const struct crosstab_plan *plan,
                     unsigned dimensions)
{
    add_shape(crosstab, plan,
              (struct cube_shape){dimensions, count_figures(plan), MOST_CELLS / plan->portions,
                                  .is_estimate = false});
}

static void crosstab_init(struct crosstab *crosstab, const struct crosstab_plan *plan)
{
    unsigned time = DIMENSION_BIT(DIMENSION_TIME), all = all_dimensions(plan);
    crosstab->count = 0;
    add_cube(crosstab, plan, time);
    add_cube(crosstab, plan, DIMENSION_BIT(DIMENSION_LATENCY) | facet_bit(plan, "level"));
    for (uint32_t at = 0; at < plan->facet_count; at++)
        add_cube(crosstab, plan, DIMENSION_BIT(DIMENSION_FIRST_FACET + at));
    add_shape(crosstab, plan,
              (struct cube_shape){time | DIMENSION_BIT(DIMENSION_ADDRESS), FIGURE_HEAT + 1,
                                  UINT32_MAX, .is_estimate = false});
    add_cube(crosstab, plan,
             facet_bit(plan, "code") | facet_bit(plan, "line") | facet_bit(plan, "instruction"));
    add_cube(crosstab, plan, facet_bit(plan, "code") | facet_bit(plan, "data"));
    add_cube(crosstab, plan, all & ~(DIMENSION_BIT(DIMENSION_FIRST_FACET) - 1));
    add_cube(crosstab, plan, all);
    add_shape(crosstab, plan,
              (struct cube_shape){all, count_figures(plan), UINT32_MAX, .is_estimate = true});
}

void crosstab_deinit(struct crosstab *crosstab)
{
    for (uint32_t at = 0; at < crosstab->count; at++)
        cube_deinit(&crosstab->cubes[at]);
}

/*
 * A sample is drawn with a chance that grows with its cost and its waiting, and then stands for
 * those that were not, so every total is unbiased. Its id decides, so a page is always the same.
 */
static void draw(struct counter *counter, uint64_t id, const struct cube_entry *entry)
{
    const double *figures = entry->figures;
    const struct facet *any = counter->plan->facets;
    const double shares[] = {figures[FIGURE_SAMPLES] / (double)any->shown.samples,
                             figures[FIGURE_COST] /
                                 ranked_cost(counter->plan->basis.summary, &any->shown),
                             figures[FIGURE_WAIT] / any->waiting_ns};
    double sum = 0, count = 0;
    for (size_t at = 0; at < G_N_ELEMENTS(shares); at++) {
        sum += isfinite(shares[at]) ? shares[at] : 0;
        count += isfinite(shares[at]) != 0;
    }
    double chance = fmin(counter->draws * sum / count, 1);
    if (interner_hash(&id, 1) >= chance * 0x1p32)
        return;
    struct cube_entry drawn = *entry;
    /* The timings stay as they are: they say what a mean rests on. */
    for (enum figure figure = 0; figure < FIGURES; figure++)
        if (figure != FIGURE_PROBED && figure != FIGURE_TIMINGS)
            drawn.figures[figure] /= chance;
    cube_add(&counter->crosstab.cubes[counter->crosstab.count - 1], &drawn, 1);
}

static void add_pending(void *worker)
{
    struct counter *counter = worker;
    for (uint32_t at = 0; at + 1 < counter->crosstab.count; at++)
        cube_add(&counter->crosstab.cubes[at], counter->pending, counter->pending_count);
    counter->pending_count = 0;
}

static void count_figures_of(struct counter *counter, const struct sample *sample, uint16_t bucket,
                             const double *figures)
{
    const struct crosstab_plan *plan = counter->plan;
    struct cube_entry *entry = &counter->pending[counter->pending_count++];
    memcpy(entry->figures, figures, sizeof(entry->figures));
    entry->place = (union cube_place){{
        [DIMENSION_TIME] = (uint16_t)time_axis_column(plan->times, sample->inputs[INPUT_TIME]),
        [DIMENSION_ADDRESS] = (uint16_t)address_axis_row(&plan->addresses, sample),
        [DIMENSION_LATENCY] = bucket,
    }};
    for (uint32_t at = 0; at < plan->facet_count; at++)
        entry->place.along[DIMENSION_FIRST_FACET + at] =
            (uint16_t)facet_row(&plan->facets[at], sample);
    draw(counter, sample->inputs[INPUT_ID].value, entry);
    if (counter->pending_count == CUBE_BATCH)
        add_pending(counter);
}

static double waiting_ns_of(const struct counter *counter, const struct sample *sample,
                            struct sums sums)
{
    if (!counter->waiting)
        return 0;
    struct share share = {field_datum(counter->waiting, sample), sums};
    return measure_wait.model->spread(counter->waiting, &share, 1);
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
    uint64_t factor = (times->longest_tick_ns + period / 2) / period; /* CPUs' periods differ. */
    return time.value / period % factor ? 0 : (double)factor;
}

static void count_sample(void *worker, const struct sample *sample)
{
    struct counter *counter = worker;
    const struct crosstab_plan *plan = counter->plan;
    const struct summary *summary = plan->basis.summary;
    uint32_t event;
    struct sums sums;
    if (!sample_sums(summary->recording, sample, &event, &sums) || !summary->ranked[event] ||
        matcher_judge(counter->matcher, sample) != VERDICT_SHOWN)
        return;

    struct datum weight = field_datum(counter->weight, sample);
    uint64_t steps_in_a_unit = summary->in_ns ? STEPS_IN_A_NS : 1;
    double cost = ranked_cost(summary, &sums), accesses = summary->estimated ? sums.accesses : 1;
    double figures[FIGURES] = {
        [FIGURE_COST] = cost,
        [FIGURE_HEAT] = cost * heat_factor(plan->times, &summary->recording->events[event], sample),
        [FIGURE_WAIT] = waiting_ns_of(counter, sample, sums),
        [FIGURE_SAMPLES] = 1,
        [FIGURE_ACCESSES] = weight.known ? accesses : 0,
        [FIGURE_LATENCY] = accesses * (double)weight.number / (double)steps_in_a_unit,
        [FIGURE_PROBED] = (double)sums.probed,
        [FIGURE_TIMINGS] = (double)sums.timings,
    };
    for (uint32_t at = 0; at < plan->stage_count; at++) {
        struct datum cycles = field_datum(plan->stages[at], sample);
        figures[FIGURE_FIRST_STAGE + 2 * at] = cycles.known ? accesses : 0;
        figures[FIGURE_FIRST_STAGE + 2 * at + 1] = accesses * (double)cycles.number;
    }
    count_figures_of(
        counter, sample,
        weight.known ? latency_bucket(weight.number / steps_in_a_unit) : LATENCY_BUCKETS, figures);
}

static void count_tick(void *worker, const struct sample *tick)
{
    struct counter *counter = worker;
    struct sums sums = {.cost = tick->inputs[INPUT_PERIOD].value};
    double figures[FIGURES] = {[FIGURE_WAIT] = waiting_ns_of(counter, tick, sums)};
    if (figures[FIGURE_WAIT] > 0 && matcher_judge(counter->matcher, tick) == VERDICT_SHOWN)
        count_figures_of(counter, tick, LATENCY_BUCKETS, figures);
}

static unsigned find_inputs(const struct counter *counter)
{
    unsigned inputs = INPUT_BIT(INPUT_ID) | INPUT_BIT(INPUT_LATENCY) | INPUT_BIT(INPUT_PERIOD) |
                      INPUT_BIT(INPUT_TIME) | counter->matcher->inputs | counter->weight->inputs |
                      counter->plan->addresses.inputs;
    for (uint32_t at = 0; at < counter->plan->facet_count; at++)
        inputs |= counter->plan->facets[at].inputs;
    return inputs | (counter->waiting ? counter->waiting->inputs : 0);
}

/* As many as fit if each makes a cell of its own. Base 64 takes 4 bytes for 3. */
static double count_draws(const struct crosstab_plan *plan)
{
    size_t bytes = sizeof(float) * count_figures(plan) + sizeof(uint16_t) * DIMENSION_FIRST_FACET;
    for (uint32_t at = 0; at < plan->facet_count; at++)
        bytes += plan->facets[at].count > UINT8_MAX ? sizeof(uint16_t) : sizeof(uint8_t);
    return 3.0 / 4 * DRAWN_BYTES / plan->portions / (double)bytes;
}

static bool find_counted_fields(struct counter *counter, GError **error)
{
    const struct summary *summary = counter->plan->basis.summary;
    counter->weight = field_get(summary->recording,
                                summary->in_ns ? &attribute_weight_ns : &attribute_weight, error);
    return counter->weight &&
           (!counter->plan->basis.has_waiting ||
            (counter->waiting = field_get(summary->recording, measure_wait.attribute, error)));
}

bool crosstab_count(struct crosstab *crosstab, const struct crosstab_plan *plan, GError **error)
{
    struct recording *recording = plan->basis.summary->recording;
    const struct selection *selection = plan->basis.summary->selection;
    struct matcher matcher;
    struct counter counters[MOST_COUNTERS] = {
        {.plan = plan, .matcher = &matcher, .draws = count_draws(plan)}};
    bool counted =
        matcher_init(&matcher, recording, selection, error) && find_counted_fields(counters, error);
    unsigned count = CLAMP(recording->reader->connection_count, 1, MOST_COUNTERS);
    for (unsigned at = 0; at < count; at++) {
        counters[at] = counters[0];
        crosstab_init(&counters[at].crosstab, plan);
    }
    counted = counted && scan_samples(recording,
                                      &(struct scan){find_inputs(counters), selection->condition,
                                                     count_sample, add_pending, .workers = counters,
                                                     sizeof(*counters), count},
                                      error);
    /* A condition in SQL is on the `samples` view, which holds none of these ticks. */
    if (counted && plan->takes_ticks && plan->basis.has_waiting && !selection->condition)
        counted =
            scan_ticks(recording, &(struct scan){.visit = count_tick, .workers = counters}, error);
    add_pending(counters);
    *crosstab = counters[0].crosstab;
    for (unsigned at = 1; at < count; at++) {
        for (uint32_t cube = 0; cube < crosstab->count; cube++)
            cube_merge(&crosstab->cubes[cube], &counters[at].crosstab.cubes[cube]);
        crosstab_deinit(&counters[at].crosstab);
    }
    matcher_deinit(&matcher);
    return counted;
}

const struct cube *crosstab_find(const struct crosstab *crosstab, unsigned dimensions)
{
    for (const struct cube *cube = crosstab->cubes; cube < crosstab->cubes + crosstab->count;
         cube++)
        if (!(dimensions & ~cube->shape.dimensions) && !cube->overflowed &&
            !cube->shape.is_estimate && cube->shape.figure_count >= FIGURE_FIRST_STAGE)
            return cube;
    return NULL;
}

/* Takes the cube's size from `room`, or leaves the cube out. */
static bool append_if_it_fits(json_t *list, const struct cube *cube, size_t *room)
{
    json_auto_t *description = cube && !cube->overflowed ? cube_describe(cube) : NULL;
    size_t size = description ? value_size(description) : 0;
    if (!description || size > *room)
        return false;
    *room -= size;
    return !json_array_append(list, description);
}

/* The page cannot do without these. The limits on tables, axes and draws bound their sizes. */
static bool is_essential(const struct cube *cube)
{
    return cube->shape.is_estimate ||
           __builtin_popcount(cube->shape.dimensions >> DIMENSION_FIRST_FACET) <= 1;
}

json_t *crosstab_describe(const struct crosstab *crosstab, const struct crosstab_plan *plan)
{
    json_t *list = json_array();
    size_t room = CUBE_BYTES / plan->portions;
    if (append_if_it_fits(list, crosstab_find(crosstab, all_dimensions(plan)), &room))
        return list;
    json_t *essential[MOST_CUBES] = {0};
    for (uint32_t at = 0; at < crosstab->count; at++) {
        if (is_essential(&crosstab->cubes[at]) && !crosstab->cubes[at].overflowed) {
            essential[at] = cube_describe(&crosstab->cubes[at]);
            room -= MIN(room, value_size(essential[at]));
        }
    }
    for (uint32_t at = 0; at < crosstab->count; at++) {
        if (essential[at])
            json_array_append_new(list, essential[at]);
        else
            append_if_it_fits(list, &crosstab->cubes[at], &room);
    }
    return list;
}
