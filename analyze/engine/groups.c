#include "analyze/engine/groups.h"

#include <string.h>

#include "analyze/engine/stages.h"
#include "analyze/engine/tally.h"

static const struct key *key_at(const struct groups *groups, uint32_t index)
{
    return groups->query.keys->pdata[index];
}

static const struct measure *measure_at(const struct groups *groups, uint32_t index)
{
    return groups->query.measures->pdata[index];
}

static enum sums_extent extent_for(const struct measure *measure, const struct recording *recording)
{
    if (!measure_needs_estimates(measure) &&
        !(measure->kind == MEASURE_SAMPLE_MEAN && recording->has_timer))
        return SUMS_COUNTED;
    bool needs_all = measure == &measure_mean_of_sums || measure->kind == MEASURE_TIMINGS;
    for (uint32_t at = 0; at < recording->event_count; at++)
        needs_all |= recording->events[at].sums.probed > 0;
    return needs_all ? SUMS_WHOLE : SUMS_ESTIMATED;
}

/* A measure's attribute splits rows further, until groups_fold. Measures share equal slots. */
static bool add_measure_slots(struct groups *groups, struct recording *recording, GError **error)
{
    uint32_t *slots = groups->first_slots + groups->query.keys->len + 1;
    for (uint32_t at = 0; at < groups->query.measures->len; at++) {
        const struct measure *measure = measure_at(groups, at);
        groups->extent = MAX(groups->extent, extent_for(measure, recording));
        if (!measure->attribute)
            continue;
        groups->with_spreads = true;
        groups->with_ticks |= measure->model != NULL;
        if (measure->model && measure->model->adds_up) {
            groups->summed = measure->model;
            groups->extent = SUMS_WHOLE;
            if (!(groups->summed_field = field_get(recording, measure->attribute, error)))
                return false;
            continue;
        }
        uint32_t same = 0;
        while (measure_at(groups, same)->attribute != measure->attribute ||
               (groups->summed && measure_at(groups, same)->model == groups->summed))
            same++;
        slots[at] = same < at ? slots[same] : groups->packing.slots->len;
        if (same == at && !packing_add(&groups->packing, recording,
                                       (struct part){measure->attribute, OF_A_MEASURE}, error))
            return false;
    }
    return true;
}

static bool add_slots(struct groups *groups, struct recording *recording, GError **error)
{
    for (uint32_t at = 0; at < groups->query.keys->len; at++) {
        const struct key *key = key_at(groups, at);
        for (size_t part = 0; part < key_part_count(key); part++)
            if (!packing_add(&groups->packing, recording, key->parts[part], error))
                return false;
        groups->first_slots[at + 1] = groups->packing.slots->len;
    }
    if (!add_measure_slots(groups, recording, error))
        return false;
    packing_finish(&groups->packing);
    return true;
}

static struct group_table *table_of(const struct groups *groups, const uint64_t *row)
{
    return &groups->tables[row[0] >> (64 - groups->table_bits)];
}

static void total_tables(struct groups *groups, const struct recording *recording)
{
    for (size_t at = 0; at < groups->rows.count; at++) {
        const uint64_t *row = rows_at(&groups->rows, at);
        struct group_table *table = table_of(groups, row);
        if (!table->count++)
            table->first = at;
        sums_add_start(&table->shown, row_sums(&groups->rows, row), groups->extent);
    }
    bool absolute = groups->query.selection->percentage == PERCENTAGE_ABSOLUTE;
    for (struct group_table *table = groups->tables; table < groups->tables + groups->table_count;
         table++) {
        if (absolute)
            table->total = (struct sums){0};
        else
            sums_add(&table->total, &table->shown, true);
    }
    const bool *pooled = groups->query.pooled_events;
    for (uint32_t event = 0; absolute && event < recording->event_count; event++)
        if (!pooled || pooled[event])
            sums_add(&groups->tables[pooled ? 0 : event].total, &recording->events[event].sums,
                     true);
}

static bool find_wholes(struct groups *groups, struct recording *recording, GError **error)
{
    g_autoptr(GPtrArray) filters = g_ptr_array_new();
    struct selection narrowing = {.filters = filters};
    if (groups->query.selection->percentage != PERCENTAGE_ABSOLUTE) {
        narrowing.condition = groups->query.selection->condition;
        for (size_t at = 0; at < groups->matcher.count; at++)
            if (groups->matcher.tests[at].narrows_total)
                g_ptr_array_add(filters, (void *)groups->matcher.tests[at].filter);
    }
    groups->wholes = g_new0(double, groups->query.measures->len);
    for (uint32_t at = 0; at < groups->query.measures->len; at++) {
        const struct measure_model *model = measure_at(groups, at)->model;
        if (model && model->find_whole &&
            !model->find_whole(recording, &narrowing, &groups->wholes[at], error))
            return false;
    }
    return true;
}

static struct groups *begin_groups(struct recording *recording, const struct query *query,
                                   GError **error)
{
    g_autoptr(groups_t) groups = g_new0(struct groups, 1);
    groups->query = *query;
    groups->extent = SUMS_COUNTED;
    groups->table_count = query->pooled_events ? 1 : recording->event_count;
    groups->tables = g_new0(struct group_table, groups->table_count + 1);
    groups->table_bits = bits_to_hold(MAX(groups->table_count, 1) - 1);
    groups->first_slots = g_new0(uint32_t, query->keys->len + 1 + query->measures->len);
    packing_init(&groups->packing, groups->table_bits);
    return matcher_init(&groups->matcher, recording, query->selection, error)
               ? g_steal_pointer(&groups)
               : NULL;
}

static bool share_attribute(struct groups *groups, const struct attribute *attribute,
                            GError **error)
{
    const struct field *field = field_get(groups->shared_in, attribute, error);
    return field && (packing_find(&groups->packing, field) ||
                     packing_add(&groups->packing, groups->shared_in,
                                 (struct part){attribute, ASCENDING}, error));
}

struct groups *groups_share_scan(struct recording *recording, const GPtrArray *keys,
                                 const GPtrArray *measures, const struct selection *selection,
                                 GError **error)
{
    g_autoptr(groups_t) groups =
        begin_groups(recording, &(struct query){keys, measures, .selection = selection}, error);
    if (!groups)
        return NULL;
    groups->extent = SUMS_WHOLE;
    groups->shared_in = recording;
    for (guint at = 0; at < keys->len; at++)
        for (size_t part = 0; part < key_part_count(key_at(groups, at)); part++)
            if (!share_attribute(groups, key_at(groups, at)->parts[part].attribute, error))
                return NULL;
    for (guint at = 0; at < measures->len; at++) {
        const struct measure *measure = measure_at(groups, at);
        groups->with_ticks |= measure->model != NULL;
        if (measure->attribute && !share_attribute(groups, measure->attribute, error))
            return NULL;
    }
    packing_finish(&groups->packing);
    if (!groups_collect(groups, recording, error))
        return NULL;
    recording->shared_scan = groups;
    return g_steal_pointer(&groups);
}

void groups_hand_over_scan(struct groups *scan, struct recording *recording)
{
    scan->shared_in = recording;
    recording->shared_scan = scan;
}

struct groups *groups_create(struct recording *recording, const struct query *query, GError **error)
{
    g_autoptr(groups_t) groups = begin_groups(recording, query, error);
    if (!groups || !add_slots(groups, recording, error) || !find_wholes(groups, recording, error) ||
        !groups_collect(groups, recording, error))
        return NULL;
    if (groups->with_spreads)
        groups_fold(groups);
    total_tables(groups, recording);
    groups_order(groups);
    return g_steal_pointer(&groups);
}

void groups_destroy(struct groups *groups)
{
    if (!groups)
        return;
    if (groups->shared_in)
        groups->shared_in->shared_scan = NULL;
    rows_clear(&groups->order);
    rows_clear(&groups->rows);
    packing_deinit(&groups->packing);
    matcher_deinit(&groups->matcher);
    g_free(groups->first_slots);
    g_free(groups->wholes);
    g_free(groups->tables);
    g_free(groups);
}

struct sums groups_sums(const struct groups *groups, const uint64_t *row)
{
    struct sums sums = {0};
    sums_add_start(&sums, row_sums(&groups->rows, row), groups->extent);
    return sums;
}

struct datum groups_part(const struct groups *groups, const uint64_t *row, uint32_t key,
                         size_t part)
{
    return slot_datum(packing_slot(&groups->packing, groups->first_slots[key] + part), row);
}

static uint32_t spread_word(const struct groups *groups, uint32_t measure)
{
    return groups->rows.stride - groups->query.measures->len + measure;
}

double groups_spread(const struct groups *groups, const uint64_t *row, uint32_t measure)
{
    double spread = 0;
    if (groups->with_spreads)
        memcpy(&spread, row + spread_word(groups, measure), sizeof(spread));
    return spread;
}

struct cell groups_cell(const struct groups *groups, const uint64_t *row, struct column_ref column,
                        const struct label *label)
{
    if (column.is_key) {
        struct datum parts[MOST_PARTS];
        size_t count = groups->first_slots[column.index + 1] - groups->first_slots[column.index];
        for (size_t part = 0; part < count; part++)
            parts[part] = groups_part(groups, row, column.index, part);
        return key_cell(key_at(groups, column.index), parts, row_sums(&groups->rows, row)->samples,
                        label);
    }
    const struct measure *measure = measure_at(groups, column.index);
    double spread = groups_spread(groups, row, column.index);
    if (measure->model)
        return measure_model_cell(measure->model, spread, groups->wholes[column.index], label);
    struct sums sums = groups_sums(groups, row);
    return measure_cell(measure, &sums, spread, &table_of(groups, row)->total);
}

static struct fingerprint fingerprint_key(const struct groups *groups, uint32_t key)
{
    struct fingerprint fingerprint = {0};
    for (uint32_t at = groups->first_slots[key]; at < groups->first_slots[key + 1]; at++) {
        const struct slot *slot = packing_slot(&groups->packing, at);
        struct bit_span *span = &fingerprint.spans[!!(slot->order & AFTER_OTHER_KEYS)];
        if (!span->bits)
            span->offset = slot->offset;
        span->bits += slot->bits ? 1 + slot->bits : 0;
    }
    fingerprint.exists = fingerprint.spans[0].bits + fingerprint.spans[1].bits <= 64 &&
                         !key_at(groups, key)->times_samples;
    return fingerprint;
}

struct fingerprint groups_fingerprint(const struct groups *groups, struct column_ref column)
{
    if (column.is_key)
        return fingerprint_key(groups, column.index);
    const struct measure *measure = measure_at(groups, column.index);
    uint32_t word = measure->attribute
                        ? spread_word(groups, column.index)
                        : groups->rows.key_words + measure_sum_offset(measure) / sizeof(uint64_t);
    return (struct fingerprint){true, {{64 * word, 64}}};
}
