/* Reads which instruction each site is, and what its ticks' time is known to be. */
#include "analyze/engine/attributes.h"
#include "analyze/engine/rows.h"
#include "analyze/model/waiting/state.h"
#include "analyze/store/columns.h"
#include "util/huge_pages.h"
#include "util/order.h"

/* A line fill buffer says only that the line was on its way, so the latency decides there. */
static const struct attribute attribute_level = {
    &table_data_source,
    .sql = "CASE WHEN data_src IS NULL "
           "OR mem GLOB '* miss' OR mem GLOB '*LFB*' THEN 0 WHEN mem GLOB '*RAM*' OR mem GLOB "
           "'*Remote*' "
           "OR mem GLOB '*PMEM*' OR mem GLOB '*CXL*' THEN 4 WHEN mem GLOB '*L[34]*' THEN 3 "
           "WHEN mem GLOB '*L2*' THEN 2 WHEN mem GLOB '*L1*' THEN 1 END"};

#define INSTRUCTION_COLUMNS "binary_id, offset, mode, symbol_id, access_size, span_id"

enum instruction_column {
    INSTRUCTION_BINARY,
    INSTRUCTION_OFFSET,
    INSTRUCTION_MODE,
    INSTRUCTION_SYMBOL,
    INSTRUCTION_SIZE,
    INSTRUCTION_SPAN,
};

#define SITE_COLUMNS "event_id, instruction_id, writes, addr_origin, samples, cost, faulted"

enum site_column {
    SITE_EVENT,
    SITE_INSTRUCTION,
    SITE_WRITES,
    SITE_ORIGIN,
    SITE_SAMPLES,
    SITE_COST,
    SITE_FAULTED,
};

struct site_loader {
    struct waiting *waiting;
    const struct field *levels;
    uint8_t *reasons; /* By site: enum skip_reason, or SKIP_REASONS for one that is unknown. */
};

static void add_instruction(void *data, uint32_t id, const struct column_value *row)
{
    struct waiting *waiting = data;
    waiting->instructions[id] = (struct instruction_time){
        .binary = row[INSTRUCTION_BINARY].integer,
        .offset = row[INSTRUCTION_OFFSET].integer,
        .symbol = row[row[INSTRUCTION_SPAN].known ? INSTRUCTION_SPAN : INSTRUCTION_SYMBOL].integer,
        .in_kernel = row[INSTRUCTION_MODE].integer == MODE_KERNEL,
        .access_size = row[INSTRUCTION_SIZE].integer,
    };
}

static void add_reason(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    const struct site_loader *loader = sqlite3_user_data(context);
    uint64_t id = (uint64_t)sqlite3_value_int64(row[0]);
    const char *name = (const char *)sqlite3_value_text(row[1]);
    enum skip_reason reason = SKIP_NONE + 1;
    while (reason < SKIP_REASONS && g_strcmp0(name, skip_reason_name(reason)))
        reason++;
    if (id < loader->waiting->state->site_limit && sqlite3_value_type(row[1]) != SQLITE_INTEGER)
        loader->reasons[id] = reason;
}

static void judge_by_reason(struct site_time *site, enum skip_reason reason)
{
    site->is_overhead = reason == SKIP_OWN;
    if (site->is_overhead || (reason == SKIP_NO_ACCESS && !site->has_own_address)) {
        site->kind = TIME_OTHER;
    } else if (reason == SKIP_UNKNOWN_ACCESS) {
        site->kind = TIME_UNKNOWN;
        site->gap = GAP_INSTRUCTION;
    } else if (reason == SKIP_UNREADABLE_CODE || reason == SKIP_UNREADABLE_KERNEL) {
        site->kind = TIME_UNKNOWN;
        site->gap = GAP_UNREADABLE;
    }
}

static const struct event *find_event(const struct recording *recording, int64_t id)
{
    uint32_t at = COUNT_LEADING(index, recording->event_count, recording->events[index].id < id);
    return at < recording->event_count && recording->events[at].id == id ? &recording->events[at]
                                                                         : NULL;
}

static void add_site(void *data, uint32_t id, const struct column_value *row)
{
    const struct site_loader *loader = data;
    struct waiting *waiting = loader->waiting;
    uint64_t instruction = row[SITE_INSTRUCTION].integer, origin = row[SITE_ORIGIN].integer;
    const struct event *event =
        find_event(waiting->state->recording, (int64_t)row[SITE_EVENT].integer);
    enum skip_reason skipped = loader->reasons[id];
    if (instruction >= waiting->instruction_limit ||
        (!skipped && (!event || event->source == SOURCE_OTHER)))
        return;

    struct sample sample;
    sample_init(&sample);
    sample.inputs[INPUT_SITE].value = id;
    struct site_time *site = &waiting->state->sites[id];
    *site = (struct site_time){
        .instruction = instruction,
        .rows = row[SITE_SAMPLES].integer,
        .kind = TIME_MEMORY,
        .level = field_datum(loader->levels, &sample).number,
        .is_tick = skipped || source_abilities[event->source].ticks,
        .has_own_address = origin == ADDR_SAMPLED || origin == ADDR_NEXT_EXECUTION,
        .writes = row[SITE_WRITES].integer,
    };
    judge_by_reason(site, skipped);
    if (row[SITE_FAULTED].integer)
        site->kind = TIME_FAULTS;
    if (site->is_tick)
        waiting->instructions[instruction].ns += (double)MAX((int64_t)row[SITE_COST].integer, 0);
}

static void count_tick(void *data, const struct sample *tick)
{
    struct waiting *waiting = data;
    uint64_t id = tick->inputs[INPUT_SITE].value;
    if (id >= waiting->state->site_limit)
        return;
    struct site_time *site = &waiting->state->sites[id];
    site->rows++;
    waiting->instructions[site->instruction].ns += (double)tick->inputs[INPUT_PERIOD].value;
}

static void foresee_ticks(void *data, const struct sample *ticks, size_t count)
{
    const struct waiting *waiting = data;
    const struct waiting_state *state = waiting->state;
    for (size_t at = 0; at < count; at++) {
        uint64_t id = MIN(ticks[at].inputs[INPUT_SITE].value, state->site_limit - 1);
        __builtin_prefetch(&waiting->instructions[state->sites[id].instruction].ns);
    }
}

static void place_instructions(struct waiting *waiting)
{
    struct rows rows = {.stride = sizeof(struct placed_instruction) / sizeof(uint64_t),
                        .key_words = 2};
    rows_reserve(&rows, waiting->instruction_limit);
    for (uint32_t id = 1; id < waiting->instruction_limit; id++) {
        const struct instruction_time *instruction = &waiting->instructions[id];
        if (instruction->ns)
            *(struct placed_instruction *)rows_append(&rows) =
                (struct placed_instruction){instruction->binary, instruction->offset, id};
    }
    rows_sort(&rows);
    waiting->state->by_place = (struct placed_instruction *)rows.words;
    waiting->state->placed_count = rows.count;
}

uint32_t waiting_first_placed(const struct waiting *waiting, uint32_t binary, uint64_t offset)
{
    const struct placed_instruction *all = waiting->state->by_place;
    return COUNT_LEADING(at, waiting->state->placed_count,
                         all[at].binary < binary ||
                             (all[at].binary == binary && all[at].offset < offset));
}

bool waiting_load_sites(struct waiting *waiting, GError **error)
{
    struct waiting_state *state = waiting->state;
    struct recording *recording = state->recording;
    if (!reader_id_limit(recording->reader, "raw_site", "id", &state->site_limit, error) ||
        !reader_id_limit(recording->reader, "raw_instruction", "id", &waiting->instruction_limit,
                         error))
        return false;
    state->sites = huge_pages_zeros(state->site_limit, sizeof(*state->sites));
    state->site_ns = g_malloc0_n(state->site_limit, sizeof(*state->site_ns));
    waiting->instructions =
        huge_pages_zeros(waiting->instruction_limit, sizeof(*waiting->instructions));
    g_autofree uint8_t *reasons = g_new0(uint8_t, state->site_limit);
    struct site_loader loader = {waiting, .reasons = reasons};
    /* The one column of text is read apart, so that the others can come straight from the pages. */
    if (!columns_visit(
            recording, SQL_ON_TABLES, "raw_instruction", "id", INSTRUCTION_COLUMNS,
            (struct column_visitor){add_instruction, waiting, waiting->instruction_limit}, error) ||
        !reader_visit(recording->connection, SQL_ON_TABLES,
                      "SELECT visit(id, skipped) FROM raw_site WHERE skipped NOT NULL", add_reason,
                      &loader, error) ||
        !(loader.levels = field_get(recording, &attribute_level, error)) ||
        !columns_visit(recording, SQL_ON_TABLES, "raw_site", "id", SITE_COLUMNS,
                       (struct column_visitor){add_site, &loader, state->site_limit}, error) ||
        !scan_ticks(
            recording,
            &(struct scan){.visit = count_tick, .workers = waiting, .foresee = foresee_ticks},
            error))
        return false;
    place_instructions(waiting);
    waiting->has_time = state->placed_count;
    return true;
}
