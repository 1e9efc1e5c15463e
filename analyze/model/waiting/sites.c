/* Reads which instruction each site is, and what its ticks' time is known to be. */
#include <stdlib.h>

#include "analyze/engine/attributes.h"
#include "analyze/model/waiting/state.h"
#include "analyze/store/columns.h"
#include "util/order.h"

/* A line fill buffer says only that the line was on its way, so the latency decides there. */
static const struct attribute attribute_level = {
    &table_data_source,
    .sql = "CASE WHEN data_src IS NULL "
           "OR mem GLOB '* miss' OR mem GLOB '*LFB*' THEN 0 WHEN mem GLOB '*RAM*' OR mem GLOB "
           "'*Remote*' "
           "OR mem GLOB '*PMEM*' OR mem GLOB '*CXL*' THEN 4 WHEN mem GLOB '*L[34]*' THEN 3 "
           "WHEN mem GLOB '*L2*' THEN 2 WHEN mem GLOB '*L1*' THEN 1 END"};

#define SITE_COLUMNS \
    "event_id, instruction_id, writes, addr_origin, samples, cost, skipped, faulted"

enum site_column {
    SITE_EVENT,
    SITE_INSTRUCTION,
    SITE_WRITES,
    SITE_ORIGIN,
    SITE_SAMPLES,
    SITE_COST,
    SITE_SKIPPED,
    SITE_FAULTED,
};

struct site_loader {
    struct waiting *waiting;
    const struct field *levels;
};

static void add_instruction(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **row)
{
    struct waiting *waiting = sqlite3_user_data(context);
    uint64_t id = (uint64_t)sqlite3_value_int64(row[0]);
    if (id < waiting->instruction_limit)
        waiting->instructions[id] = (struct instruction_time){
            .binary = sqlite3_value_int(row[1]),
            .offset = sqlite3_value_int64(row[2]),
            .symbol = sqlite3_value_int(row[3]),
            .in_kernel = sqlite3_value_int(row[4]) == MODE_KERNEL,
            .access_size = sqlite3_value_int(row[5]),
        };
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
    const char *skipped =
        row[SITE_SKIPPED].other ? (const char *)sqlite3_value_text(row[SITE_SKIPPED].other) : NULL;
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
    for (enum skip_reason reason = SKIP_NONE + 1; skipped && reason < SKIP_REASONS; reason++)
        if (g_str_equal(skipped, skip_reason_name(reason)))
            judge_by_reason(site, reason);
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

static int compare_places(const void *left, const void *right, void *data)
{
    const struct instruction_time *instructions = data;
    const struct instruction_time *a = &instructions[*(const uint32_t *)left];
    const struct instruction_time *b = &instructions[*(const uint32_t *)right];
    return COMPARE(a->binary, b->binary) ?: COMPARE(a->offset, b->offset);
}

uint32_t waiting_first_placed(const struct waiting *waiting, uint32_t binary, uint64_t offset)
{
    const struct instruction_time *all = waiting->instructions;
    const uint32_t *ids = waiting->state->by_place;
    return COUNT_LEADING(at, waiting->state->placed_count,
                         all[ids[at]].binary < binary ||
                             (all[ids[at]].binary == binary && all[ids[at]].offset < offset));
}

bool waiting_load_sites(struct waiting *waiting, GError **error)
{
    struct waiting_state *state = waiting->state;
    struct recording *recording = state->recording;
    if (!reader_id_limit(recording->reader, "raw_site", "id", &state->site_limit, error) ||
        !reader_id_limit(recording->reader, "raw_instruction", "id", &waiting->instruction_limit,
                         error))
        return false;
    state->sites = g_new0(struct site_time, state->site_limit);
    waiting->instructions = g_new0(struct instruction_time, MAX(waiting->instruction_limit, 1));
    struct site_loader loader = {.waiting = waiting};
    if (!reader_visit(
            recording->connection, SQL_ON_TABLES,
            "SELECT visit(id, binary_id, offset, ifnull(span_id, symbol_id), mode, access_size) "
            "FROM raw_instruction",
            add_instruction, waiting, error) ||
        !(loader.levels = field_get(recording, &attribute_level, error)) ||
        !columns_visit(recording, SQL_ON_TABLES, "raw_site", "id", SITE_COLUMNS,
                       (struct column_visitor){add_site, &loader, state->site_limit}, error) ||
        !scan_ticks(recording, count_tick, waiting, error))
        return false;

    state->by_place = g_new(uint32_t, waiting->instruction_limit);
    for (uint32_t id = 1; id < waiting->instruction_limit; id++)
        if (waiting->instructions[id].ns)
            state->by_place[state->placed_count++] = id;
    if (state->placed_count)
        qsort_r(state->by_place, state->placed_count, sizeof(uint32_t), compare_places,
                waiting->instructions);
    waiting->has_time = state->placed_count;
    return true;
}
