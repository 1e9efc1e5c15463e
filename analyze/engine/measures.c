#include "analyze/engine/measures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/breakdowns.h"
#include "analyze/engine/units.h"
#include "util/order.h"
#include "util/text.h"

#define MODE_OVERHEAD(name, header, mode)                                        \
    {                                                                            \
        name, header, MEASURE_OVERHEAD_WHERE, mode, .attribute = &attribute_mode \
    }

/* clang-format off */
#define STATISTICS(latency, title, name_of)                                                   \
    {#latency "_mean", "Mean " title, MEASURE_MEAN, 0, &attribute_##latency, .alias = name_of("mean")},      \
    {#latency "_p50", "p50 " title, MEASURE_PERCENTILE, 50, &attribute_##latency, .alias = name_of("p50")},  \
    {#latency "_p90", "p90 " title, MEASURE_PERCENTILE, 90, &attribute_##latency, .alias = name_of("p90")},  \
    {#latency "_p99", "p99 " title, MEASURE_PERCENTILE, 99, &attribute_##latency, .alias = name_of("p99")},  \
    {#latency "_max", "Max " title, MEASURE_MAX, 0, &attribute_##latency, .alias = name_of("max")}
/* clang-format on */

#define BARE_ALIAS(name) name
#define NO_ALIAS(name) NULL

static const struct measure measures[] = {
    {"overhead", "Overhead", .kind = MEASURE_OVERHEAD},
    MODE_OVERHEAD("overhead_sys", "sys", MODE_KERNEL),
    MODE_OVERHEAD("overhead_us", "usr", MODE_USER),
    MODE_OVERHEAD("overhead_guest_sys", "guest sys", MODE_GUEST_KERNEL),
    MODE_OVERHEAD("overhead_guest_us", "guest usr", MODE_GUEST_USER),
    {"samples", "Samples", .kind = MEASURE_SAMPLES, .alias = "sample"},
    /* perf mem report puts the cost in the place of the period. */
    {"period", "Period", .kind = MEASURE_COST},
    {"weight1", "Weight1", MEASURE_SAMPLE_MEAN, .attribute = &attribute_weight},
    {"weight2", "Weight2", MEASURE_SAMPLE_MEAN, .attribute = &attribute_ins_lat},
    {"weight3", "Weight3", MEASURE_SAMPLE_MEAN, .attribute = &attribute_p_stage_cyc},
    {"cost", "Cost", .kind = MEASURE_COST},
    {"est_cost", "Est. Cost", .kind = MEASURE_EST_COST},
    {"est_overhead", "Est. Overhead", .kind = MEASURE_EST_OVERHEAD},
    {"accesses", "Accesses", .kind = MEASURE_ACCESSES},
    {"timings", "Timings", .kind = MEASURE_TIMINGS},
    STATISTICS(weight, "Weight", BARE_ALIAS),
    STATISTICS(ins_lat, "ins_lat", NO_ALIAS),
    STATISTICS(p_stage_cyc, "p_stage_cyc", NO_ALIAS),
    STATISTICS(issue_lat, "issue_lat", NO_ALIAS),
    STATISTICS(translation_lat, "translation_lat", NO_ALIAS),
};

static const struct attribute attribute_has_weight = {&table_latency,
                                                      .sql = "nullif(weight NOT NULL, 0)"};
const struct measure measure_mean_of_sums = {"weight_mean", "Mean Weight", MEASURE_MEAN,
                                             .attribute = &attribute_has_weight};

const struct measure *measure_find(const char *name, bool by_prefix)
{
    for (size_t at = 0; at < G_N_ELEMENTS(measures); at++)
        if (name_fits(name, measures[at].name, by_prefix) ||
            name_fits(name, measures[at].alias, by_prefix))
            return &measures[at];
    for (size_t at = 0; at < breakdown_measure_count; at++)
        if (name_fits(name, breakdown_measures[at].name, false))
            return &breakdown_measures[at];
    return NULL;
}

GPtrArray *measures_named(const char *names)
{
    GPtrArray *found = g_ptr_array_new();
    g_auto(GStrv) list = text_split_list(names);
    for (GStrv name = list; *name; name++)
        g_ptr_array_add(found, (void *)measure_find(*name, false));
    return found;
}

void measures_list(GPtrArray *names)
{
    for (size_t at = 0; at < G_N_ELEMENTS(measures); at++)
        g_ptr_array_add(names, (char *)measures[at].name);
    for (size_t at = 0; at < breakdown_measure_count; at++)
        g_ptr_array_add(names, (char *)breakdown_measures[at].name);
}

size_t measure_sum_offset(const struct measure *measure)
{
    switch (measure->kind) {
    case MEASURE_SAMPLES:
        return offsetof(struct sums, samples);
    case MEASURE_EST_OVERHEAD:
    case MEASURE_EST_COST:
        return offsetof(struct sums, est_cost);
    case MEASURE_ACCESSES:
        return offsetof(struct sums, accesses);
    case MEASURE_TIMINGS:
        return offsetof(struct sums, timings);
    default:
        return offsetof(struct sums, cost);
    }
}

bool measure_needs_accesses(const struct measure *measure)
{
    return measure->kind == MEASURE_ACCESSES || measure->kind == MEASURE_TIMINGS ||
           measure->kind == MEASURE_MEAN || measure->kind == MEASURE_PERCENTILE;
}

bool measure_needs_estimates(const struct measure *measure)
{
    return measure->kind == MEASURE_EST_OVERHEAD || measure->kind == MEASURE_EST_COST ||
           measure_needs_accesses(measure);
}

static int compare_shares(const void *left, const void *right)
{
    uint64_t a = ((const struct share *)left)->value.number;
    uint64_t b = ((const struct share *)right)->value.number;
    return COMPARE(a, b);
}

static double find_percentile(struct share *shares, size_t count, double accesses)
{
    /* Rounding must not carry the answer past a value that covers the percentage exactly. */
    const double wanted = accesses * (1 - 1e-12);
    double covered = 0;
    size_t sorted = 1;
    while (sorted < count && compare_shares(&shares[sorted - 1], &shares[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(shares, count, sizeof(*shares), compare_shares);
    for (size_t at = 0; at < count; at++) {
        covered += shares[at].value.known ? shares[at].sums.accesses : 0;
        if (covered >= wanted && covered > 0)
            return (double)shares[at].value.number;
    }
    return NAN;
}

static double least_timings(const struct measure *measure)
{
    const double beyond_a_percentile = 3;
    if (measure->kind == MEASURE_PERCENTILE)
        return MAX(LEAST_TIMINGS_FOR_A_MEAN,
                   beyond_a_percentile * 100 / (100 - measure->parameter));
    return measure->kind == MEASURE_MEAN || measure->kind == MEASURE_SAMPLE_MEAN
               ? LEAST_TIMINGS_FOR_A_MEAN
               : 0;
}

double measure_spread(const struct measure *measure, struct share *shares, size_t count)
{
    double samples = 0, accesses = 0, by_sample = 0, by_access = 0, largest = NAN, cost = 0;
    double whole = 0, classed = 0;
    struct sums all = {0};
    for (const struct share *share = shares; share < shares + count; share++) {
        sums_add(&all, &share->sums, true);
        samples += (double)share->sums.samples;
        whole += (double)share->sums.cost;
        classed += share->value.number ? (double)share->sums.cost : 0;
        if (!share->value.known)
            continue;
        double value = (double)share->value.number;
        accesses += share->sums.accesses;
        by_sample += value * (double)share->sums.samples;
        by_access += value * share->sums.accesses;
        largest = fmax(largest, value);
        cost += share->value.number == measure->parameter ? (double)share->sums.cost : 0;
    }
    if (!sums_rest_on(&all, least_timings(measure)))
        return NAN;
    switch (measure->kind) {
    case MEASURE_OVERHEAD_WHERE:
        return cost;
    case MEASURE_SHARE_WHERE:
        return isnan(largest) ? NAN : 100 * (measure->parameter ? cost : whole - classed) / whole;
    case MEASURE_SAMPLE_MEAN:
        return isnan(largest) ? NAN : by_sample / samples;
    case MEASURE_MEAN:
        return (measure == &measure_mean_of_sums ? all.latency : by_access) / accesses;
    case MEASURE_PERCENTILE:
        return find_percentile(shares, count, accesses * measure->parameter / 100);
    default:
        return largest;
    }
}

static struct cell percentage(double part, double whole)
{
    return cell_real(CELL_PERCENT, 2, 100 * part / whole);
}

struct cell measure_cell(const struct measure *measure, const struct sums *sums, double spread,
                         const struct sums *total)
{
    if (measure->attribute == &attribute_weight_ns)
        return cell_real(CELL_REAL, 2, spread / STEPS_IN_A_NS);
    switch (measure->kind) {
    case MEASURE_OVERHEAD:
        return percentage((double)sums->cost, (double)total->cost);
    case MEASURE_SAMPLES:
        return cell_integer(sums->samples);
    case MEASURE_COST:
        return cell_integer(sums->cost);
    case MEASURE_EST_OVERHEAD:
        return percentage(sums->est_cost, total->est_cost);
    case MEASURE_EST_COST:
        return cell_real(CELL_REAL, 0, sums->est_cost ?: NAN);
    case MEASURE_ACCESSES:
        return cell_real(CELL_REAL, 0, sums->accesses ?: NAN);
    case MEASURE_TIMINGS:
        return sums->probed ? cell_integer(sums->timings) : cell_none();
    case MEASURE_OVERHEAD_WHERE:
        return percentage(spread, (double)total->cost);
    case MEASURE_SHARE_WHERE:
        return cell_real(CELL_PERCENT, 1, spread);
    case MEASURE_SAMPLE_MEAN:
    case MEASURE_MEAN:
        return cell_real(CELL_REAL, 1, spread);
    default:
        return cell_real(CELL_REAL, 0, spread);
    }
}

struct cell measure_model_cell(const struct measure_model *model, double spread, double whole,
                               const struct label *label)
{
    if (model->find_whole)
        return percentage(spread, whole);
    if (!model->describe || !label || !label->as_perf || isnan(spread))
        return cell_real(CELL_REAL, model->decimals, spread);
    g_autofree char *words = model->describe(spread);
    return (struct cell){CELL_WORD, .text = g_string_assign(label->scratch, words)->str};
}
