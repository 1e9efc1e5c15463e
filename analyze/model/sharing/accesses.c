/*
 * Reads a stretch's samples twice. Most lines are one thread's own, so the first pass only hashes
 * each line into a table of its users. The second partitions by line the samples whose slot has
 * several users, or a transfer. Lines that meet in a slot cost time, and change no result.
 */
#include "analyze/engine/attributes.h"
#include "analyze/engine/scan.h"
#include "analyze/model/sharing/access.h"
#include "util/huge_pages.h"

enum fact {
    FACT_LINE,
    FACT_OWNER,
    FACT_THREAD,
    FACT_OP,
    FACT_WRITES,
    FACT_LOCKED,
    FACT_UPDATES,
    FACT_SIZE,
    FACT_SNOOP,
    FACTS,
};

const struct attribute attribute_thread_identity = {&table_thread,
                                                    .sql = "address_space << 32 | tid"};

/* The fields of the kernel's perf_mem_data_src. */
#define BITS(shift, mask) "(data_src >> " #shift " & " #mask ")"
#define LEGACY_LOCAL BITS(8, 31)
#define LEGACY_REMOTE BITS(13, 15)
#define IS_HITM BITS(23, 1)
#define HAS_LEVEL_NUMBER BITS(33, 15) " NOT IN (0, 15)"
#define REMOTE_BIT BITS(37, 1)
#define IS_PEER BITS(39, 1)
#define SAME_NODE BITS(43, 7) " = 1"

/*
 * Remote is another node. POWER and AMD also say "Remote" of another core in the same node, and AMD
 * before Zen 4 sets a legacy remote bit beside L3, which the decoded level does not repeat.
 */
#define IS_REMOTE                                                                    \
    "iif(" HAS_LEVEL_NUMBER ", " REMOTE_BIT " AND NOT " SAME_NODE ", " LEGACY_REMOTE \
    " AND NOT " LEGACY_LOCAL ")"

static const struct attribute *const attributes[FACTS] = {
    [FACT_LINE] = &attribute_line,
    [FACT_OWNER] = &attribute_data_owner,
    [FACT_THREAD] = &attribute_thread_identity,
    [FACT_OP] = LOOK_UP(site, "op"),
    [FACT_WRITES] = LOOK_UP(site, "writes"),
    /* Hardware calls a locked read-modify-write a load. */
    [FACT_LOCKED] = LOOK_UP(data_source, "locked = 'Yes'"),
    [FACT_UPDATES] = LOOK_UP(instruction, "updates"),
    [FACT_SIZE] = LOOK_UP(instruction, "access_size"),
    /* An enum snoop. Any level counts: POWER finds modified lines in another core's L2. */
    [FACT_SNOOP] = LOOK_UP(data_source, "CASE WHEN snoop IS NULL THEN 0 WHEN " IS_HITM
                                        " THEN 2 + (" IS_REMOTE " IS 1) "
                                        "WHEN " IS_PEER " THEN 4 + (" IS_REMOTE " IS 1 OR "
                                        "mem IS NULL AND " REMOTE_BIT ") ELSE 1 END"),
};

enum {
    NO_USER = 0,
    SEVERAL_USERS = UINT16_MAX,
    /* In the table of users. */
    LEAST_SLOTS_FOR_A_SAMPLE = 2,
    LOOK_AHEAD = 64,
};

struct site_facts {
    uint16_t size;
    uint8_t snoop;
    bool loads : 1;
    bool writes : 1;
};

struct collection {
    const struct sharing_state *state;
    const struct sample_stretch *stretch;
    const struct field *fields[FACTS];
    struct site_facts *sites; /* The last is for ids that lead nowhere. */
    uint32_t site_limit;
    /* By id, from the stretch's first. */
    uint16_t *users;  /* The sample's thread; after find_candidates, NO_USER unless it is one. */
    uint32_t *hashes; /* Of its line. */
    uint32_t *ages_us;
};

struct access_collector {
    _Alignas(128) const struct collection *collection; /* Each worker has its own cache lines. */
    struct rows *parts;
    struct sharing totals;
};

static uint64_t read_number(const struct collection *collection, enum fact fact,
                            const struct sample *sample)
{
    return field_datum(collection->fields[fact], sample).number;
}

static void tabulate_sites(struct collection *collection)
{
    for (enum fact fact = FACT_OP; fact < FACTS; fact++)
        collection->site_limit = MAX(collection->site_limit, collection->fields[fact]->id_limit);
    collection->sites = g_new(struct site_facts, collection->site_limit + 1UL);
    struct sample sample;
    sample_init(&sample);
    for (uint64_t id = 0; id <= collection->site_limit; id++) {
        sample.inputs[INPUT_SITE].value = id;
        collection->sites[id] = (struct site_facts){
            read_number(collection, FACT_SIZE, &sample),
            read_number(collection, FACT_SNOOP, &sample),
            read_number(collection, FACT_OP, &sample) == OP_LOAD,
            read_number(collection, FACT_WRITES, &sample) ||
                read_number(collection, FACT_LOCKED, &sample) ||
                read_number(collection, FACT_UPDATES, &sample),
        };
    }
}

static struct site_facts site_of(const struct collection *collection, const struct sample *sample)
{
    return collection->sites[MIN(sample->inputs[INPUT_SITE].value, collection->site_limit)];
}

static uint32_t thread_of(const struct collection *collection, const struct sample *sample)
{
    const struct field *threads = collection->fields[FACT_THREAD];
    struct maybe thread = field_read(threads, sample);
    /* Every CPU's idle task has the id 0. */
    return (uint32_t)field_explain(threads, thread).number
               ? thread.value + 1
               : UINT32_MAX - 1 - (uint16_t)sample->inputs[INPUT_CPU].value;
}

static uint32_t owner_of(const struct collection *collection, const struct sample *sample)
{
    struct maybe owner = field_read(collection->fields[FACT_OWNER], sample);
    return owner.value + owner.known;
}

static void foresee(void *worker, const struct sample *samples, size_t count)
{
    const struct collection *collection = ((const struct access_collector *)worker)->collection;
    for (size_t at = 0; at < count; at++)
        __builtin_prefetch(
            &collection->sites[MIN(samples[at].inputs[INPUT_SITE].value, collection->site_limit)]);
}

static void survey(void *worker, const struct sample *sample)
{
    struct access_collector *collector = worker;
    const struct collection *collection = collector->collection;
    struct site_facts site = site_of(collection, sample);
    uint32_t event;
    struct sums sums;
    if (!sample_sums(collection->state->recording, sample, &event, &sums) ||
        matcher_judge(&collection->state->matcher, sample) == VERDICT_LEFT_OUT ||
        !(site.loads | site.writes))
        return;
    collector->totals.total_cost += MIN(sums.cost, UINT32_MAX);
    if (!sample->inputs[INPUT_ADDR].value)
        return;
    collector->totals.samples++;
    collector->totals.stores += site.writes;
    collector->totals.has_snoops |= site.snoop != SNOOP_UNREPORTED;

    const uint64_t line[] = {field_read(collection->fields[FACT_LINE], sample).value,
                             owner_of(collection, sample)};
    size_t index = sample->inputs[INPUT_ID].value - collection->stretch->first_id;
    uint32_t thread =
        site.snoop >= SNOOP_LOCAL_HITM ? SEVERAL_USERS : thread_of(collection, sample);
    collection->hashes[index] = interner_hash(line, 2);
    collection->users[index] = MIN(thread, SEVERAL_USERS);
}

/*
 * Of `count` samples, about `left` are still candidates. Returns how many stay so. The loops do not
 * branch, so their cache misses overlap.
 */
static size_t sift(const struct collection *collection, size_t count, size_t left, uint32_t factor)
{
    unsigned bits = g_bit_storage(LEAST_SLOTS_FOR_A_SAMPLE * left);
    g_autofree uint16_t *table = huge_pages_zeros(1UL << bits, sizeof(*table));
    uint16_t *users = collection->users;
    const uint32_t *hashes = collection->hashes;
#define SLOT(at) table[(hashes[at] * factor >> (32 - bits)) & -(users[at] != NO_USER)]
    for (size_t at = 0; at < count; at++) {
        __builtin_prefetch(&SLOT(MIN(at + LOOK_AHEAD, count)));
        uint16_t before = SLOT(at), user = users[at];
        SLOT(at) = before | user | -((before != NO_USER) & (before != user));
    }
    left = 0;
    for (size_t at = 0; at < count; at++) {
        __builtin_prefetch(&SLOT(MIN(at + LOOK_AHEAD, count)));
        users[at] &= -(SLOT(at) == SEVERAL_USERS);
        left += users[at] != NO_USER;
    }
#undef SLOT
    return left;
}

/* Returns whether there are any. Most lines that met by chance part in the second table. */
static bool find_candidates(const struct collection *collection, size_t count)
{
    size_t left = sift(collection, count, count, 1);
    return left && sift(collection, count, MIN(2 * left, count), 0x9e3779b1);
}

static void collect(void *worker, const struct sample *sample)
{
    struct access_collector *collector = worker;
    const struct collection *collection = collector->collection;
    const struct recording *recording = collection->state->recording;
    const struct maybe *inputs = sample->inputs;
    size_t index = inputs[INPUT_ID].value - collection->stretch->first_id;
    uint32_t event;
    struct sums sums;
    if (collection->users[index] == NO_USER || !sample_sums(recording, sample, &event, &sums))
        return;
    enum sample_source source = recording->events[event].source;
    struct site_facts site = site_of(collection, sample);
    uint64_t line = field_read(collection->fields[FACT_LINE], sample).value;
    struct rows *part = &collector->parts[interner_hash(&line, 1) % ACCESS_PARTS];
    *(struct line_access *)rows_append(part) = (struct line_access){
        .line = line,
        .owner = owner_of(collection, sample),
        .time = inputs[INPUT_TIME].value -
                (collection->ages_us ? UINT64_C(1000) * collection->ages_us[index] : 0),
        .cost = MIN(sums.cost, UINT32_MAX),
        .id = inputs[INPUT_ID].value,
        .site = inputs[INPUT_SITE].value,
        .thread = thread_of(collection, sample),
        .cpu = inputs[INPUT_CPU].known ? MIN(inputs[INPUT_CPU].value, NO_CPU) : NO_CPU,
        .offset = inputs[INPUT_ADDR].value & (recording->cache_line_size - 1),
        .size = site.size,
        .snoop = site.snoop,
        .loads = site.loads,
        .writes = site.writes,
        .is_tick = source_abilities[source].ticks,
        /* IBS also says HitM of a line in the nearest L3 that was written once, however long ago.
         */
        .proves_writer = site.snoop == SNOOP_REMOTE_HITM ||
                         (site.snoop == SNOOP_LOCAL_HITM && source != SOURCE_IBS),
        .shown = matcher_judge(&collection->state->matcher, sample) == VERDICT_SHOWN,
    };
}

static void add_age(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    struct collection *collection = sqlite3_user_data(context);
    size_t ids = collection->stretch->end_id - collection->stretch->first_id;
    uint64_t index = (uint64_t)sqlite3_value_int64(row[0]) - collection->stretch->first_id;
    if (!collection->ages_us)
        collection->ages_us = huge_pages_zeros(ids, sizeof(uint32_t));
    if (index < ids)
        collection->ages_us[index] = CLAMP(sqlite3_value_int64(row[1]), 0, UINT32_MAX);
}

static bool load_ages(struct collection *collection, GError **error)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT visit(sample_id, age_us) FROM raw_address_age "
                        "WHERE sample_id >= %u AND sample_id < %u",
                        collection->stretch->first_id, collection->stretch->end_id);
    return reader_visit(collection->state->recording->connection, SQL_ON_TABLES, sql, add_age,
                        collection, error);
}

bool sharing_load_ahead(struct recording *recording, GError **error)
{
    return fields_load(recording, attributes, FACTS, error);
}

bool accesses_collect(struct sharing *sharing, const struct sample_stretch *stretch, GError **error)
{
    struct sharing_state *state = sharing->state;
    struct recording *recording = state->recording;
    size_t ids = stretch->end_id - stretch->first_id;
    struct collection collection = {.state = state, .stretch = stretch};
    struct access_collector collectors[READER_MOST_CONNECTIONS];
    struct scan scan = {
        .inputs = state->matcher.inputs | INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_LATENCY) |
                  INPUT_BIT(INPUT_ADDR) | INPUT_BIT(INPUT_CPU) | INPUT_BIT(INPUT_ID) |
                  (recording->has_timer ? INPUT_BIT(INPUT_PERIOD) : 0),
        .condition = state->condition,
        .visit = survey,
        .foresee = foresee,
        .workers = collectors,
        .worker_size = sizeof(*collectors),
        .worker_count = recording->reader->connection_count,
        .first_id = stretch->first_id,
        .end_id = stretch->end_id,
    };
    for (enum fact fact = 0; fact < FACTS; fact++) {
        if (!(collection.fields[fact] = field_get(recording, attributes[fact], error)))
            return false;
        scan.inputs |= collection.fields[fact]->inputs;
    }
    for (unsigned at = 0; at < scan.worker_count; at++)
        collectors[at] = (struct access_collector){&collection, .parts = stretch->parts[at]};
    tabulate_sites(&collection);
    /* sift looks one past the end. */
    collection.users = huge_pages_zeros(ids + 1, sizeof(uint16_t));
    collection.hashes = huge_pages_zeros(ids + 1, sizeof(uint32_t));

    bool is_done = scan_samples(recording, &scan, error);
    for (unsigned at = 0; at < scan.worker_count; at++) {
        sharing->total_cost += collectors[at].totals.total_cost;
        sharing->samples += collectors[at].totals.samples;
        sharing->stores += collectors[at].totals.stores;
        sharing->has_snoops |= collectors[at].totals.has_snoops;
    }
    bool has_candidates = is_done && find_candidates(&collection, ids);
    g_free(collection.hashes);
    scan.inputs |= INPUT_BIT(INPUT_TIME);
    scan.visit = collect;
    scan.foresee = NULL;
    if (has_candidates)
        is_done = load_ages(&collection, error) && scan_samples(recording, &scan, error);
    g_free(collection.ages_us);
    g_free(collection.users);
    g_free(collection.sites);
    return is_done;
}
