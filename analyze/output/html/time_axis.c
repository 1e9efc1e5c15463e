#include "analyze/output/html/time_axis.h"

#include "analyze/engine/scan.h"

enum {
    FEWEST_COLUMNS = 24,
    MOST_COLUMNS = 300,
    /* With fewer, a chart would show mostly the chance of sampling. */
    SAMPLES_IN_A_COLUMN = 12,
};

struct span {
    _Alignas(128) const struct matcher *matcher; /* Each worker has its own cache lines. */
    uint64_t first;
    uint64_t last;
    uint64_t count;
    uint64_t origin;
    const struct recording *recording;
    uint64_t longest_tick_ns;
};

static void extend(struct span *span, uint64_t first, uint64_t last, uint64_t count)
{
    if (!count)
        return;
    span->first = span->count ? MIN(span->first, first) : first;
    span->last = MAX(span->last, last);
    span->count += count;
}

static void add_sample(void *worker, const struct sample *sample)
{
    struct span *span = worker;
    struct maybe time = sample->inputs[INPUT_TIME];
    if (!time.known || matcher_judge(span->matcher, sample) != VERDICT_SHOWN)
        return;
    extend(span, time.value, time.value, 1);
    uint32_t event;
    struct sums sums;
    if (span->recording->has_timer && sample_sums(span->recording, sample, &event, &sums) &&
        source_abilities[span->recording->events[event].source].ticks)
        span->longest_tick_ns = MAX(span->longest_tick_ns, sums.cost);
}

static bool span_selected(struct span *span, struct recording *recording,
                          const struct selection *selection, GError **error)
{
    unsigned inputs =
        INPUT_BIT(INPUT_TIME) |
        (recording->has_timer ? INPUT_BIT(INPUT_LATENCY) | INPUT_BIT(INPUT_PERIOD) : 0);
    struct matcher matcher;
    struct span spans[READER_MOST_CONNECTIONS];
    unsigned count = recording->reader->connection_count;
    for (unsigned at = 0; at < count; at++)
        spans[at] = (struct span){.matcher = &matcher, .recording = recording};
    bool scanned = matcher_init(&matcher, recording, selection, error) &&
                   scan_samples(recording,
                                &(struct scan){matcher.inputs | inputs, selection->condition,
                                               add_sample, .workers = spans, sizeof(*spans), count},
                                error);
    matcher_deinit(&matcher);
    for (unsigned at = 0; at < count; at++) {
        extend(span, spans[at].first, spans[at].last, spans[at].count);
        span->longest_tick_ns = MAX(span->longest_tick_ns, spans[at].longest_tick_ns);
    }
    return scanned;
}

static void add_hits(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct span *span = sqlite3_user_data(context);
    extend(span, (uint64_t)sqlite3_value_int64(values[0]), (uint64_t)sqlite3_value_int64(values[1]),
           (uint64_t)sqlite3_value_int64(values[2]));
    span->origin = (uint64_t)sqlite3_value_int64(values[3]);
}

/* The least of 1, 2, 5, 10, 20... that cuts `length` into at most `most` steps. */
static uint64_t round_step(uint64_t length, uint64_t most)
{
    uint64_t step = 1;
    for (unsigned turn = 0; length / step >= most; turn++)
        step = turn % 3 == 1 ? step / 2 * 5 : step * 2;
    return step;
}

bool time_axis_find(struct time_axis *axis, struct recording *recording,
                    const struct selection *selection, GError **error)
{
    struct span span = {0}, hits = {0};
    if (!span_selected(&span, recording, selection, error) ||
        !reader_visit(
            recording->connection, SQL_ON_TABLES,
            "SELECT visit(low, high, hits, coalesce("
            "    (SELECT time_ns FROM raw_sample WHERE time_ns NOT NULL ORDER BY id), low))"
            " FROM (SELECT min(time_ns) AS low, max(time_ns) AS high,"
            "              count(time_ns) AS hits FROM raw_hit)",
            add_hits, &hits, error))
        return false;
    *axis = (struct time_axis){.step = 1,
                               .origin = hits.origin,
                               .samples = span.count,
                               .longest_tick_ns = span.longest_tick_ns};
    if (selection_is_everything(selection))
        extend(&span, hits.first, hits.last, hits.count);
    if (!span.count)
        return true;
    uint64_t length = span.last - span.first;
    axis->start = span.first;
    axis->step =
        round_step(length, CLAMP(span.count / SAMPLES_IN_A_COLUMN, FEWEST_COLUMNS, MOST_COLUMNS));
    axis->columns = (uint32_t)(length / axis->step) + 1;
    return true;
}

json_t *time_axis_describe(const struct time_axis *axis)
{
    return json_pack("{sIsosi}", "start", (json_int_t)(axis->start - axis->origin), "step",
                     value_number((double)axis->step), "columns", (int)axis->columns);
}
