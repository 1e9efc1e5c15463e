/* Adds up a query's sums: from the stored totals where they suffice, and else from the samples. */
#include <string.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/scan.h"
#include "analyze/engine/stages.h"
#include "analyze/engine/tally.h"

enum {
    /* Bytes of padding against false sharing between the threads. */
    PADDING = 128,
    /* Keys are tallied in batches, so that their cache misses overlap. */
    MOST_PENDING = 64,
    /* Of a shared scan, most of whose many rows each thread would hold. */
    MOST_SHARERS = 8,
    SITE_AND_LATENCY = INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_LATENCY),
};

struct collector {
    const struct groups *groups;
    const struct recording *recording;
    struct tally tally;
    uint64_t *keys; /* The pending ones, and then zeros. */
    struct sums sums[MOST_PENDING];
    size_t pending;
    struct sums *hidden; /* By table. */
    uint32_t tick_event; /* Whose table takes the ticks that are no samples. */
    char gap[PADDING];
};

static void tally_pending(struct collector *collector)
{
    const uint32_t words = collector->groups->packing.words;
    if (words == 1)
        tally_add(&collector->tally, collector->keys, 1, collector->sums, collector->pending);
    else
        tally_add(&collector->tally, collector->keys, words, collector->sums, collector->pending);
    memset(collector->keys, 0, collector->pending * words * sizeof(uint64_t));
    collector->pending = 0;
}

static inline uint64_t *begin_key(struct collector *collector, uint64_t table)
{
    uint64_t *key = &collector->keys[collector->pending * collector->groups->packing.words];
    key[0] = table << (64 - collector->groups->table_bits);
    return key;
}

static inline void add_pending(struct collector *collector, const struct sums *sums)
{
    collector->sums[collector->pending++] = *sums;
    if (collector->pending == MOST_PENDING)
        tally_pending(collector);
}

/* A tick may now share its row with samples, so it brings nothing else. */
static struct sums with_modelled(const struct groups *groups, struct share share)
{
    struct sums sums = share.sums.samples ? share.sums : (struct sums){0};
    sums.modelled = groups->summed->spread(groups->summed_field, &share, 1);
    return sums;
}

__attribute__((always_inline)) static inline void
collect(struct collector *collector, const struct sample *sample, uint32_t event, struct sums sums)
{
    const struct groups *groups = collector->groups;
    const bool *pooled = groups->query.pooled_events;
    if (pooled && !pooled[event])
        return;
    uint64_t table = pooled ? 0 : event;
    enum verdict verdict = matcher_judge(&groups->matcher, sample);
    if (verdict == VERDICT_HIDDEN && sums.samples)
        sums_add(&collector->hidden[table], &sums, true);
    if (verdict != VERDICT_SHOWN)
        return;

    uint64_t *key = begin_key(collector, table);
    if (groups->packing.words == 1)
        packing_pack(&groups->packing, sample, key, 1);
    else
        packing_pack(&groups->packing, sample, key, groups->packing.words);
    if (groups->summed)
        sums =
            with_modelled(groups, (struct share){field_datum(groups->summed_field, sample), sums});
    add_pending(collector, &sums);
}

static void collect_sample(void *worker, const struct sample *sample)
{
    struct collector *collector = worker;
    uint32_t event;
    struct sums sums;
    if (sample_sums(collector->recording, sample, &event, &sums))
        collect(collector, sample, event, sums);
}

static void foresee(void *worker, const struct sample *samples, size_t count)
{
    packing_foresee(&((const struct collector *)worker)->groups->packing, samples, count);
}

static void finish_collector(void *worker)
{
    tally_pending(worker);
    tally_finish(&((struct collector *)worker)->tally);
}

static void collect_tick(void *worker, const struct sample *tick)
{
    struct collector *collector = worker;
    collect(collector, tick, collector->tick_event,
            (struct sums){.cost = tick->inputs[INPUT_PERIOD].value});
}

/* They join the timer's table, or else that of hardware's loads. */
static bool choose_tick_event(struct collector *collector)
{
    const struct recording *recording = collector->recording;
    const bool *pooled = collector->groups->query.pooled_events;
    int best = -1;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        int fit =
            source_abilities[event->source].ticks
                ? 4
                : 2 * (event->sums.samples && event->source != SOURCE_OTHER) + !event->only_stores;
        if (fit > best && (!pooled || pooled[at])) {
            best = fit;
            collector->tick_event = at;
        }
    }
    return best >= 0;
}

/* By the query's slots, where the shared scan has their values; NULL if it lacks any. */
static const struct slot **find_shared_slots(const struct groups *groups,
                                             const struct groups *shared)
{
    if (!shared || shared->query.selection != groups->query.selection ||
        (groups->summed && !packing_find(&shared->packing, groups->summed_field)))
        return NULL;
    g_autofree const struct slot **slots =
        g_new0(const struct slot *, groups->packing.slots->len + 1);
    for (guint at = 0; at < groups->packing.slots->len; at++) {
        const struct slot *slot = packing_slot(&groups->packing, at);
        if (!(slots[at] = packing_find(&shared->packing, slot->field)) && slot->bits)
            return NULL;
    }
    return g_steal_pointer(&slots);
}

static void collect_shared(struct collector *collector, const struct groups *shared,
                           const struct slot *const *slots, bool takes_ticks)
{
    const struct groups *groups = collector->groups;
    const bool *pooled = groups->query.pooled_events;
    const struct slot *summed = packing_find(&shared->packing, groups->summed_field);
    for (size_t event = 0; event < shared->table_count; event++)
        if (!pooled || pooled[event])
            sums_add(&collector->hidden[pooled ? 0 : event], &shared->tables[event].total, true);
    for (size_t number = 0; number < shared->rows.count; number++) {
        const uint64_t *row = rows_at(&shared->rows, number);
        struct sums sums = *row_sums(&shared->rows, row);
        uint64_t event = sums.samples ? row[0] >> (64 - shared->table_bits) : collector->tick_event;
        if ((!sums.samples && !takes_ticks) || (pooled && !pooled[event]))
            continue;
        uint64_t *key = begin_key(collector, pooled ? 0 : event);
        for (guint at = 0; at < groups->packing.slots->len; at++)
            if (slots[at] && slots[at]->bits)
                slot_put(packing_slot(&groups->packing, at), slot_get(slots[at], row), key);
        if (summed)
            sums = with_modelled(groups, (struct share){slot_datum(summed, row), sums});
        add_pending(collector, &sums);
    }
    finish_collector(collector);
}

static void collect_totals(struct collector *collector, const struct totals *totals,
                           enum input input)
{
    struct sample sample;
    sample_init(&sample);
    for (uint32_t id = 0; id < totals->id_limit; id++) {
        sample.inputs[input].value = id;
        if (totals->by_id[id].sums.samples)
            collect(collector, &sample, totals->by_id[id].event, totals->by_id[id].sums);
    }
    finish_collector(collector);
}

static bool needs_accesses(const struct query *query)
{
    for (guint at = 0; at < query->measures->len; at++)
        if (measure_needs_accesses(query->measures->pdata[at]))
            return true;
    return false;
}

/* The input whose stored totals answer a query on `inputs`; INPUTS if samples must be read. */
static enum input choose_totals(const struct query *query, unsigned inputs)
{
    if (query->selection->condition)
        return INPUTS;
    if (!(inputs & ~INPUT_BIT(INPUT_LATENCY)))
        return INPUT_LATENCY;
    return inputs == INPUT_BIT(INPUT_SITE) && !needs_accesses(query) ? INPUT_SITE : INPUTS;
}

static bool run_collectors(struct groups *groups, struct recording *recording,
                           struct collector *collectors, unsigned count, GError **error)
{
    unsigned inputs = groups->packing.inputs | groups->matcher.inputs;
    inputs |= groups->summed ? groups->summed_field->inputs : 0;
    bool takes_ticks = groups->with_ticks && choose_tick_event(collectors);
    g_autofree const struct slot **shared_slots = find_shared_slots(groups, recording->shared_scan);
    enum input totals = choose_totals(&groups->query, inputs);
    /* The sites' totals lack the accesses, which a query on the shared scan may need. */
    switch (groups->shared_in && totals == INPUT_SITE ? INPUTS : totals) {
    case INPUT_LATENCY:
        collect_totals(collectors, &recording->latencies, INPUT_LATENCY);
        return true;
    case INPUT_SITE:
        if (!recording_load_sites(recording, error))
            return false;
        collect_totals(collectors, &recording->sites, INPUT_SITE);
        return true;
    default:
        if (shared_slots) {
            collect_shared(collectors, recording->shared_scan, shared_slots, takes_ticks);
            return true;
        }
        inputs |= INPUT_BIT(INPUT_LATENCY);
        if (groups->extent > SUMS_COUNTED || recording->has_timer)
            inputs |= INPUT_BIT(INPUT_PERIOD);
        return scan_samples(recording,
                            &(struct scan){inputs, groups->query.selection->condition,
                                           collect_sample, finish_collector, .workers = collectors,
                                           sizeof(*collectors), count, .foresee = foresee,
                                           .visit_tick = takes_ticks ? collect_tick : NULL},
                            error);
    }
}

bool groups_collect(struct groups *groups, struct recording *recording, GError **error)
{
    unsigned count =
        MIN(recording->reader->connection_count, groups->shared_in ? MOST_SHARERS : UINT_MAX);
    g_autofree struct collector *collectors = g_new(struct collector, count);
    for (unsigned at = 0; at < count; at++) {
        collectors[at] = (struct collector){
            .groups = groups,
            .recording = recording,
            .keys =
                g_malloc0((MOST_PENDING * groups->packing.words + 1) * sizeof(uint64_t) + PADDING),
            .hidden = g_malloc0(groups->table_count * sizeof(struct sums) + PADDING),
        };
        tally_init(&collectors[at].tally, groups->packing.words, groups->extent);
        collectors[at].tally.combine_at /= count;
    }
    bool collected = run_collectors(groups, recording, collectors, count, error);

    for (unsigned step = 1; step < count; step *= 2)
        for (unsigned at = 0; at + step < count; at += 2 * step)
            tally_merge(&collectors[at].tally, &collectors[at + step].tally);
    groups->rows = collectors[0].tally.rows;
    collectors[0].tally.rows.words = NULL;

    for (unsigned at = 0; at < count; at++) {
        for (size_t table = 0; table < groups->table_count; table++)
            sums_add(&groups->tables[table].total, &collectors[at].hidden[table], true);
        tally_deinit(&collectors[at].tally);
        g_free(collectors[at].keys);
        g_free(collectors[at].hidden);
    }
    return collected;
}

/* What a query's attributes need, which is known without a recording. */
struct demands {
    unsigned inputs;
    bool may_need_data_source;
    bool may_need_code;
    bool needs_all; /* Of what an import can find out. */
    enum late_names late_names;
};

static bool is_of_code(const struct attribute *attribute)
{
    const struct table *table = attribute->table;
    return table == &table_instruction || table == &table_symbol || table == &table_binary;
}

static bool is_reached_by(const struct attribute *attribute, const char *link)
{
    return attribute->table && !g_strcmp0(attribute->table->link, link);
}

static bool is_of_data_source(const struct attribute *attribute)
{
    return is_reached_by(attribute, "data_source_id");
}

static bool is_of_thread_or_cpu(const struct attribute *attribute)
{
    return is_reached_by(attribute, "thread_id") || attribute->table == &table_cpu ||
           attribute == &attribute_cpu;
}

/* An attribute that is not known here may read anything that its inputs lead to. */
static void add_demands(struct demands *demands, const struct attribute *attribute)
{
    unsigned inputs = attribute->table ? INPUT_BIT(attribute->table->root) : attribute->inputs;
    bool reads_site = inputs & INPUT_BIT(INPUT_SITE) && attribute != &attribute_event &&
                      attribute != &attribute_op;
    demands->inputs |= inputs;
    demands->may_need_data_source |= reads_site && !is_of_code(attribute);
    demands->may_need_code |= reads_site && !is_of_data_source(attribute);
    demands->needs_all |= reads_site && attribute->table != &table_site && !is_of_code(attribute) &&
                          !is_of_data_source(attribute);
    demands->needs_all |= inputs & ~SITE_AND_LATENCY && !is_of_thread_or_cpu(attribute);
    demands->late_names = MAX(demands->late_names, attribute->found_late);
    for (size_t at = 0; at < MOST_OPERANDS && attribute->operands[at]; at++)
        add_demands(demands, attribute->operands[at]);
}

static struct demands find_demands(const struct query *query)
{
    struct demands demands = {.late_names =
                                  query->selection->condition ? LATE_TYPES : LATE_NOTHING};
    for (guint at = 0; at < query->keys->len; at++) {
        const struct key *key = query->keys->pdata[at];
        for (size_t part = 0; part < key_part_count(key); part++)
            add_demands(&demands, key->parts[part].attribute);
    }
    for (guint at = 0; at < query->measures->len; at++) {
        const struct measure *measure = query->measures->pdata[at];
        if (measure->attribute)
            add_demands(&demands, measure->attribute);
    }
    for (guint at = 0; at < query->selection->filters->len; at++)
        add_demands(&demands, ((struct filter *)query->selection->filters->pdata[at])->attribute);
    return demands;
}

enum sample_detail query_needs_detail(const struct query *query)
{
    struct demands demands = find_demands(query);
    if (query->selection->condition || demands.needs_all)
        return DETAIL_ALL;
    return DETAIL_BARE | (demands.inputs & ~SITE_AND_LATENCY ? DETAIL_WITH_THREAD : 0) |
           (choose_totals(query, demands.inputs) != INPUTS ? DETAIL_NO_ROWS : 0) |
           (demands.may_need_data_source ? 0 : DETAIL_NO_DATA_SOURCE) |
           (demands.may_need_code ? 0 : DETAIL_NO_CODE);
}

enum late_names query_needs_late_names(const struct query *query)
{
    return find_demands(query).late_names;
}
