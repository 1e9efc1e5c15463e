#include "analyze/output/html/leaders.h"

#include "analyze/findings/leaders.h"

/* `facet_count` if the page lacks that table. */
static uint32_t find_facet(const struct crosstab_plan *plan, const char *id)
{
    uint32_t at = 0;
    while (at < plan->facet_count && !g_str_equal(plan->facets[at].id, id))
        at++;
    return at;
}

static bool is_named(const struct facet *facet, uint32_t row)
{
    return row < facet->count && json_is_true(json_array_get(json_array_get(facet->names, row), 2));
}

static void consider_row(struct leader *leader, const struct facet *facet, uint32_t row,
                         const struct figures *figures, double total)
{
    const json_t *names = json_array_get(facet->names, row);
    if (is_named(facet, row) && 100 * figures->cost / total > leader->percent)
        *leader = (struct leader){json_string_value(json_array_get(names, 0)),
                                  json_string_value(json_array_get(names, 1)),
                                  facet->ranking,
                                  row,
                                  100 * figures->cost / total,
                                  figures_mean(figures)};
}

static struct leader find_leader(const struct crosstab *crosstab, const struct crosstab_plan *plan,
                                 const char *id, double total)
{
    struct leader leader = {0};
    uint32_t facet = find_facet(plan, id);
    for (uint32_t row = 0; facet < plan->facet_count && row < plan->facets[facet].count; row++)
        consider_row(&leader, &plan->facets[facet], row, &crosstab->rows[facet][row], total);
    return leader;
}

/* Code is the first facet, so it is the first of each of its pairs. */
static struct leader find_leader_in_code(const struct crosstab *crosstab,
                                         const struct crosstab_plan *plan, const char *id,
                                         const struct leader *code)
{
    struct leader leader = {0};
    uint32_t facet = find_facet(plan, id);
    for (uint32_t at = 0; code->name && at < crosstab->pairs.count; at++) {
        struct pair pair = crosstab_pair(crosstab, at);
        if (!pair.facets[0] && pair.rows[0] == code->row && pair.facets[1] == facet)
            consider_row(&leader, &plan->facets[facet], pair.rows[1],
                         &g_array_index(crosstab->pair_figures, struct figures, at),
                         crosstab->rows[0][code->row].cost);
    }
    return leader;
}

json_t *leaders_describe(const struct crosstab *crosstab, const struct crosstab_plan *plan,
                         double total, bool has_headline)
{
    struct latency_tail tails[LATENCY_BUCKETS] = {0};
    struct profile profile = crosstab_whole_profile(crosstab, plan);
    for (uint32_t cell = 0; cell < crosstab_level_count(plan) * LATENCY_BUCKETS; cell++) {
        for (unsigned bucket = 0; bucket <= cell % LATENCY_BUCKETS; bucket++) {
            tails[bucket].start = latency_bucket_start(bucket);
            tails[bucket].access_percent += 100 * profile.accesses[cell] / crosstab->whole.accesses;
            tails[bucket].cost_percent += 100 * profile.by_latency[cell] / total;
        }
    }
    uint32_t object_limit = 0;
    reader_id_limit(plan->summary->recording->reader, "raw_object", "id", &object_limit, NULL);
    struct leaders leaders = {
        .code = find_leader(crosstab, plan, "code", total),
        .data = find_leader(crosstab, plan, "data", total),
        .field = has_headline ? (struct leader){0} : find_leader(crosstab, plan, "field", total),
        .level = find_leader(crosstab, plan, "level", total),
        .region = find_leader(crosstab, plan, "region", total),
        .has_allocations = object_limit > 1,
        .has_levels = plan->levels,
        .mean = figures_mean(&crosstab->whole),
        .tails = tails,
        .tail_count = LATENCY_BUCKETS,
    };
    leaders.code_data = find_leader_in_code(crosstab, plan, "data", &leaders.code);
    leaders.code_line = find_leader_in_code(crosstab, plan, "line", &leaders.code);
    uint32_t data = find_facet(plan, "data");
    for (uint32_t row = 0; data < plan->facet_count && row < plan->facets[data].count; row++)
        if (!is_named(&plan->facets[data], row))
            leaders.unknown_data_percent += 100 * crosstab->rows[data][row].cost / total;

    g_autoptr(GPtrArray) findings = findings_new();
    find_leaders(plan->summary, &leaders, findings);
    json_t *list = json_array();
    for (guint at = 0; at < findings->len; at++)
        json_array_append_new(list,
                              value_finding(findings->pdata[at], plan->facets, plan->facet_count));
    return list;
}
