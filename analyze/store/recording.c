#include "analyze/store/recording.h"

#include <string.h>

#include "analyze/store/pages.h"
#include "analyze/store/recount.h"
#include "util/error.h"
#include "util/huge_pages.h"
#include "util/order.h"

enum {
    MOST_EVENTS = 1 << 16,
    DEFAULT_TIME_QUANTUM_NS = 100000000,
};

static char *copy_text(sqlite3_value *value)
{
    return g_strdup((const char *)sqlite3_value_text(value));
}

static uint64_t count_of(sqlite3_value *value)
{
    return (uint64_t)sqlite3_value_int64(value);
}

static void add_meta(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct recording *recording = sqlite3_user_data(context);
    if (sqlite3_value_type(values[0]) == SQLITE_TEXT)
        g_hash_table_replace(recording->meta, copy_text(values[0]), copy_text(values[1]));
}

static void add_event(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct event event = {
        .id = sqlite3_value_int64(values[0]),
        .name = copy_text(values[1]) ?: g_strdup("unnamed"),
        .source = sample_source_find((const char *)sqlite3_value_text(values[2])),
        .scale = sqlite3_value_double(values[3]),
        .min_latency = count_of(values[4]),
        .only_stores = sqlite3_value_int(values[5]),
    };
    g_array_append_val(sqlite3_user_data(context), event);
}

static int compare_events(const void *left, const void *right)
{
    int64_t a = ((const struct event *)left)->id, b = ((const struct event *)right)->id;
    return COMPARE(a, b);
}

static struct event *find_event(const struct recording *recording, uint64_t id)
{
    struct event wanted;
    wanted.id = (int64_t)id;
    return recording->event_count ? bsearch(&wanted, recording->events, recording->event_count,
                                            sizeof(wanted), compare_events)
                                  : NULL;
}

static void add_skipped(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct recording *recording = sqlite3_user_data(context);
    /* A loss that no event can be blamed for still belongs in the header. */
    struct event *event = find_event(recording, count_of(values[0])) ?: recording->events;
    const char *name = (const char *)sqlite3_value_text(values[1]);
    for (enum skip_reason reason = SKIP_NONE + 1; event && reason < SKIP_REASONS; reason++) {
        if (!g_strcmp0(name, skip_reason_name(reason))) {
            event->skipped[reason].samples += count_of(values[2]);
            event->skipped[reason].cost += count_of(values[3]);
        }
    }
}

static void add_latency(void *data, uint32_t id, const struct column_value *values)
{
    struct recording *recording = data;
    struct event *event = find_event(recording, values[0].integer);
    if (!event)
        return;
    uint64_t weight = values[1].integer;
    struct sums sums = latency_sums(event, weight, values[2].integer, values[3].integer);
    sums.probed = values[4].known ? sums.samples : 0;
    sums.timings = values[4].integer ? sums.samples : 0;
    recording->latencies.by_id[id] = (struct total){event - recording->events, weight, sums};
    sums_add(&event->sums, &sums, true);
    event->weighted_samples += weight ? sums.samples : 0;
}

static void add_site(void *data, uint32_t id, const struct column_value *values)
{
    struct recording *recording = data;
    const struct event *event = find_event(recording, values[0].integer);
    if (!event)
        return;
    double scale = cost_scale(source_abilities[event->source].ticks, event->scale);
    double period_cost = values[3].other ? sqlite3_value_double(values[3].other)
                                         : (double)(int64_t)values[3].integer;
    recording->sites.by_id[id] = (struct total){
        .event = event - recording->events,
        .sums = {values[1].integer, values[2].integer, period_cost * scale},
    };
}

static bool load_totals(struct recording *recording, struct totals *totals, const char *table,
                        const char *columns, column_row_visitor *add, GError **error)
{
    if (!reader_id_limit(recording->reader, table, "id", &totals->id_limit, error))
        return false;
    totals->by_id = huge_pages_zeros(totals->id_limit, sizeof(struct total));
    return columns_visit(recording, SQL_ON_TABLES, table, "id", columns,
                         (struct column_visitor){add, recording, totals->id_limit}, error);
}

bool recording_load_sites(struct recording *recording, GError **error)
{
    if (recording->sites.by_id ||
        load_totals(recording, &recording->sites, "raw_site",
                    "event_id, samples, cost, period_cost", add_site, error))
        return true;
    g_clear_pointer(&recording->sites.by_id, g_free);
    return false;
}

static bool load_latencies(struct recording *recording, GError **error)
{
    if (!load_totals(recording, &recording->latencies, "raw_latency",
                     "event_id, weight, samples, period, new_timing", add_latency, error))
        return false;
    recording->brief_latencies = g_new(struct brief_latency, recording->latencies.id_limit);
    for (uint32_t id = 0; id < recording->latencies.id_limit; id++) {
        const struct total *total = &recording->latencies.by_id[id];
        recording->brief_latencies[id] =
            (struct brief_latency){total->weight, total->event, total->sums.samples,
                                   total->sums.probed, total->sums.timings};
    }
    return true;
}

static bool load_events(struct recording *recording, GError **error)
{
    GArray *events = g_array_new(false, false, sizeof(struct event));
    bool loaded =
        reader_visit(recording->connection, SQL_ON_TABLES,
                     "SELECT visit(id, name, source, scale, min_latency, CASE WHEN"
                     " source IN ('pebs', 'power') THEN NOT EXISTS (SELECT 1 FROM raw_site"
                     " WHERE event_id = e.id AND op IS NOT 2) END) FROM raw_event e",
                     add_event, events, error);
    g_array_sort(events, compare_events);
    recording->event_count = events->len;
    recording->events = (struct event *)g_array_free(events, false);
    for (uint32_t at = 0; at < recording->event_count; at++)
        recording->has_timer |= source_abilities[recording->events[at].source].ticks;
    if (loaded && recording->event_count > MOST_EVENTS)
        return set_error(error, "%s has more than %d events; record fewer", recording->reader->name,
                         MOST_EVENTS);
    return loaded;
}

static bool load(struct recording *recording, GError **error)
{
    if (!reader_begin(recording->reader, error) ||
        !reader_visit(recording->connection, SQL_ON_TABLES, "SELECT visit(key, value) FROM meta",
                      add_meta, recording, error) ||
        !recount_if_edited(recording, error) || !load_events(recording, error) ||
        !reader_visit(recording->connection, SQL_ON_TABLES,
                      "SELECT visit(event_id, reason, samples, cost) FROM raw_skipped", add_skipped,
                      recording, error))
        return false;

    recording->arch = arch_find(recording_meta(recording, "arch") ?: "");
    double claimed = recording_meta_number(recording, "cache_line_size");
    uint64_t line = claimed >= 1 && claimed <= LONGEST_CACHE_LINE ? (uint64_t)claimed : 0;
    recording->cache_line_size =
        line && !(line & (line - 1)) ? line : recording->arch->cache_line_size;
    return load_latencies(recording, error);
}

struct recording *recording_open(struct reader *reader, GError **error)
{
    struct recording *recording = g_new0(struct recording, 1);
    recording->reader = reader;
    recording->connection = &reader->connections[0];
    recording->meta = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    recording->time_quantum_ns = DEFAULT_TIME_QUANTUM_NS;
    if (!load(recording, error))
        g_clear_pointer(&recording, recording_close);
    return recording;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    g_clear_pointer(&recording->fields, g_hash_table_unref);
    for (size_t at = 0; at < G_N_ELEMENTS(recording->pages); at++)
        pages_destroy(recording->pages[at]);
    g_free(recording->sites.by_id);
    g_free(recording->latencies.by_id);
    g_free(recording->brief_latencies);
    for (uint32_t at = 0; at < recording->event_count; at++)
        g_free(recording->events[at].name);
    g_free(recording->events);
    g_hash_table_unref(recording->meta);
    reader_close(recording->reader);
    g_free(recording);
}

const struct event *recording_find_event(const struct recording *recording, const char *name)
{
    for (uint32_t at = 0; at < recording->event_count; at++)
        if (!strcmp(recording->events[at].name, name))
            return &recording->events[at];
    return NULL;
}

const char *recording_meta(const struct recording *recording, const char *key)
{
    return g_hash_table_lookup(recording->meta, key);
}

double recording_meta_number(const struct recording *recording, const char *key)
{
    double number = g_ascii_strtod(recording_meta(recording, key) ?: "0", NULL);
    /* Nothing that memrec measures is beyond 64 bits, or NaN. */
    return number > -0x1p64 && number < 0x1p64 ? number : 0;
}
