#include "analyze/model/compare/diff.h"

#include <math.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/groups.h"
#include "analyze/model/waiting/ranking.h"
#include "analyze/store/comparable.h"
#include "util/error.h"
#include "util/intern.h"
#include "util/order.h"

enum {
    STANDARD_ERRORS = 3,
    /* Three runs a side. With fewer, their spread says less than the assumption below does. */
    ENOUGH_DEGREES_OF_FREEDOM = 4,
    /* Timer costs vary with the machine's load and clock rate, more than hardware's cycles do. */
    TIMER_NOISE_PERCENT = 35,
    HARDWARE_NOISE_PERCENT = 10,
};

/* What the runs have given one row so far. */
struct moments {
    double run_cost; /* Of the current run. */
    double squared_runs[SIDES];
    double squared_samples[SIDES];
};

struct builder {
    struct diff_table *table;
    struct interner names; /* Two words for each cell. */
    GArray *moments;       /* In step with the rows. */
    struct moments total;
    struct cell *cells; /* This and the next member are scratch space for one row. */
    uint64_t *words;
};

/*
 * The sampling error is the root of the sum of the samples' squared costs. Grouping by this key as
 * well, which is the top bits of that cost, gives the sum to within a percent.
 */
static struct maybe compute_magnitude(const struct field *field, const struct sample *sample)
{
    bool is_timer = field_datum(field->operands[1], sample).number;
    uint64_t weight = is_timer ? 1 : MAX(field_datum(field->operands[0], sample).number, 1);
    union {
        float cost;
        uint32_t bits;
    } number = {(float)weight * (float)sample->inputs[INPUT_PERIOD].value};
    return (struct maybe){number.bits >> 21, true};
}

static bool limit_magnitude(struct field *field, struct recording *recording G_GNUC_UNUSED,
                            GError **error G_GNUC_UNUSED)
{
    field->largest = UINT32_MAX >> 21;
    return true;
}

static const struct attribute attribute_magnitude = {
    .compute = compute_magnitude,
    .inputs = INPUT_BIT(INPUT_PERIOD),
    .operands = {&attribute_weight,
                 LOOK_UP(latency, "(SELECT source = 'timer' FROM raw_event WHERE id = event_id)")},
    .prepare = limit_magnitude};

static const struct key key_magnitude = {.parts = {{&attribute_magnitude, AFTER_OTHER_KEYS}}};

/* Rows of different recordings are one if they are written alike. Returns the row's index. */
static uint32_t find_row(struct diff *diff, struct builder *builder, const struct groups *groups,
                         const uint64_t *row, GString *scratch)
{
    uint32_t key_count = builder->names.width / 2;
    struct cell *cells = builder->cells;
    uint64_t *words = builder->words;
    for (uint32_t at = 0; at < key_count; at++) {
        const struct key *key = groups->query.keys->pdata[at];
        struct datum parts[MOST_PARTS];
        for (size_t part = 0; part < key_part_count(key); part++)
            parts[part] = groups_part(groups, row, at, part);
        struct cell cell = key_cell(key, parts, 1, &(struct label){scratch, false});
        if (cell.kind == CELL_TEXT || cell.kind == CELL_WORD)
            cell.text = g_string_chunk_insert_const(diff->texts, cell.text);
        cells[at] = cell;
        *words++ = cell.kind;
        *words++ = (uint64_t)cell.integer;
    }
    bool added;
    uint32_t index = interner_add(&builder->names, builder->words, builder->names.width, &added);
    if (added) {
        struct diff_row made = {.cells = g_memdup2(cells, key_count * sizeof(*cells))};
        g_array_append_val(builder->table->rows, made);
        g_array_set_size(builder->moments, index + 1);
    }
    return index;
}

static void add_samples(struct diff_row *row, struct moments *moments, enum side side,
                        const struct sums *sums, double cost_of_one)
{
    row->cost[side] += sums->est_cost;
    row->samples[side] += sums->samples;
    moments->run_cost += sums->est_cost;
    moments->squared_samples[side] += sums->est_cost * cost_of_one;
}

static void end_run(struct moments *moments, enum side side)
{
    moments->squared_runs[side] += moments->run_cost * moments->run_cost;
    moments->run_cost = 0;
}

/* With `tick_ns`, the groups are a time ranking's, and a row's cost is its waiting. */
static void add_table(struct diff *diff, struct builder *builder, enum side side,
                      const struct groups *groups, const struct group_table *from, double tick_ns)
{
    struct diff_table *table = builder->table;
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (size_t at = from->first; at < from->first + from->count; at++) {
        const uint64_t *row = rows_at(&groups->rows, at);
        struct sums sums = groups_sums(groups, row);
        if (tick_ns && !(sums.est_cost = groups_spread(groups, row, BY_WAITING))) {
            table->total.samples[side] += sums.samples;
            continue;
        }
        double cost_of_one = tick_ns ?: sums.est_cost / (double)sums.samples;
        uint32_t index = find_row(diff, builder, groups, row, scratch);
        add_samples(&g_array_index(table->rows, struct diff_row, index),
                    &g_array_index(builder->moments, struct moments, index), side, &sums,
                    cost_of_one);
        add_samples(&table->total, &builder->total, side, &sums, cost_of_one);
    }
    for (guint at = 0; at < builder->moments->len; at++)
        end_run(&g_array_index(builder->moments, struct moments, at), side);
    end_run(&builder->total, side);
    table->whole[side] += tick_ns ? groups->wholes[BY_WAITING] : from->total.est_cost;
}

static bool add_waiting(struct diff *diff, struct builder *builder,
                        const struct diff_settings *settings, enum side side, struct recording *run,
                        GError **error)
{
    g_auto(time_ranking_t) ranking;
    if (!time_ranking_init(&ranking, run, settings->selection, settings->keys, BY_WAITING, NULL,
                           error))
        return false;
    const struct time_split *whole = &ranking.waiting->whole;
    if (!ranking.waiting->has_time || !(whole->total > 0))
        return set_error(error, "%s has no clock ticks, so its waiting is unknown; leave out -F",
                         run->reader->name);
    add_table(diff, builder, side, ranking.groups, ranking.groups->tables,
              whole->total / MAX(whole->ticks, 1));
    return true;
}

static bool add_run(struct diff *diff, struct builder *builders,
                    const struct diff_settings *settings, enum side side, struct recording *run,
                    GError **error)
{
    if (settings->of_waiting)
        return add_waiting(diff, builders, settings, side, run, error);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) measures = measures_named("est_cost");
    g_ptr_array_extend(keys, (GPtrArray *)settings->keys, NULL, NULL);
    g_ptr_array_add(keys, (void *)&key_magnitude);
    struct query query = {keys, measures, .selection = settings->selection};
    g_autoptr(groups_t) groups = groups_create(run, &query, error);
    for (guint at = 0; groups && at < diff->tables->len; at++) {
        const struct event *event =
            find_counterpart(settings->runs[NEW]->pdata[0], builders[at].table->event, run);
        add_table(diff, &builders[at], side, groups, &groups->tables[event - run->events], 0);
    }
    return groups;
}

/* The quantile of Student's t that matches STANDARD_ERRORS, by Fisher's expansion. */
static double student_t(double freedom)
{
    const double z = STANDARD_ERRORS, square = z * z;
    return z * (1 + (square + 1) / (4 * freedom) +
                (5 * square * square + 16 * square + 3) / (96 * freedom * freedom));
}

/* Turns the row's sums into means, and works out its noise. */
static void finish_row(struct diff_row *row, const struct moments *moments,
                       const struct diff_settings *settings, double allowed_percent)
{
    double sampling = 0, scatter = 0, inverses = 0, freedom = 0;
    for (enum side side = OLD; side < SIDES; side++) {
        double runs = settings->runs[side]->len;
        row->cost[side] /= runs;
        sampling += moments->squared_samples[side] / (runs * runs);
        scatter += fmax(moments->squared_runs[side] - runs * row->cost[side] * row->cost[side], 0);
        inverses += 1 / runs;
        freedom += runs - 1;
    }
    row->noise = hypot(STANDARD_ERRORS * sqrt(sampling),
                       allowed_percent / 100 * fmin(row->cost[OLD], row->cost[NEW]));
    if (freedom >= ENOUGH_DEGREES_OF_FREEDOM)
        row->noise = fmax(row->noise, student_t(freedom) * sqrt(scatter / freedom * inverses));
}

static int compare_rows(const void *left, const void *right)
{
    double a = fabs(diff_change(left)), b = fabs(diff_change(right));
    double a_cost = ((const struct diff_row *)left)->cost[NEW];
    double b_cost = ((const struct diff_row *)right)->cost[NEW];
    return a != b ? COMPARE(b, a) : COMPARE(b_cost, a_cost);
}

static void finish_table(const struct diff *diff, struct builder *builder,
                         const struct diff_settings *settings)
{
    struct diff_table *table = builder->table;
    table->allowed_percent = settings->noise_percent >= 0 ? settings->noise_percent
                             : diff->spread_measured      ? 0
                             : source_abilities[table->event->source].ticks
                                 ? TIMER_NOISE_PERCENT
                                 : HARDWARE_NOISE_PERCENT;
    for (guint at = 0; at < table->rows->len; at++)
        finish_row(&g_array_index(table->rows, struct diff_row, at),
                   &g_array_index(builder->moments, struct moments, at), settings,
                   table->allowed_percent);
    finish_row(&table->total, &builder->total, settings, table->allowed_percent);
    for (enum side side = OLD; side < SIDES; side++)
        table->whole[side] /= settings->runs[side]->len;
    g_array_sort(table->rows, compare_rows);
    interner_deinit(&builder->names);
    g_array_unref(builder->moments);
    g_free(builder->cells);
    g_free(builder->words);
}

static void clear_row(void *row)
{
    g_free(((struct diff_row *)row)->cells);
}

static void clear_table(void *table)
{
    g_array_unref(((struct diff_table *)table)->rows);
}

/* Whether every run has the event; adds up their samples. */
static bool is_in_all(const struct diff_settings *settings, const struct recording *owner,
                      const struct event *event, uint64_t *samples)
{
    bool in_all = true;
    for (enum side side = OLD; side < SIDES; side++) {
        for (guint at = 0; at < settings->runs[side]->len; at++) {
            const struct event *same =
                find_counterpart(owner, event, settings->runs[side]->pdata[at]);
            in_all &= same != NULL;
            *samples += same ? same->sums.samples : 0;
        }
    }
    return in_all;
}

static void start_table(struct diff *diff, const struct event *event)
{
    struct diff_table table = {event, .rows = g_array_new(false, false, sizeof(struct diff_row))};
    g_array_set_clear_func(table.rows, clear_row);
    g_array_append_val(diff->tables, table);
}

static void match_events(struct diff *diff, const struct diff_settings *settings)
{
    for (enum side side = OLD; side < SIDES; side++) {
        const struct recording *first = settings->runs[side]->pdata[0];
        for (uint32_t at = 0; at < first->event_count; at++) {
            uint64_t samples = 0;
            bool in_all = is_in_all(settings, first, &first->events[at], &samples);
            if (samples && !in_all)
                g_ptr_array_add(diff->unmatched, &first->events[at]);
            if (samples && in_all && side == NEW)
                start_table(diff, &first->events[at]);
        }
    }
}

struct diff *diff_create(const struct diff_settings *settings, GError **error)
{
    const GPtrArray *const *runs = settings->runs;
    g_autoptr(diff_t) diff = g_new(struct diff, 1);
    *diff = (struct diff){g_array_new(false, false, sizeof(struct diff_table)), g_ptr_array_new(),
                          runs[OLD]->len + runs[NEW]->len - 2 >= ENOUGH_DEGREES_OF_FREEDOM,
                          g_string_chunk_new(1 << 14)};
    g_array_set_clear_func(diff->tables, clear_table);
    /* Waiting is time, whatever the source. */
    static const struct event waiting = {.name = "waiting", .source = SOURCE_TIMER};
    if (settings->of_waiting)
        start_table(diff, &waiting);
    else
        match_events(diff, settings);
    if (!diff->tables->len) {
        set_error(error, "%s and %s have no sampled event in common; record both in the same way",
                  ((struct recording *)runs[OLD]->pdata[0])->reader->name,
                  ((struct recording *)runs[NEW]->pdata[0])->reader->name);
        return NULL;
    }

    g_autofree struct builder *builders = g_new0(struct builder, diff->tables->len);
    for (guint at = 0; at < diff->tables->len; at++) {
        builders[at].table = &g_array_index(diff->tables, struct diff_table, at);
        builders[at].moments = g_array_new(false, true, sizeof(struct moments));
        builders[at].cells = g_new(struct cell, settings->keys->len);
        builders[at].words = g_new0(uint64_t, 2 * settings->keys->len + 1);
        interner_init(&builders[at].names, 2 * settings->keys->len + 1);
    }
    bool added = true;
    for (enum side side = OLD; side < SIDES; side++)
        for (guint at = 0; added && at < runs[side]->len; at++)
            added = add_run(diff, builders, settings, side, runs[side]->pdata[at], error);
    for (guint at = 0; at < diff->tables->len; at++)
        finish_table(diff, &builders[at], settings);
    return added ? g_steal_pointer(&diff) : NULL;
}

void diff_destroy(struct diff *diff)
{
    if (!diff)
        return;
    g_array_unref(diff->tables);
    g_ptr_array_unref(diff->unmatched);
    g_string_chunk_free(diff->texts);
    g_free(diff);
}

const struct diff_row *diff_find_regression(const struct diff_table *table, double percent)
{
    const struct diff_row *total = &table->total;
    double limit = percent / 100 * total->cost[OLD];
    if (!diff_is_noise(total) && diff_change(total) < 0)
        return NULL;
    if (!diff_is_noise(total) && diff_change(total) > limit)
        return total;
    /* A row that one side lacks may only have a new name, and is left to the total. */
    for (guint at = 0; at < table->rows->len; at++) {
        const struct diff_row *row = &g_array_index(table->rows, struct diff_row, at);
        if (row->samples[OLD] && !diff_is_noise(row) && diff_change(row) > limit &&
            diff_change(row) > total->noise)
            return row;
    }
    return NULL;
}
