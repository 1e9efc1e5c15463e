#include "analyze/output/html/section.h"

#include <math.h>

#include "analyze/output/html/crosstab.h"
#include "analyze/output/html/layouts.h"
#include "analyze/output/html/leaders.h"

/* These keep the page under 5 MB, whatever the recording. */
enum {
    MOST_ROWS = 1000,
    MOST_LEVELS = 12,
    MOST_NAME_BYTES = 80000, /* Of one facet. */
    MOST_PAIRS = 54000,
    ROWS_ON_A_SCREEN = 8,
    PROFILED_ROWS = 32,
    FEWEST_HEAT_ROWS = 64,
    MOST_HEAT_ROWS = 200,
    COARSE_STEPS = 10000,
    FINE_STEPS = 1000000,
};

static const struct ranking ranking_lines = {"srcline", "no line information", true};
static const struct ranking ranking_fields = {"data_field,data_type", "unknown type", true};
static const struct ranking ranking_threads = {"pid", "unknown thread", true};

static const struct {
    const char *id;
    const struct ranking *ranking;
} tables[] = {
    {"code", &ranking_code},      {"data", &ranking_data},    {"line", &ranking_lines},
    {"field", &ranking_fields},   {"level", &ranking_levels}, {"thread", &ranking_threads},
    {"region", &ranking_regions},
};
G_STATIC_ASSERT(G_N_ELEMENTS(tables) <= MOST_FACETS);

static bool add_facets(struct crosstab_plan *plan, unsigned portions, uint64_t limit,
                       GError **error)
{
    for (size_t at = 0; at < G_N_ELEMENTS(tables); at++) {
        bool of_levels = tables[at].ranking == &ranking_levels;
        struct facet_limits limits = {of_levels ? MOST_LEVELS
                                                : MIN(limit ?: MOST_ROWS, MOST_ROWS / portions),
                                      MOST_NAME_BYTES / portions};
        struct facet *facet = &plan->facets[plan->facet_count++];
        if (!facet_init(facet, tables[at].id, tables[at].ranking, plan->summary, limits, error))
            return false;
        if (!facet->count)
            facet_deinit(&plan->facets[--plan->facet_count]);
        else if (of_levels)
            plan->levels = facet;
    }
    return true;
}

/* Appends samples, cost and mean latency. */
static json_t *append_figures(json_t *array, const struct figures *figures)
{
    json_array_append_new(array, json_integer((json_int_t)figures->samples));
    json_array_append_new(array, value_number(figures->cost));
    json_array_append_new(array, value_number(round(100 * figures_mean(figures)) / 100));
    return array;
}

static json_t *describe_spread(const double *costs, size_t count, double whole)
{
    json_t *parts = json_array();
    for (size_t at = 0; at < count; at++)
        json_array_append_new(parts, value_parts(costs[at], whole, COARSE_STEPS));
    return parts;
}

static json_t *describe_profile(const struct crosstab_plan *plan, struct profile profile,
                                const struct figures *figures)
{
    json_t *latencies = json_array();
    for (uint32_t at = 0; at < crosstab_level_count(plan) * LATENCY_BUCKETS; at++)
        if (profile.accesses[at] > 0)
            json_array_append_new(
                latencies,
                json_pack("[iioo]", at / LATENCY_BUCKETS, at % LATENCY_BUCKETS,
                          value_parts(profile.accesses[at], figures->accesses, FINE_STEPS),
                          value_parts(profile.by_latency[at], figures->cost, FINE_STEPS)));
    return json_pack(
        "{sososo}", "time", describe_spread(profile.by_column, plan->times->columns, figures->cost),
        "address", describe_spread(profile.by_address, plan->addresses.rows, figures->cost),
        "latency", latencies);
}

static json_t *describe_facet(const struct crosstab *crosstab, const struct crosstab_plan *plan,
                              uint32_t index)
{
    const struct facet *facet = &plan->facets[index];
    json_t *profiles = json_array();
    for (uint32_t row = 0; row < facet->count; row++) {
        const struct figures *figures = &crosstab->rows[index][row];
        append_figures(json_array_get(facet->names, row), figures);
        if (row < plan->profiled_rows)
            json_array_append_new(
                profiles,
                describe_profile(plan, crosstab_profile(crosstab, plan, index, row), figures));
    }
    return json_pack("{sssOsIsoso}", "id", facet->id, "rows", facet->names, "folded",
                     (json_int_t)facet->folded, "other",
                     append_figures(json_array(), &crosstab->rows[index][facet->count]), "profiles",
                     profiles);
}

static const struct figures *pair_figures(const struct crosstab *crosstab, uint64_t index)
{
    return &g_array_index(crosstab->pair_figures, struct figures, index);
}

/*
 * Gives [rating, index] for each pair, the best and lowest first. A pair's rating is its place in
 * the table that a click on one of its rows shows, times that row's own place. So the leading rows
 * keep long tables, and the others their first lines.
 */
static struct rows rate_pairs(const struct crosstab *crosstab)
{
    struct rows rated = {.stride = 2, .key_words = 1};
    for (uint32_t at = 0; at < crosstab->pairs.count; at++) {
        /* Costs are not negative, so their bits sort as they do. */
        uint64_t *entry = rows_append(&rated);
        memcpy(entry, &pair_figures(crosstab, at)->cost, sizeof(*entry));
        entry[0] = ~entry[0];
        entry[1] = at;
    }
    rows_sort(&rated);

    g_autofree uint16_t *lengths = g_new0(uint16_t, (size_t)MOST_FACETS * MOST_FACETS * MOST_ROWS);
    for (size_t at = 0; at < rated.count; at++) {
        uint64_t *entry = rows_at(&rated, at);
        struct pair pair = crosstab_pair(crosstab, (uint32_t)entry[1]);
        entry[0] = UINT64_MAX;
        for (int side = 0; side < 2; side++) {
            size_t table = (size_t)pair.facets[side] * MOST_FACETS + pair.facets[!side];
            uint64_t place = ++lengths[table * MOST_ROWS + pair.rows[side]];
            entry[0] = MIN(entry[0], place * (pair.rows[side] + ROWS_ON_A_SCREEN));
        }
    }
    rows_sort(&rated);
    return rated;
}

static json_t *describe_pairs(const struct crosstab *crosstab, uint32_t most)
{
    struct rows rated = rate_pairs(crosstab);
    size_t count = MIN(rated.count, most);
    json_t *kept[MOST_FACETS][MOST_FACETS] = {0}, *lists = json_array();
    for (size_t at = 0; at < count; at++) {
        uint32_t index = (uint32_t)rows_at(&rated, at)[1];
        struct pair pair = crosstab_pair(crosstab, index);
        json_t **cells = &kept[pair.facets[0]][pair.facets[1]];
        if (!*cells)
            json_array_append_new(lists, json_pack("{s[ii]so}", "facets", pair.facets[0],
                                                   pair.facets[1], "cells", *cells = json_array()));
        json_array_append_new(*cells, append_figures(json_pack("[ii]", pair.rows[0], pair.rows[1]),
                                                     pair_figures(crosstab, index)));
    }
    rows_clear(&rated);
    return json_pack("{sosI}", "lists", lists, "folded",
                     (json_int_t)(crosstab->pairs.count - count));
}

/* Each row is its cells' shares of the cost. The last cell has the samples without a time. */
static json_t *describe_heat(const struct crosstab *crosstab, const struct crosstab_plan *plan)
{
    json_t *rows = json_array(), *costs = json_array();
    const double *cell = crosstab->heat;
    for (uint32_t row = 0; row < plan->addresses.rows; row++) {
        json_t *cells = json_array();
        for (uint32_t column = 0; column <= plan->times->columns; column++)
            json_array_append_new(cells, value_parts(*cell++, crosstab->whole.cost, FINE_STEPS));
        json_array_append_new(rows, cells);
        json_array_append_new(costs,
                              value_number(crosstab_whole_profile(crosstab, plan).by_address[row]));
    }
    json_object_set_new(plan->addresses.description, "rows", rows);
    /* The rounded cells would not add up to these. */
    json_object_set_new(plan->addresses.description, "costs", costs);
    return json_incref(plan->addresses.description);
}

static json_t *describe_crosstab(const struct crosstab *crosstab, const struct crosstab_plan *plan,
                                 unsigned portions)
{
    json_t *facets = json_array(), *buckets = json_array();
    for (uint32_t at = 0; at < plan->facet_count; at++)
        json_array_append_new(facets, describe_facet(crosstab, plan, at));
    for (unsigned at = 0; at < LATENCY_BUCKETS; at++)
        json_array_append_new(buckets, json_integer((json_int_t)latency_bucket_start(at)));
    return json_pack(
        "{sososososososos{sisi}}", "total",
        value_number(ranked_cost(plan->summary, &plan->facets[0].all)), "whole",
        append_figures(json_array(), &crosstab->whole), "profile",
        describe_profile(plan, crosstab_whole_profile(crosstab, plan), &crosstab->whole), "facets",
        facets, "pairs", describe_pairs(crosstab, MOST_PAIRS / portions), "heat",
        describe_heat(crosstab, plan), "buckets", buckets, "steps", "coarse", COARSE_STEPS, "fine",
        FINE_STEPS);
}

bool section_describe(json_t *section, const struct summary *summary, const struct time_axis *times,
                      unsigned portions, uint64_t limit, GError **error)
{
    struct crosstab_plan plan = {summary, times, .profiled_rows = PROFILED_ROWS / portions};
    double heat_rows =
        CLAMP(sqrt((double)times->samples), FEWEST_HEAT_ROWS, MOST_HEAT_ROWS / sqrt(portions));
    bool described = add_facets(&plan, portions, limit, error) &&
                     address_axis_init(&plan.addresses, summary, (uint32_t)heat_rows, error);
    if (described) {
        struct crosstab crosstab;
        described = crosstab_count(&crosstab, &plan, error);
        if (described) {
            json_object_update_new(section, describe_crosstab(&crosstab, &plan, portions));
            json_object_set_new(
                section, "findings",
                leaders_describe(&crosstab, &plan, ranked_cost(summary, &plan.facets[0].all),
                                 json_is_string(json_object_get(section, "headline"))));
        }
        crosstab_deinit(&crosstab);
    }
    address_axis_deinit(&plan.addresses);
    for (uint32_t at = 0; at < plan.facet_count; at++)
        facet_deinit(&plan.facets[at]);
    return described && layouts_describe(section, summary, portions, error);
}
