/* Reads the samples that have an address, once, and partitions them by cache line. */
#include <string.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/scan.h"
#include "analyze/model/sharing/access.h"
#include "util/intern.h"

enum fact {
    FACT_LINE,
    FACT_OWNER,
    FACT_THREAD,
    FACT_OP,
    FACT_WRITES,
    FACT_UPDATES,
    FACT_SIZE,
    FACT_SNOOP,
    FACT_AGE,
    FACTS,
};

const struct attribute attribute_thread_identity = {&table_thread,
                                                    .sql = "address_space << 32 | tid"};

static const struct table table_address_age = {"raw_address_age", "sample_id", .root = INPUT_ID};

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
    /* Hardware calls a locked read-modify-write a load. */
    [FACT_WRITES] = LOOK_UP(site, "writes OR (SELECT locked = 'Yes' FROM raw_data_source "
                                  "WHERE id = t.data_source_id)"),
    [FACT_UPDATES] = LOOK_UP(instruction, "updates"),
    [FACT_SIZE] = LOOK_UP(instruction, "access_size"),
    /* An enum snoop. Any level counts: POWER finds modified lines in another core's L2. */
    [FACT_SNOOP] = LOOK_UP(data_source, "CASE WHEN snoop IS NULL THEN 0 WHEN " IS_HITM
                                        " THEN 2 + (" IS_REMOTE " IS 1) "
                                        "WHEN " IS_PEER " THEN 4 + (" IS_REMOTE " IS 1 OR "
                                        "mem IS NULL AND " REMOTE_BIT ") ELSE 1 END"),
    [FACT_AGE] = &(const struct attribute){&table_address_age, .sql = "age_us"},
};

struct access_collector {
    const struct sharing_state *state;
    const struct field *const *fields;
    struct rows parts[ACCESS_PARTS];
    struct sharing totals;
};

static uint64_t read_number(const struct access_collector *collector, enum fact fact,
                            const struct sample *sample)
{
    return field_datum(collector->fields[fact], sample).number;
}

static struct line_access make_access(const struct access_collector *collector,
                                      const struct sample *sample)
{
    const struct maybe *inputs = sample->inputs;
    struct maybe owner = field_read(collector->fields[FACT_OWNER], sample);
    struct maybe cpu = inputs[INPUT_CPU];
    uint64_t thread = field_read(collector->fields[FACT_THREAD], sample).value;
    /* Every CPU's idle task has the id 0. */
    if (!(uint32_t)read_number(collector, FACT_THREAD, sample))
        thread = UINT32_MAX - 2 - (uint16_t)cpu.value;
    return (struct line_access){
        .line = field_read(collector->fields[FACT_LINE], sample).value,
        .owner = owner.value + owner.known,
        .time = inputs[INPUT_TIME].value - 1000 * read_number(collector, FACT_AGE, sample),
        .id = inputs[INPUT_ID].value,
        .site = inputs[INPUT_SITE].value,
        .thread = thread + 1,
        .cpu = cpu.known ? MIN(cpu.value, NO_CPU) : NO_CPU,
        .offset = inputs[INPUT_ADDR].value & (collector->state->recording->cache_line_size - 1),
        .size = read_number(collector, FACT_SIZE, sample),
        .snoop = read_number(collector, FACT_SNOOP, sample),
        .loads = read_number(collector, FACT_OP, sample) == OP_LOAD,
        .writes = read_number(collector, FACT_WRITES, sample) ||
                  read_number(collector, FACT_UPDATES, sample),
    };
}

static void collect(void *worker, const struct sample *sample)
{
    struct access_collector *collector = worker;
    const struct recording *recording = collector->state->recording;
    uint32_t event_index;
    struct sums sums;
    if (!sample_sums(recording, sample, &event_index, &sums))
        return;
    const struct event *event = &recording->events[event_index];
    struct line_access access = make_access(collector, sample);
    enum verdict verdict = matcher_judge(&collector->state->matcher, sample);
    if (verdict == VERDICT_LEFT_OUT || !(access.loads || access.writes))
        return;
    access.cost = MIN(sums.cost, UINT32_MAX);
    collector->totals.total_cost += access.cost;
    if (!sample->inputs[INPUT_ADDR].value)
        return;

    access.is_tick = source_abilities[event->source].ticks;
    /* IBS also says HitM of a line in the nearest L3 that was written once, however long ago. */
    access.proves_writer = access.snoop == SNOOP_REMOTE_HITM ||
                           (access.snoop == SNOOP_LOCAL_HITM && event->source != SOURCE_IBS);
    access.shown = verdict == VERDICT_SHOWN;
    collector->totals.samples++;
    collector->totals.stores += access.writes;
    collector->totals.has_snoops |= access.snoop != SNOOP_UNREPORTED;
    struct rows *part = &collector->parts[interner_hash(&access.line, 1) % ACCESS_PARTS];
    *(struct line_access *)rows_append(part) = access;
}

static void gather(struct sharing *sharing, struct access_collector *collector)
{
    sharing->total_cost += collector->totals.total_cost;
    sharing->samples += collector->totals.samples;
    sharing->stores += collector->totals.stores;
    sharing->has_snoops |= collector->totals.has_snoops;
    for (size_t at = 0; at < ACCESS_PARTS; at++) {
        struct rows *into = &sharing->state->parts[at], *from = &collector->parts[at];
        if (!into->count) {
            *into = *from;
        } else if (from->count) {
            rows_reserve(into, into->count + from->count);
            memcpy(rows_at(into, into->count), from->words,
                   from->count * sizeof(struct line_access));
            into->count += from->count;
            rows_clear(from);
        }
    }
}

bool accesses_collect(struct sharing *sharing, GError **error)
{
    struct sharing_state *state = sharing->state;
    struct recording *recording = state->recording;
    const struct field *fields[FACTS];
    unsigned inputs = state->matcher.inputs | INPUT_BIT(INPUT_SITE) | INPUT_BIT(INPUT_LATENCY) |
                      INPUT_BIT(INPUT_ADDR) | INPUT_BIT(INPUT_CPU) | INPUT_BIT(INPUT_TIME) |
                      INPUT_BIT(INPUT_ID) | (recording->has_timer ? INPUT_BIT(INPUT_PERIOD) : 0);
    for (enum fact fact = 0; fact < FACTS; fact++) {
        fields[fact] = field_get(recording, attributes[fact], error);
        if (!fields[fact])
            return false;
        inputs |= fields[fact]->inputs;
    }

    unsigned count = recording->reader->connection_count;
    g_autofree struct access_collector *collectors = g_new(struct access_collector, count);
    for (unsigned at = 0; at < count; at++) {
        collectors[at] = (struct access_collector){.state = state, .fields = fields};
        for (size_t part = 0; part < ACCESS_PARTS; part++)
            collectors[at].parts[part] =
                (struct rows){.stride = sizeof(struct line_access) / sizeof(uint64_t),
                              .key_words = ACCESS_KEY_WORDS};
    }
    bool scanned = scan_samples(recording,
                                &(struct scan){inputs, state->condition, collect,
                                               .workers = collectors, sizeof(*collectors), count},
                                error);
    for (unsigned at = 0; at < count; at++)
        gather(sharing, &collectors[at]);
    return scanned;
}
