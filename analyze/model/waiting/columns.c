#include "analyze/model/waiting/columns.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/model/waiting/state.h"
#include "util/order.h"

/* What the analysis reads, so that an import provides it. */
#define ANALYSIS_NEEDS \
    .found_late = LATE_CODE, .inputs = INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_ADDR)

struct time_reader {
    const struct waiting *waiting;
    bool has_all_ticks; /* Format 1 kept only the number of those at no access. */
};

static bool start_reader(struct field *field, struct recording *recording, GError **error)
{
    const struct waiting *waiting = waiting_of(recording, error);
    if (!waiting)
        return false;
    struct time_reader *reader = field->state = g_new(struct time_reader, 1);
    *reader = (struct time_reader){waiting, waiting->has_time};
    for (uint32_t at = 0; waiting->state->tick_limit <= 1 && at < recording->event_count; at++)
        reader->has_all_ticks &= !recording->events[at].skipped[SKIP_NO_ACCESS].samples;
    return true;
}

static const struct access_profile *access_of(const struct field *field,
                                              const struct sample *sample)
{
    const struct time_reader *reader = field->state;
    return waiting_access_of_site(reader->waiting, sample->inputs[INPUT_SITE].value);
}

double access_stride(const struct access_profile *access)
{
    return access->pattern == PATTERN_FIXED ? 0 : fabs((double)access->stride) ?: NAN;
}

double access_footprint(const struct access_profile *access)
{
    return round(access->footprint) ?: NAN;
}

double access_line_use(const struct access_profile *access)
{
    return access->line_use ?: NAN;
}

double access_bandwidth(const struct access_profile *access)
{
    return round(access->bandwidth) ?: NAN;
}

static struct maybe compute_pattern(const struct field *field, const struct sample *sample)
{
    const struct access_profile *access = access_of(field, sample);
    return access && access->pattern ? (struct maybe){access->pattern - 1, true}
                                     : (struct maybe){0};
}

static struct maybe compute_stride(const struct field *field, const struct sample *sample)
{
    const struct access_profile *access = access_of(field, sample);
    double stride = access ? access_stride(access) : NAN;
    return isnan(stride) ? (struct maybe){0} : (struct maybe){(uint64_t)stride, true};
}

static struct maybe compute_access(const struct field *field, const struct sample *sample)
{
    const struct time_reader *reader = field->state;
    const struct access_profile *access = access_of(field, sample);
    return (struct maybe){access ? (uint64_t)(access - reader->waiting->accesses) : 0,
                          access != NULL};
}

static bool prepare_by_site(struct field *field, struct recording *recording, GError **error)
{
    field->inputs = INPUT_BIT(INPUT_SITE);
    return start_reader(field, recording, error);
}

static bool prepare_pattern(struct field *field, struct recording *recording, GError **error)
{
    field->largest = field->dictionary_size = PATTERNS - 1;
    field->dictionary = g_new(struct datum, field->dictionary_size);
    for (enum access_pattern pattern = PATTERN_UNKNOWN + 1; pattern < PATTERNS; pattern++)
        field->dictionary[pattern - 1] = (struct datum){access_pattern_name(pattern), 0, true};
    return prepare_by_site(field, recording, error);
}

static const struct attribute attribute_pattern = {ANALYSIS_NEEDS, .compute = compute_pattern,
                                                   .prepare = prepare_pattern};
static const struct attribute attribute_stride = {ANALYSIS_NEEDS, .compute = compute_stride,
                                                  .prepare = prepare_by_site};
static const struct attribute attribute_access = {ANALYSIS_NEEDS, .compute = compute_access,
                                                  .prepare = prepare_by_site};

const struct key key_access = {.parts = {{&attribute_access, NULL_IS_LARGEST}}};
const struct key key_pattern = {
    "pattern", "Pattern", {{&attribute_pattern, NULL_IS_LARGEST}}, .absence = ABSENT_PATTERN};
const struct key key_stride = {
    "stride", "Stride", {{&attribute_stride, NULL_IS_LARGEST}}, .absence = ABSENT_PATTERN};

/* What a sample's cost stands for. Samples that agree in it are added up before the measures. */
union cost_meaning {
    struct {
        float waiting_ns;     /* For each unit of cost. */
        uint32_t access : 30; /* An index + 1; 0 for none. */
        uint32_t is_cpu_time : 1;
        uint32_t is_sample : 1; /* Keeps the rows of samples and of ticks apart. */
    };
    uint64_t word;
};

static struct maybe compute_meaning(const struct field *field, const struct sample *sample)
{
    const struct time_reader *reader = field->state;
    const struct waiting_state *state = reader->waiting->state;
    uint64_t id = sample->inputs[INPUT_ID].value, site_id = sample->inputs[INPUT_SITE].value;
    union cost_meaning meaning = {.word = 0};
    meaning.is_sample = sample->inputs[INPUT_LATENCY].known;
    if (site_id >= state->site_limit)
        return (struct maybe){meaning.word, true};
    const struct site_time *site = &state->sites[site_id];
    meaning.access = state->access_of_site[site_id];
    meaning.is_cpu_time = site->is_tick && !site->is_overhead;
    /* Where hardware sampled misses of an access, those samples carry its ticks' waiting. */
    if (meaning.access && meaning.is_sample && id < state->sample_limit)
        meaning.waiting_ns = site->waits[state->sample_evidence[id]];
    else if (meaning.access && !meaning.is_sample && id < state->tick_limit &&
             !site->has_sampled_misses)
        meaning.waiting_ns = site->waits[state->tick_evidence[id]];
    return (struct maybe){meaning.word, true};
}

static bool prepare_meaning(struct field *field, struct recording *recording, GError **error)
{
    field->inputs = INPUT_BIT(INPUT_ID) | INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_LATENCY);
    if (!start_reader(field, recording, error))
        return false;
    const struct waiting_state *state = ((const struct time_reader *)field->state)->waiting->state;
    field->site_rows = (struct site_rows){state->sites, sizeof(*state->sites), state->site_limit};
    return true;
}

static const struct attribute attribute_meaning = {ANALYSIS_NEEDS, .compute = compute_meaning,
                                                   .prepare = prepare_meaning};

static union cost_meaning meaning_of(const struct share *share)
{
    return (union cost_meaning){.word = share->value.number};
}

static double waiting_ns_of(const struct share *share)
{
    return meaning_of(share).waiting_ns * (double)share->sums.cost;
}

static double add_waiting(const struct field *field, struct share *shares, size_t count)
{
    const struct time_reader *reader = field->state;
    double ns = 0;
    for (size_t at = 0; at < count; at++)
        ns += waiting_ns_of(&shares[at]);
    return reader->waiting->has_time ? fmax(ns, 0) : NAN;
}

static double add_cpu_time(const struct field *field, struct share *shares, size_t count)
{
    const struct time_reader *reader = field->state;
    double ns = 0;
    for (size_t at = 0; at < count; at++)
        ns += meaning_of(&shares[at]).is_cpu_time ? (double)shares[at].sums.cost : 0;
    return reader->has_all_ticks ? ns : NAN;
}

static bool find_cpu_time(struct recording *recording, const struct selection *selection,
                          double *whole, GError **error)
{
    struct time_split split;
    if (!waiting_split(recording, selection, &split, error))
        return false;
    *whole = split.total;
    return true;
}

static int compare_accesses(const void *left, const void *right)
{
    uint32_t a = meaning_of(left).access, b = meaning_of(right).access;
    return COMPARE(a, b);
}

/* Returns the access's index, or NaN. */
static double find_main_access(const struct field *field G_GNUC_UNUSED, struct share *shares,
                               size_t count)
{
    double best = NAN, most_waiting = 0, most_cost = -1;
    qsort(shares, count, sizeof(*shares), compare_accesses);
    for (size_t at = 0; at < count;) {
        uint32_t access = meaning_of(&shares[at]).access;
        double waiting = 0, cost = 0;
        for (; at < count && meaning_of(&shares[at]).access == access; at++) {
            waiting += waiting_ns_of(&shares[at]);
            cost += (double)shares[at].sums.cost;
        }
        if (access && (waiting > most_waiting || (waiting == most_waiting && cost > most_cost))) {
            best = access - 1;
            most_waiting = waiting;
            most_cost = cost;
        }
    }
    return best;
}

static double figure_of_row(double (*figure)(const struct access_profile *access),
                            const struct field *field, struct share *shares, size_t count)
{
    const struct time_reader *reader = field->state;
    double index = find_main_access(field, shares, count);
    return isnan(index) ? NAN : figure(&reader->waiting->accesses[(size_t)index]);
}

static double find_footprint(const struct field *field, struct share *shares, size_t count)
{
    return figure_of_row(access_footprint, field, shares, count);
}

static double find_line_use(const struct field *field, struct share *shares, size_t count)
{
    return figure_of_row(access_line_use, field, shares, count);
}

static double find_bandwidth(const struct field *field, struct share *shares, size_t count)
{
    return figure_of_row(access_bandwidth, field, shares, count);
}

static char *describe_size(double bytes)
{
    /* GLib puts a no-break space before the unit, and a word's cell is ASCII. */
    g_autofree char *size = g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS);
    return g_str_to_ascii(size, "C");
}

static char *describe_share(double share)
{
    return g_strdup_printf("%.0f%%", 100 * share);
}

static char *describe_speed(double bytes_a_second)
{
    return g_strdup_printf("%.2f GB/s", bytes_a_second / 1e9);
}

#define MODELLED(name, header, ...)                                                                \
    {                                                                                              \
        name, header, MEASURE_MODELLED, 0, &attribute_meaning, NULL, &(const struct measure_model) \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

const struct measure measure_wait =
    MODELLED("wait", "Wait", add_waiting, find_cpu_time, .absence = ABSENT_TIME);
const struct measure measure_wait_summed =
    MODELLED("wait", "Wait", add_waiting, find_cpu_time, .absence = ABSENT_TIME, .adds_up = true);
const struct measure measure_cpu_time =
    MODELLED("cpu_time", "CPU Time", add_cpu_time, find_cpu_time, .absence = ABSENT_TIME);
const struct measure measure_main_access = MODELLED("", "", .spread = find_main_access);
static const struct measure measure_footprint = MODELLED(
    "footprint", "Footprint", find_footprint, NULL, describe_size, .absence = ABSENT_PATTERN);
static const struct measure measure_line_use =
    MODELLED("line_use", "Line Use", find_line_use, NULL, describe_share, ALL_DECIMALS,
             .absence = ABSENT_PATTERN);
static const struct measure measure_bandwidth = MODELLED(
    "bandwidth", "Bandwidth", find_bandwidth, NULL, describe_speed, .absence = ABSENT_PATTERN);

static const struct key *const keys[] = {&key_pattern, &key_stride};
static const struct measure *const measures[] = {
    &measure_wait, &measure_cpu_time, &measure_footprint, &measure_line_use, &measure_bandwidth};

const struct access_profile *main_access_of(const struct waiting *waiting,
                                            const struct groups *groups, const uint64_t *row,
                                            uint32_t measure)
{
    double index = groups_spread(groups, row, measure);
    return isnan(index) ? NULL : &waiting->accesses[(size_t)index];
}

const struct key *waiting_key_find(const char *name, bool by_prefix)
{
    for (size_t at = 0; at < G_N_ELEMENTS(keys); at++)
        if (name_fits(name, keys[at]->name, by_prefix))
            return keys[at];
    return NULL;
}

const struct measure *waiting_measure_find(const char *name, bool by_prefix)
{
    for (size_t at = 0; at < G_N_ELEMENTS(measures); at++)
        if (name_fits(name, measures[at]->name, by_prefix))
            return measures[at];
    return NULL;
}

void waiting_columns_list(GPtrArray *names)
{
    for (size_t at = 0; at < G_N_ELEMENTS(keys); at++)
        g_ptr_array_add(names, (char *)keys[at]->name);
    for (size_t at = 0; at < G_N_ELEMENTS(measures); at++)
        g_ptr_array_add(names, (char *)measures[at]->name);
}
