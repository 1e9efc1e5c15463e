#include "record/pipeline/samples/rows.h"

#include <string.h>

#include "record/pipeline/samples/batch_worker.h"
#include "schema/cost.h"
#include "schema/data_source.h"
#include "util/intern.h"

enum {
    KEY_WORDS = 3,
    CONTEXT_WORDS = 4,
    /* Past this many distinct keys a table starts afresh, which bounds the recorder's memory. */
    MOST_KEYS = (1 << 19) - 64, /* Leaves room for one more group. */
    PAGE_SHIFT = 12,
    /* Samples are interned in groups, so that the cache misses of their look-ups overlap. */
    GROUP = 32,
    HANDED_BATCH = 128 * GROUP,
    MOST_COLUMNS = 32,
};

union site_key {
    uint64_t words[KEY_WORDS];
    struct {
        uint64_t data_src;
        uint64_t instruction_id : 32, event : 16, op : 2, writes : 1, addr_origin : 2,
            has_data_src : 1, lock : 2, inferred_level : 4, simd : 4, exact : 1, may_write : 1;
        uint64_t data_pages : 24, code_pages : 24; /* Page sizes, shifted by PAGE_SHIFT. */
        uint64_t skipped : 4, is_tick : 1, faulted : 1, weight_note : 4;
    };
};

union latency_key {
    uint64_t words[KEY_WORDS];
    struct {
        uint64_t weight;
        uint16_t ins_lat, p_stage_cyc, issue_lat, translation_lat;
        uint32_t event;
        uint16_t has, weight_use;
    };
};

struct key_totals {
    uint64_t samples;
    uint64_t sum; /* Of a site's costs, or of a latency's periods. */
    double period_cost;
    bool changed;
};

/* Maps keys to row ids. When it is cleared, ids go on from the last one. */
struct key_table {
    const char *name;
    const char *insert; /* Made for the first row. */
    struct interner interner;
    uint64_t first_id;
    GArray *totals;  /* struct key_totals, by index. */
    GArray *changed; /* uint32_t indices. */
};

struct pending {
    union site_key site;
    union latency_key latency;
    struct sample_costs costs;
    uint64_t period;
};

struct row_builder {
    struct writer *writer;
    enum sample_detail detail;
    struct key_table sites;
    struct key_table latencies;
    struct key_table contexts;
    struct key_table data_sources;
    GHashTable *cgroups; /* From id to path. */
    /* For totals alone, another thread counts the sites and latencies of all but a small file. */
    struct batch_worker *counter;
    size_t groups;      /* Counted before it was started. */
    size_t handed_room; /* How many more samples it may be given without a look at the tables. */
    struct pending *pending; /* Its next batch, or else `group`. */
    size_t pending_count;
    struct pending group[GROUP];
    struct sample_row details[GROUP];
};

static void key_table_init(struct key_table *table, const char *name, uint32_t width)
{
    table->name = name;
    interner_init(&table->interner, width);
    table->first_id = 1;
    table->totals = g_array_new(false, true, sizeof(struct key_totals));
    table->changed = g_array_new(false, false, sizeof(uint32_t));
}

static void key_table_deinit(struct key_table *table)
{
    interner_deinit(&table->interner);
    g_array_unref(table->totals);
    g_array_unref(table->changed);
}

static bool key_table_is_full(const struct key_table *table)
{
    return table->interner.count >= MOST_KEYS || interner_is_stale(&table->interner);
}

static void key_table_restart(struct key_table *table)
{
    table->first_id += table->interner.count;
    interner_clear(&table->interner);
    g_array_set_size(table->totals, 0);
}

/* For rows without totals. */
static inline uint64_t key_table_find(struct key_table *table, const uint64_t *key, uint32_t width,
                                      bool *added)
{
    if (key_table_is_full(table))
        key_table_restart(table);
    return table->first_id + interner_add(&table->interner, key, width, added);
}

/* Counts one sample under the key, and returns the key's totals for the caller to add to. */
static inline struct key_totals *key_table_count(struct key_table *table, const uint64_t *key,
                                                 uint64_t *id)
{
    bool added;
    uint32_t index = interner_add(&table->interner, key, KEY_WORDS, &added);
    if (added)
        g_array_set_size(table->totals, index + 1);
    struct key_totals *totals = &g_array_index(table->totals, struct key_totals, index);
    if (!totals->changed)
        g_array_append_val(table->changed, index);
    totals->changed = true;
    totals->samples++;
    *id = table->first_id + index;
    return totals;
}

struct row_builder *rows_create(struct writer *writer, bool live, enum sample_detail detail)
{
    struct row_builder *rows = g_new0(struct row_builder, 1);
    rows->writer = writer;
    rows->detail = detail;
    rows->pending = rows->group;
    key_table_init(&rows->sites, "raw_site", KEY_WORDS);
    key_table_init(&rows->latencies, "raw_latency", KEY_WORDS);
    key_table_init(&rows->contexts, "raw_context", CONTEXT_WORDS);
    if (live)
        interner_enable_expiry(&rows->contexts.interner);
    key_table_init(&rows->data_sources, "raw_data_source", KEY_WORDS);
    rows->cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    return rows;
}

void rows_destroy(struct row_builder *rows)
{
    if (!rows)
        return;
    batch_worker_destroy(rows->counter);
    key_table_deinit(&rows->sites);
    key_table_deinit(&rows->latencies);
    key_table_deinit(&rows->contexts);
    key_table_deinit(&rows->data_sources);
    g_hash_table_unref(rows->cgroups);
    g_free(rows);
}

void rows_begin_file(struct row_builder *rows)
{
    struct key_table *tables[] = {&rows->sites, &rows->latencies, &rows->contexts};
    for (size_t at = 0; at < G_N_ELEMENTS(tables); at++) {
        key_table_restart(tables[at]);
        tables[at]->first_id = 1;
    }
}

void rows_name_cgroup(struct row_builder *rows, uint64_t id, const char *path)
{
    g_hash_table_insert(rows->cgroups, g_memdup2(&id, sizeof(id)), g_strdup(path));
}

struct named_value {
    const char *column;
    struct sql_value value;
};

/* A table has one caller, so the columns of its first row are those of all. */
static void put_row(struct row_builder *rows, struct key_table *table,
                    const struct named_value *row, size_t count)
{
    if (!table->insert) {
        g_autoptr(GString) names = g_string_new(NULL), marks = g_string_new(NULL);
        for (size_t at = 0; at < count; at++) {
            g_string_append_printf(names, ",%s", row[at].column);
            g_string_append(marks, ",?");
        }
        g_autofree char *sql = g_strdup_printf("REPLACE INTO %s (%s) VALUES (%s)", table->name,
                                               names->str + 1, marks->str + 1);
        table->insert = writer_keep_sql(rows->writer, sql);
    }
    struct sql_value values[MOST_COLUMNS];
    g_assert(count <= MOST_COLUMNS);
    for (size_t at = 0; at < count; at++)
        values[at] = row[at].value;
    writer_queue(rows->writer, table->insert, values, count);
}

#define PUT_ROW(rows, table, ...)                        \
    do {                                                 \
        const struct named_value row_[] = {__VA_ARGS__}; \
        put_row(rows, table, row_, G_N_ELEMENTS(row_));  \
    } while (0)

static uint64_t data_source_id(struct row_builder *rows, const union site_key *site)
{
    if (!site->has_data_src && !site->lock && !site->inferred_level)
        return 0;
    struct measurement source = {
        .data_src = site->data_src,
        .has = site->has_data_src ? HAS_DATA_SRC : 0,
        .lock = site->lock,
        .inferred_level = site->inferred_level,
    };
    uint64_t key[KEY_WORDS] = {source.data_src, source.has, site->lock << 8 | site->inferred_level};
    bool added;
    uint64_t id = key_table_find(&rows->data_sources, key, KEY_WORDS, &added);
    if (added) {
        struct data_source_text text;
        data_source_text_init(&text, &source);
        PUT_ROW(rows, &rows->data_sources, {"id", sql_int(id)},
                {"data_src", sql_int_if(site->has_data_src, site->data_src)},
                {"mem", sql_text(text.mem)}, {"snoop", sql_text(text.snoop)},
                {"tlb", sql_text(text.tlb)}, {"locked", sql_text(text.locked)},
                {"blocked", sql_text(text.blocked)});
        data_source_text_deinit(&text);
    }
    return id;
}

static const char *simd_text(unsigned simd)
{
    if (!(simd & SIMD_SVE))
        return NULL;
    return simd & SIMD_EMPTY_PREDICATE     ? "[e] SVE"
           : simd & SIMD_PARTIAL_PREDICATE ? "[p] SVE"
                                           : "[.] SVE";
}

static void write_site(struct row_builder *rows, uint64_t id, const uint64_t *key,
                       const struct key_totals *totals)
{
    union site_key site;
    memcpy(site.words, key, sizeof(site));
    uint64_t source_id = data_source_id(rows, &site);
    PUT_ROW(rows, &rows->sites, {"id", sql_int(id)}, {"event_id", sql_int(site.event)},
            {"instruction_id", sql_int(site.instruction_id)},
            {"data_source_id", sql_nonzero(source_id)}, {"op", sql_nonzero(site.op)},
            {"writes", sql_int_if((site.op && !site.may_write) || site.writes, site.writes)},
            {"addr_origin", sql_nonzero(site.addr_origin)},
            {"data_page_size", sql_nonzero((uint64_t)site.data_pages << PAGE_SHIFT)},
            {"code_page_size", sql_nonzero((uint64_t)site.code_pages << PAGE_SHIFT)},
            {"simd", sql_text(simd_text(site.simd))}, {"exact", sql_int(site.exact)},
            {"samples", sql_int(totals->samples)}, {"cost", sql_int(totals->sum)},
            {"period_cost", sql_real(totals->period_cost)},
            {"skipped", sql_text(site.skipped ? skip_reason_name(site.skipped) : NULL)},
            {"weight_note", sql_text(weight_note_text(site.weight_note))},
            {"faulted", sql_int_if(site.is_tick, site.faulted)});
}

static void write_latency(struct row_builder *rows, uint64_t id, const uint64_t *key,
                          const struct key_totals *totals)
{
    union latency_key latency;
    memcpy(latency.words, key, sizeof(latency));
    PUT_ROW(
        rows, &rows->latencies, {"id", sql_int(id)}, {"event_id", sql_int(latency.event)},
        {"weight", sql_nonzero(latency.weight)},
        {"ins_lat", sql_int_if(latency.has & HAS_INS_LAT, latency.ins_lat)},
        {"p_stage_cyc", sql_int_if(latency.has & HAS_P_STAGE_CYC, latency.p_stage_cyc)},
        {"issue_lat", sql_int_if(latency.has & HAS_ISSUE_LAT, latency.issue_lat)},
        {"translation_lat", sql_int_if(latency.has & HAS_TRANSLATION_LAT, latency.translation_lat)},
        {"samples", sql_int(totals->samples)}, {"period", sql_int(totals->sum)},
        {"new_timing", sql_int_if(latency.weight_use, latency.weight_use == WEIGHT_NEW)});
}

typedef void row_writer(struct row_builder *rows, uint64_t id, const uint64_t *key,
                        const struct key_totals *totals);

static void write_changed(struct row_builder *rows, struct key_table *table, row_writer *write)
{
    for (guint at = 0; at < table->changed->len; at++) {
        uint32_t index = g_array_index(table->changed, uint32_t, at);
        struct key_totals *totals = &g_array_index(table->totals, struct key_totals, index);
        write(rows, table->first_id + index, interner_key(&table->interner, index), totals);
        totals->changed = false;
    }
    g_array_set_size(table->changed, 0);
    if (key_table_is_full(table))
        key_table_restart(table);
}

static void write_totals(struct row_builder *rows)
{
    write_changed(rows, &rows->sites, write_site);
    write_changed(rows, &rows->latencies, write_latency);
}

/* The tables must have room. `details` is NULL if no rows are kept. */
static void count_group(struct row_builder *rows, const struct pending *first, size_t count,
                        struct sample_row *details)
{
    struct key_table *sites = &rows->sites, *latencies = &rows->latencies;
    const struct pending *end = first + count;
    for (const struct pending *sample = first; sample < end; sample++)
        interner_prefetch(&sites->interner, sample->site.words, KEY_WORDS);
    for (const struct pending *sample = first; sample < end && sites->totals->len; sample++)
        __builtin_prefetch(
            &g_array_index(sites->totals, struct key_totals,
                           interner_guess(&sites->interner, sample->site.words, KEY_WORDS)));

    for (const struct pending *sample = first; sample < end; sample++) {
        uint64_t site_id, latency_id;
        struct key_totals *site = key_table_count(sites, sample->site.words, &site_id);
        site->sum += sample->costs.cost;
        site->period_cost += sample->costs.period_cost;
        key_table_count(latencies, sample->latency.words, &latency_id)->sum += sample->period;
        if (details) {
            details->values[COLUMN_SITE] = site_id;
            details->values[COLUMN_LATENCY] = latency_id;
            details->values[COLUMN_PERIOD] = sample->period;
            *writer_add_sample(rows->writer) = *details++;
        }
    }
}

static void count_pending(struct row_builder *rows)
{
    batch_worker_wait(rows->counter);
    rows->handed_room = 0;
    for (size_t at = 0; at < rows->pending_count; at += GROUP) {
        if (key_table_is_full(&rows->sites) || key_table_is_full(&rows->latencies))
            write_totals(rows);
        count_group(rows, rows->pending + at, MIN(GROUP, rows->pending_count - at),
                    rows->detail >= DETAIL_TOTALS ? NULL : rows->details);
    }
    rows->pending_count = 0;
}

/* On the counter's thread. */
static void count_batch(void *rows, void *batch)
{
    for (size_t at = 0; at < HANDED_BATCH; at += GROUP)
        count_group(rows, (const struct pending *)batch + at, GROUP, NULL);
}

/* The counter cannot write a full table out, so it gets only samples that are sure to fit. */
static void make_room(struct row_builder *rows)
{
    if (rows->handed_room >= HANDED_BATCH) {
        rows->handed_room -= HANDED_BATCH;
        rows->pending = batch_worker_swap(rows->counter, rows->pending);
        rows->pending_count = 0;
        return;
    }
    count_pending(rows);
    uint32_t keys = MAX(rows->sites.interner.count, rows->latencies.interner.count);
    if (rows->detail >= DETAIL_TOTALS && !rows->counter && ++rows->groups * GROUP >= HANDED_BATCH) {
        rows->counter =
            batch_worker_create(HANDED_BATCH * sizeof(struct pending), count_batch, rows);
        rows->pending = batch_worker_swap(rows->counter, NULL);
    }
    rows->handed_room = rows->counter && keys < MOST_KEYS ? MOST_KEYS - keys : 0;
}

void rows_write_totals(struct row_builder *rows)
{
    count_pending(rows);
    write_totals(rows);
}

static void describe_site(const struct row_builder *rows, const struct named_sample *sample,
                          struct pending *pending)
{
    const struct measurement *measured = &sample->record->sample.measurement;
    bool has_data_src = measured->has & HAS_DATA_SRC && rows->detail != DETAIL_CODE_TOTALS;
    pending->site = (union site_key){
        .data_src = has_data_src ? measured->data_src : 0,
        .instruction_id = sample->code.instruction_id,
        .event = sample->record->event,
        .op = measured->op,
        .writes = measured->writes || measured->op == OP_STORE,
        .may_write = measured->may_write,
        .addr_origin = measured->addr_origin,
        .has_data_src = has_data_src,
        .lock = measured->lock,
        .inferred_level = measured->inferred_level,
        .weight_note = measured->weight_note,
        .simd = measured->simd,
        .exact = sample->is_exact,
        .is_tick = sample->is_tick,
        .faulted = sample->record->sample.faulted,
        .data_pages = (uint32_t)(measured->data_page_size >> PAGE_SHIFT),
        .code_pages = (uint32_t)(measured->code_page_size >> PAGE_SHIFT),
    };
    uint64_t period = sample->record->sample.period;
    uint64_t weight = measured->has & HAS_WEIGHT ? measured->weight : 0;
    pending->costs = cost_of(sample->is_tick, weight, 1, period);
}

static void describe_latency(const struct record *record, struct pending *pending)
{
    const struct measurement *measured = &record->sample.measurement;
    unsigned has = measured->has;
    pending->latency = (union latency_key){
        .weight = has & HAS_WEIGHT ? measured->weight : 0,
        .ins_lat = has & HAS_INS_LAT ? measured->ins_lat : 0,
        .p_stage_cyc = has & HAS_P_STAGE_CYC ? measured->p_stage_cyc : 0,
        .issue_lat = has & HAS_ISSUE_LAT ? measured->issue_lat : 0,
        .translation_lat = has & HAS_TRANSLATION_LAT ? measured->translation_lat : 0,
        .event = record->event,
        .weight_use = measured->weight_use,
        .has = has & (HAS_INS_LAT | HAS_P_STAGE_CYC | HAS_ISSUE_LAT | HAS_TRANSLATION_LAT),
    };
}

static uint64_t context_id(struct row_builder *rows, const struct named_sample *sample)
{
    uint64_t cgroup = sample->record->sample.cgroup;
    uint64_t key[CONTEXT_WORDS] = {(uint64_t)sample->thread_id << 32 | sample->mapping_id,
                                   sample->code.bias, cgroup, sample->region_id};
    bool added;
    uint64_t id = key_table_find(&rows->contexts, key, CONTEXT_WORDS, &added);
    if (added)
        PUT_ROW(rows, &rows->contexts, {"id", sql_int(id)},
                {"thread_id", sql_int(sample->thread_id)},
                {"code_bias", sql_int(sample->code.bias)},
                {"mapping_id", sql_nonzero(sample->mapping_id)},
                {"cgroup", sql_text(g_hash_table_lookup(rows->cgroups, &cgroup))},
                {"region_id", sql_nonzero(sample->region_id)});
    return id;
}

static void describe_details(struct row_builder *rows, const struct named_sample *sample,
                             struct sample_row *row)
{
    const struct record *record = sample->record;
    const struct measurement *measured = &record->sample.measurement;
    row->values[COLUMN_CONTEXT] = context_id(rows, sample);
    row->values[COLUMN_ADDR] = measured->addr;
    row->values[COLUMN_CPU] = record->cpu;
    row->values[COLUMN_TIME] = record->time;
    row->values[COLUMN_PHYS_ADDR] = measured->phys_addr;
    row->values[COLUMN_OBJECT] = sample->object_id;
    row->values[COLUMN_FRAME] = sample->frame_id;
    row->nulls = !measured->addr_origin << COLUMN_ADDR |
                 (record->cpu == RECORD_UNKNOWN) << COLUMN_CPU | !record->time << COLUMN_TIME |
                 !(measured->has & HAS_PHYS_ADDR) << COLUMN_PHYS_ADDR |
                 !sample->object_id << COLUMN_OBJECT | !sample->frame_id << COLUMN_FRAME;
}

void rows_add(struct row_builder *rows, const struct named_sample *sample)
{
    const struct record *record = sample->record;
    if (rows->pending_count == (rows->counter ? HANDED_BATCH : GROUP))
        make_room(rows);
    struct pending *pending = &rows->pending[rows->pending_count++];
    describe_site(rows, sample, pending);
    describe_latency(record, pending);
    pending->period = record->sample.period;
    if (rows->detail == DETAIL_ALL)
        describe_details(rows, sample, &rows->details[rows->pending_count - 1]);
    else if (rows->detail == DETAIL_BARE)
        rows->details[rows->pending_count - 1].nulls =
            ~(1u << COLUMN_SITE | 1u << COLUMN_LATENCY | 1u << COLUMN_PERIOD);
}

void rows_add_tick(struct row_builder *rows, const struct named_sample *tick,
                   enum skip_reason reason)
{
    const struct record *record = tick->record;
    const struct measurement *measured = &record->sample.measurement;
    struct pending described;
    describe_site(rows, tick, &described);
    described.site.skipped = reason;
    batch_worker_wait(rows->counter);
    rows->handed_room = 0;
    if (key_table_is_full(&rows->sites))
        write_totals(rows);
    uint64_t site_id;
    /* The site is written with the others, and its totals are of samples alone. */
    key_table_count(&rows->sites, described.site.words, &site_id)->samples = 0;
    WRITER_RUN(rows->writer,
               "INSERT INTO raw_tick (site_id, context_id, addr, period, cpu, time_ns, frame_id) "
               "VALUES (?, ?, ?, ?, ?, ?, ?)",
               sql_int(site_id), sql_int(context_id(rows, tick)),
               sql_int_if(measured->addr_origin, measured->addr), sql_int(record->sample.period),
               sql_int_if(record->cpu != RECORD_UNKNOWN, record->cpu), sql_nonzero(record->time),
               sql_nonzero(tick->frame_id));
}
