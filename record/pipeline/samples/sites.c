#include "record/pipeline/samples/sites.h"

#include <string.h>

#include "record/base/records/record.h"
#include "schema/cost.h"
#include "schema/data_source.h"
#include "util/intern.h"

enum {
    /* At this many distinct keys a table starts afresh, which bounds the recorder's memory. */
    MOST_KEYS = 1 << 19,
    /* Samples are interned in groups, so that the cache misses of their look-ups overlap. */
    GROUP = 32,
    ROWS_AT_ONCE = 16 * GROUP,
    MOST_COLUMNS = 32,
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
    char *insert; /* Made for the first row. */
    struct interner interner;
    uint64_t first_id;
    GArray *totals;  /* struct key_totals, by index. */
    GArray *changed; /* uint32_t indices. */
};

struct site_counter {
    struct sample_stage stage;
    struct writer *writer;
    enum sample_detail detail;
    struct key_table sites;
    struct key_table latencies;
    struct key_table data_sources;
    size_t row_count;
    struct sample_row rows[ROWS_AT_ONCE];
};

static void key_table_init(struct key_table *table, const char *name)
{
    table->name = name;
    interner_init(&table->interner, KEY_WORDS);
    table->first_id = 1;
    table->totals = g_array_new(false, true, sizeof(struct key_totals));
    table->changed = g_array_new(false, false, sizeof(uint32_t));
}

static void key_table_deinit(struct key_table *table)
{
    g_free(table->insert);
    interner_deinit(&table->interner);
    g_array_unref(table->totals);
    g_array_unref(table->changed);
}

static bool key_table_is_full(const struct key_table *table)
{
    return table->interner.count + GROUP > MOST_KEYS;
}

static void key_table_restart(struct key_table *table)
{
    table->first_id += table->interner.count;
    interner_clear(&table->interner);
    g_array_set_size(table->totals, 0);
}

/* The key's totals, for the caller to add to. */
static inline struct key_totals *key_table_change(struct key_table *table, const uint64_t *key,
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
    *id = table->first_id + index;
    return totals;
}

/* The second step after interner_prefetch. */
PREFETCHING void key_table_prefetch(const struct key_table *table, const uint64_t *key)
{
    uint32_t index = interner_guess(&table->interner, key, KEY_WORDS);
    if (table->totals->len)
        __builtin_prefetch(&g_array_index(table->totals, struct key_totals, index));
}

struct named_value {
    const char *column;
    struct sql_value value;
};

/* A table has one caller, so the columns of its first row are those of all. */
static void put_row(struct site_counter *counter, struct key_table *table,
                    const struct named_value *row, size_t count)
{
    if (!table->insert) {
        g_autoptr(GString) names = g_string_new(NULL), marks = g_string_new(NULL);
        for (size_t at = 0; at < count; at++) {
            g_string_append_printf(names, ",%s", row[at].column);
            g_string_append(marks, ",?");
        }
        table->insert = g_strdup_printf("REPLACE INTO %s (%s) VALUES (%s)", table->name,
                                        names->str + 1, marks->str + 1);
    }
    struct sql_value values[MOST_COLUMNS];
    g_assert(count <= MOST_COLUMNS);
    for (size_t at = 0; at < count; at++)
        values[at] = row[at].value;
    writer_store(counter->writer, table->insert, values, count);
}

#define PUT_ROW(counter, table, ...)                       \
    do {                                                   \
        const struct named_value row_[] = {__VA_ARGS__};   \
        put_row(counter, table, row_, G_N_ELEMENTS(row_)); \
    } while (0)

static uint64_t data_source_id(struct site_counter *counter, const union site_key *site)
{
    if (!site->kind.has_data_src && !site->kind.lock && !site->kind.inferred_level)
        return 0;
    struct measurement source = {
        .data_src = site->data_src,
        .has = site->kind.has_data_src ? HAS_DATA_SRC : 0,
        .lock = site->kind.lock,
        .inferred_level = site->kind.inferred_level,
    };
    uint64_t key[KEY_WORDS] = {source.data_src, source.has,
                               site->kind.lock << 8 | site->kind.inferred_level};
    bool added;
    struct key_table *table = &counter->data_sources;
    if (table->interner.count == MOST_KEYS)
        key_table_restart(table);
    uint64_t id = table->first_id + interner_add(&table->interner, key, KEY_WORDS, &added);
    if (added) {
        struct data_source_text text;
        data_source_text_init(&text, &source);
        PUT_ROW(counter, table, {"id", sql_int(id)},
                {"data_src", sql_int_if(site->kind.has_data_src, site->data_src)},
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

static void write_site(struct site_counter *counter, uint64_t id, const uint64_t *key,
                       const struct key_totals *totals)
{
    union site_key site;
    memcpy(site.words, key, sizeof(site));
    uint64_t source_id = data_source_id(counter, &site);
    PUT_ROW(counter, &counter->sites, {"id", sql_int(id)}, {"event_id", sql_int(site.kind.event)},
            {"instruction_id", sql_int(site.kind.instruction_id)},
            {"data_source_id", sql_nonzero(source_id)}, {"op", sql_nonzero(site.kind.op)},
            {"writes", sql_int_if((site.kind.op && !site.rare.may_write) || site.kind.writes,
                                  site.kind.writes)},
            {"addr_origin", sql_nonzero(site.kind.addr_origin)},
            {"data_page_size", sql_nonzero((uint64_t)site.rare.data_pages << PAGE_SIZE_SHIFT)},
            {"code_page_size", sql_nonzero((uint64_t)site.rare.code_pages << PAGE_SIZE_SHIFT)},
            {"simd", sql_text(simd_text(site.kind.simd))}, {"exact", sql_int(site.rare.exact)},
            {"samples", sql_int(totals->samples)}, {"cost", sql_int(totals->sum)},
            {"period_cost", sql_real(totals->period_cost)},
            {"skipped", sql_text(site.rare.skipped ? skip_reason_name(site.rare.skipped) : NULL)},
            {"weight_note", sql_text(weight_note_text(site.rare.weight_note))},
            {"faulted", sql_int_if(site.rare.is_tick, site.rare.faulted)});
}

static void write_latency(struct site_counter *counter, uint64_t id, const uint64_t *key,
                          const struct key_totals *totals)
{
    union latency_key latency;
    memcpy(latency.words, key, sizeof(latency));
    PUT_ROW(
        counter, &counter->latencies, {"id", sql_int(id)}, {"event_id", sql_int(latency.event)},
        {"weight", sql_nonzero(latency.weight)},
        {"ins_lat", sql_int_if(latency.has & HAS_INS_LAT, latency.ins_lat)},
        {"p_stage_cyc", sql_int_if(latency.has & HAS_P_STAGE_CYC, latency.p_stage_cyc)},
        {"issue_lat", sql_int_if(latency.has & HAS_ISSUE_LAT, latency.issue_lat)},
        {"translation_lat", sql_int_if(latency.has & HAS_TRANSLATION_LAT, latency.translation_lat)},
        {"samples", sql_int(totals->samples)}, {"period", sql_int(totals->sum)},
        {"new_timing", sql_int_if(latency.weight_use, latency.weight_use == WEIGHT_NEW)});
}

typedef void row_writer(struct site_counter *counter, uint64_t id, const uint64_t *key,
                        const struct key_totals *totals);

static void write_changed(struct site_counter *counter, struct key_table *table, row_writer *write)
{
    for (guint at = 0; at < table->changed->len; at++) {
        uint32_t index = g_array_index(table->changed, uint32_t, at);
        struct key_totals *totals = &g_array_index(table->totals, struct key_totals, index);
        write(counter, table->first_id + index, interner_key(&table->interner, index), totals);
        totals->changed = false;
    }
    g_array_set_size(table->changed, 0);
    if (key_table_is_full(table))
        key_table_restart(table);
}

static void write_totals(struct sample_stage *self)
{
    struct site_counter *counter = (struct site_counter *)self;
    write_changed(counter, &counter->sites, write_site);
    write_changed(counter, &counter->latencies, write_latency);
}

static inline void fill_row(enum sample_detail detail, const struct described_sample *sample,
                            struct sample_row *row)
{
    row->values[COLUMN_PERIOD] = sample->period;
    row->values[COLUMN_CONTEXT] = sample->context_id;
    row->values[COLUMN_CPU] = sample->cpu;
    if (detail != DETAIL_ALL) {
        row->nulls = ~(1u << COLUMN_SITE | 1u << COLUMN_LATENCY | 1u << COLUMN_PERIOD);
        if (detail & DETAIL_WITH_THREAD)
            row->nulls ^= 1u << COLUMN_CONTEXT | (sample->cpu != RECORD_UNKNOWN) << COLUMN_CPU;
        return;
    }
    row->values[COLUMN_ADDR] = sample->addr;
    row->values[COLUMN_TIME] = sample->time;
    row->values[COLUMN_PHYS_ADDR] = sample->phys_addr;
    row->values[COLUMN_OBJECT] = sample->object_id;
    row->values[COLUMN_FRAME] = sample->frame_id;
    row->nulls = sample->nulls;
}

static void store_tick(struct site_counter *counter, const struct sample_row *row)
{
#define VALUE(column) sql_int_if(!(row->nulls >> (column)&1), row->values[column])
    writer_store(counter->writer,
                 "INSERT INTO raw_tick (site_id, context_id, addr, period, cpu, time_ns, frame_id) "
                 "VALUES (?, ?, ?, ?, ?, ?, ?)",
                 SQL_VALUES(VALUE(COLUMN_SITE), VALUE(COLUMN_CONTEXT), VALUE(COLUMN_ADDR),
                            VALUE(COLUMN_PERIOD), VALUE(COLUMN_CPU), VALUE(COLUMN_TIME),
                            VALUE(COLUMN_FRAME)));
#undef VALUE
}

static inline void count_sample(struct site_counter *counter, const struct described_sample *sample)
{
    struct sample_row *row = &counter->rows[counter->row_count];
    struct key_totals *site =
        key_table_change(&counter->sites, sample->site.words, &row->values[COLUMN_SITE]);
    fill_row(counter->detail, sample, row);
    /* Its site is written with the others, whose totals are of samples alone. */
    if (sample->site.rare.skipped) {
        store_tick(counter, row);
        return;
    }
    struct sample_costs costs =
        cost_of(sample->site.rare.is_tick, sample->latency.weight, 1, sample->period);
    site->samples++;
    site->sum += costs.cost;
    site->period_cost += costs.period_cost;
    struct key_totals *latency =
        key_table_change(&counter->latencies, sample->latency.words, &row->values[COLUMN_LATENCY]);
    latency->samples++;
    latency->sum += sample->period;
    counter->row_count += !(counter->detail & DETAIL_NO_ROWS);
}

static void count_group(struct site_counter *counter, const char *first, const char *end)
{
    const size_t size = counter->stage.item_size;
    if (key_table_is_full(&counter->sites) || key_table_is_full(&counter->latencies))
        write_totals(&counter->stage);
    for (const char *item = first; item < end; item += size) {
        const struct described_sample *sample = (const void *)item;
        interner_prefetch(&counter->sites.interner, sample->site.words, KEY_WORDS);
        interner_prefetch(&counter->latencies.interner, sample->latency.words, KEY_WORDS);
    }
    for (const char *item = first; item < end; item += size) {
        const struct described_sample *sample = (const void *)item;
        key_table_prefetch(&counter->sites, sample->site.words);
        key_table_prefetch(&counter->latencies, sample->latency.words);
    }
    for (const char *item = first; item < end; item += size)
        count_sample(counter, (const void *)item);
}

static void store(struct sample_stage *self, const void *items, size_t count)
{
    struct site_counter *counter = (struct site_counter *)self;
    for (size_t at = 0; at < count; at += GROUP) {
        const char *first = (const char *)items + at * self->item_size;
        count_group(counter, first, first + MIN(GROUP, count - at) * self->item_size);
        if (counter->row_count + GROUP > ROWS_AT_ONCE || at + GROUP >= count) {
            writer_store_samples(counter->writer, counter->rows, counter->row_count);
            counter->row_count = 0;
        }
    }
}

/* The data sources are carried over to the new file. */
static void begin_file(struct sample_stage *self)
{
    struct site_counter *counter = (struct site_counter *)self;
    key_table_restart(&counter->sites);
    key_table_restart(&counter->latencies);
    counter->sites.first_id = counter->latencies.first_id = 1;
}

static void destroy(struct sample_stage *self)
{
    struct site_counter *counter = (struct site_counter *)self;
    key_table_deinit(&counter->sites);
    key_table_deinit(&counter->latencies);
    key_table_deinit(&counter->data_sources);
    g_free(counter);
}

void sites_attach(struct writer *writer, enum sample_detail detail)
{
    struct site_counter *counter = g_new0(struct site_counter, 1);
    size_t size = detail == DETAIL_ALL ? sizeof(struct described_sample)
                                       : offsetof(struct described_sample, addr);
    counter->stage = (struct sample_stage){size, store, write_totals, begin_file, destroy};
    counter->writer = writer;
    counter->detail = detail;
    key_table_init(&counter->sites, "raw_site");
    key_table_init(&counter->latencies, "raw_latency");
    key_table_init(&counter->data_sources, "raw_data_source");
    writer_adopt_stage(writer, &counter->stage);
}
