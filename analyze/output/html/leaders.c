#include "analyze/output/html/leaders.h"

#include <math.h>

#include "analyze/findings/leaders.h"

/* What the leading rows are chosen by. */
struct contest {
    const struct crosstab *crosstab;
    const struct crosstab_plan *plan;
    enum figure figure;
    double total;              /* Of that figure. */
    const struct leader *code; /* If not NULL, only the samples of this function take part. */
};

/* NaN if there is no latency, or too few timings. */
static double mean_latency(const double *figures)
{
    const struct sums sums = {.probed = (uint64_t)figures[FIGURE_PROBED],
                              .timings = (uint64_t)figures[FIGURE_TIMINGS]};
    return sums_rest_on(&sums, LEAST_TIMINGS_FOR_A_MEAN)
               ? figures[FIGURE_LATENCY] / figures[FIGURE_ACCESSES]
               : NAN;
}

typedef double figure_row[FIGURE_FIRST_STAGE];

/* The figures at each of `count` places along a dimension, to be freed; 0 if none are known. */
static figure_row *add_up(const struct contest *contest, enum dimension along, uint32_t count)
{
    figure_row *rows = g_new0(figure_row, count);
    const struct cube *cube = crosstab_find(
        contest->crosstab,
        DIMENSION_BIT(along) | (contest->code ? DIMENSION_BIT(DIMENSION_FIRST_FACET) : 0));
    for (uint32_t cell = 0; cube && cell < cube->places.count; cell++) {
        union cube_place place = cube_place_at(cube, cell);
        if (contest->code && place.along[DIMENSION_FIRST_FACET] != contest->code->row)
            continue;
        for (enum figure figure = 0; figure < FIGURE_FIRST_STAGE; figure++)
            rows[place.along[along]][figure] += cube_figures_at(cube, cell)[figure];
    }
    return rows;
}

/* Adds the share of the row that has no name to `nameless_percent`, unless that is NULL. */
static struct leader find_leader(const struct contest *contest, const char *id,
                                 double *nameless_percent)
{
    struct leader leader = {0};
    const struct facet *facet = crosstab_facet(contest->plan, id);
    g_autofree figure_row *rows =
        facet ? add_up(contest, crosstab_dimension(contest->plan, facet), facet->count + 1) : NULL;
    for (uint32_t row = 0; facet && row < facet->count; row++) {
        double percent = 100 * rows[row][contest->figure] / contest->total;
        if (!facet_name(facet, row) && nameless_percent)
            *nameless_percent += percent;
        if (facet_name(facet, row) && percent > leader.percent)
            leader = (struct leader){facet_name(facet, row),
                                     facet_detail(facet, row),
                                     facet->kind->ranking,
                                     row,
                                     percent,
                                     mean_latency(rows[row])};
    }
    return leader;
}

/* Returns the mean latency. */
static double find_tails(const struct contest *by_cost, struct latency_tail *tails)
{
    g_autofree figure_row *buckets = add_up(by_cost, DIMENSION_LATENCY, LATENCY_BUCKETS + 1);
    /* Each bucket takes in the slower ones. */
    for (unsigned bucket = LATENCY_BUCKETS - 1; bucket > 0; bucket--)
        for (enum figure figure = 0; figure < FIGURE_FIRST_STAGE; figure++)
            buckets[bucket - 1][figure] += buckets[bucket][figure];
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
        tails[bucket] = (struct latency_tail){latency_bucket_start(bucket),
                                              100 * buckets[bucket][FIGURE_ACCESSES] /
                                                  buckets[0][FIGURE_ACCESSES],
                                              100 * buckets[bucket][FIGURE_COST] / by_cost->total};
    return mean_latency(buckets[0]);
}

json_t *leaders_describe(const struct crosstab *crosstab, const struct crosstab_plan *plan)
{
    const struct summary *summary = plan->basis.summary;
    const struct facet *code = plan->facets;
    struct contest by_cost = {crosstab, plan, FIGURE_COST,
                              .total = ranked_cost(summary, &code->all)};
    struct contest by_waiting = {crosstab, plan, FIGURE_WAIT, .total = code->cpu_ns};
    bool waits = plan->basis.ranks_by_waiting && code->waiting_ns > 0;
    struct contest ranked = waits ? by_waiting : by_cost;
    struct latency_tail tails[LATENCY_BUCKETS];
    uint32_t object_limit = 0;
    reader_id_limit(summary->recording->reader, "raw_object", "id", &object_limit, NULL);
    struct leaders leaders = {
        .by_waiting = waits,
        .code = find_leader(&ranked, "code", NULL),
        .field = find_leader(&ranked, "field", NULL),
        .level = find_leader(&by_cost, "level", NULL),
        .region = find_leader(&by_cost, "region", NULL),
        .has_allocations = object_limit > 1,
        .has_levels = crosstab_facet(plan, "level"),
        .mean = find_tails(&by_cost, tails),
        .tails = tails,
        .tail_count = LATENCY_BUCKETS,
    };
    leaders.data = find_leader(&ranked, "data", &leaders.unknown_data_percent);
    if (leaders.code.name) {
        ranked.code = &leaders.code;
        ranked.total *= leaders.code.percent / 100;
        leaders.code_data = find_leader(&ranked, "data", NULL);
        leaders.code_line = find_leader(&ranked, "line", NULL);
    }

    g_autoptr(GPtrArray) findings = findings_new();
    find_leaders(summary, &leaders, findings);
    json_t *list = json_array();
    if (!leaders.code.name)
        json_array_append_new(list, json_array());
    for (guint at = 0; at < findings->len; at++)
        json_array_append_new(list,
                              value_finding(findings->pdata[at], plan->facets, plan->facet_count));
    return list;
}
