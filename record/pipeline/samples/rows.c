#include "record/pipeline/samples/rows.h"

#include "record/pipeline/samples/sites.h"
#include "util/row_ids.h"

enum {
    CONTEXT_WORDS = 4,
};

struct row_builder {
    struct writer *writer;
    enum sample_detail detail;
    struct row_ids contexts;
    uint32_t thread_contexts;
    GHashTable *cgroups; /* From id to path. */
};

struct row_builder *rows_create(struct writer *writer, bool live, enum sample_detail detail)
{
    struct row_builder *rows = g_new0(struct row_builder, 1);
    rows->writer = writer;
    rows->detail = detail;
    interner_init(&rows->contexts.interner, CONTEXT_WORDS);
    if (live)
        interner_enable_expiry(&rows->contexts.interner);
    rows->cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    sites_attach(writer, detail);
    return rows;
}

void rows_destroy(struct row_builder *rows)
{
    if (!rows)
        return;
    interner_deinit(&rows->contexts.interner);
    g_hash_table_unref(rows->cgroups);
    g_free(rows);
}

void rows_begin_file(struct row_builder *rows)
{
    row_ids_forget(&rows->contexts);
    rows->contexts.forgotten = 0;
}

void rows_name_cgroup(struct row_builder *rows, uint64_t id, const char *path)
{
    g_hash_table_insert(rows->cgroups, g_memdup2(&id, sizeof(id)), g_strdup(path));
}

static void describe_site(const struct row_builder *rows, const struct named_sample *sample,
                          union site_key *site)
{
    const struct measurement *measured = &sample->record->sample.measurement;
    bool has_data_src = measured->has & HAS_DATA_SRC && !(rows->detail & DETAIL_NO_DATA_SOURCE);
    site->data_src = has_data_src ? measured->data_src : 0;
    /* With an initialiser, gcc packs the fields in memory, which stalls. */
    union site_kind kind = {0};
    kind.instruction_id = sample->code.instruction_id;
    kind.event = sample->record->event;
    kind.op = measured->op;
    kind.writes = measured->writes || measured->op == OP_STORE;
    kind.addr_origin = measured->addr_origin;
    kind.has_data_src = has_data_src;
    kind.lock = measured->lock;
    kind.inferred_level = measured->inferred_level;
    kind.simd = measured->simd;
    site->kind.word = kind.word;
    union site_rarities rare = {0};
    rare.data_pages = (uint32_t)(measured->data_page_size >> PAGE_SIZE_SHIFT);
    rare.code_pages = (uint32_t)(measured->code_page_size >> PAGE_SIZE_SHIFT);
    rare.skipped = sample->skipped;
    rare.weight_note = measured->weight_note;
    rare.is_tick = sample->is_tick;
    rare.faulted = sample->record->sample.faulted;
    rare.exact = sample->is_exact;
    rare.may_write = measured->may_write;
    site->rare.word = rare.word;
}

static void describe_latency(const struct record *record, union latency_key *latency)
{
    const struct measurement *measured = &record->sample.measurement;
    unsigned has = measured->has;
    *latency = (union latency_key){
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

static uint32_t context_id(struct row_builder *rows, const struct named_sample *sample)
{
    uint64_t cgroup = sample->record->sample.cgroup;
    uint64_t key[CONTEXT_WORDS] = {(uint64_t)sample->thread_id << 32 | sample->mapping_id,
                                   sample->code.bias, cgroup, sample->region_id};
    bool added;
    uint32_t id = row_ids_add(&rows->contexts, key, CONTEXT_WORDS, &added);
    if (added)
        WRITER_RUN(rows->writer,
                   "INSERT INTO raw_context (id, thread_id, code_bias, mapping_id, cgroup, "
                   "region_id) VALUES (?, ?, ?, ?, ?, ?)",
                   sql_int(id), sql_int(sample->thread_id), sql_int(sample->code.bias),
                   sql_nonzero(sample->mapping_id),
                   sql_text(g_hash_table_lookup(rows->cgroups, &cgroup)),
                   sql_nonzero(sample->region_id));
    return id;
}

/* Where the contexts tell only of threads, they have the same ids. */
static uint32_t thread_context_id(struct row_builder *rows, uint32_t thread_id)
{
    while (rows->thread_contexts < thread_id)
        WRITER_RUN(rows->writer,
                   "INSERT INTO raw_context (id, thread_id, code_bias) VALUES (?1, ?1, 0)",
                   sql_int(++rows->thread_contexts));
    return thread_id;
}

static void describe_details(const struct named_sample *sample, struct described_sample *described)
{
    const struct record *record = sample->record;
    const struct measurement *measured = &record->sample.measurement;
    described->addr = measured->addr;
    described->time = record->time;
    described->phys_addr = measured->phys_addr;
    described->object_id = sample->object_id;
    described->frame_id = sample->frame_id;
    described->nulls =
        !measured->addr_origin << COLUMN_ADDR | (record->cpu == RECORD_UNKNOWN) << COLUMN_CPU |
        !record->time << COLUMN_TIME | !(measured->has & HAS_PHYS_ADDR) << COLUMN_PHYS_ADDR |
        !sample->object_id << COLUMN_OBJECT | !sample->frame_id << COLUMN_FRAME;
}

void rows_add(struct row_builder *rows, const struct named_sample *sample)
{
    uint32_t context = rows->detail == DETAIL_ALL ? context_id(rows, sample)
                       : rows->detail & DETAIL_WITH_THREAD
                           ? thread_context_id(rows, sample->thread_id)
                           : 0;
    struct described_sample *described = writer_add_sample(rows->writer);
    describe_site(rows, sample, &described->site);
    describe_latency(sample->record, &described->latency);
    described->period = sample->record->sample.period;
    described->context_id = context;
    described->cpu = sample->record->cpu;
    if (rows->detail == DETAIL_ALL)
        describe_details(sample, described);
}
