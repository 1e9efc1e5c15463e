#include "analyze/output/html/timeline.h"

#include <math.h>

enum {
    MOST_TRACEPOINTS = 16,
    MOST_REGIONS = 200,
};

struct tracks {
    const struct time_axis *times;
    int64_t event_ids[MOST_TRACEPOINTS];
    size_t folded;
    json_t *list;
    uint64_t *hits; /* By track, then column, with one more for those outside the axis. */
};

static json_t *column_name(sqlite3_value *value)
{
    return value_name((const char *)sqlite3_value_text(value));
}

static void add_track(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct tracks *tracks = sqlite3_user_data(context);
    if (json_array_size(tracks->list) == MOST_TRACEPOINTS) {
        tracks->folded++;
        return;
    }
    tracks->event_ids[json_array_size(tracks->list)] = sqlite3_value_int64(values[0]);
    json_array_append_new(tracks->list, json_pack("{so}", "name", column_name(values[1])));
}

static void add_hit(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct tracks *tracks = sqlite3_user_data(context);
    int64_t event_id = sqlite3_value_int64(values[0]);
    struct maybe time = {(uint64_t)sqlite3_value_int64(values[1]), true};
    for (size_t at = 0; at < json_array_size(tracks->list); at++)
        if (tracks->event_ids[at] == event_id)
            tracks
                ->hits[at * (tracks->times->columns + 1) + time_axis_column(tracks->times, time)]++;
}

static bool describe_tracepoints(json_t *page, struct connection *connection,
                                 const struct time_axis *times, GError **error)
{
    g_autofree uint64_t *hits = g_new0(uint64_t, MOST_TRACEPOINTS * (times->columns + 1UL));
    struct tracks tracks = {times, .list = json_array(), .hits = hits};
    json_object_set_new(page, "tracepoints", tracks.list);
    if (!reader_visit(connection, SQL_ON_TABLES,
                      "SELECT visit(id, name) FROM (SELECT id, name FROM raw_tracepoint JOIN"
                      " raw_event ON id = event_id WHERE hits ORDER BY hits DESC, id LIMIT -1)",
                      add_track, &tracks, error) ||
        !reader_visit(connection, SQL_ON_TABLES,
                      "SELECT visit(event_id, time_ns) FROM raw_hit WHERE time_ns NOT NULL",
                      add_hit, &tracks, error))
        return false;
    for (size_t at = 0; at < json_array_size(tracks.list); at++) {
        json_t *counts = json_array();
        for (uint32_t column = 0; column < times->columns; column++)
            json_array_append_new(
                counts, json_integer((json_int_t)hits[at * (times->columns + 1) + column]));
        json_object_set_new(json_array_get(tracks.list, at), "hits", counts);
    }
    json_object_set_new(page, "foldedTracepoints", json_integer((json_int_t)tracks.folded));
    return true;
}

/* One column's frequencies, over all CPUs. */
struct pace {
    double lowest;
    double highest;
    double cycles; /* In MHz times columns. */
    double time;   /* In columns. */
};

struct paces {
    const struct time_axis *times;
    double average_mhz;
    bool reported; /* Whether the kernel gave any figure; the average alone needs no chart. */
    struct pace *by_column;
};

/* A CPU ran at one frequency from a time until the next, which is NULL for its last. */
static void add_stretch(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct paces *paces = sqlite3_user_data(context);
    const struct time_axis *times = paces->times;
    double edges[2] = {0, times->columns};
    for (int at = 0; at < 2; at++)
        if (sqlite3_value_type(values[at]) != SQLITE_NULL)
            edges[at] = CLAMP((sqlite3_value_double(values[at]) - (double)times->start) /
                                  (double)times->step,
                              0, times->columns);
    double mhz = sqlite3_value_double(values[2]);
    paces->reported |= mhz > 0;
    mhz = mhz > 0 ? mhz : paces->average_mhz;
    for (uint32_t column = (uint32_t)edges[0]; mhz > 0 && column < edges[1]; column++) {
        struct pace *pace = &paces->by_column[column];
        double time = fmin(edges[1], column + 1) - fmax(edges[0], column);
        pace->lowest = pace->lowest ? fmin(pace->lowest, mhz) : mhz;
        pace->highest = fmax(pace->highest, mhz);
        pace->cycles += mhz * time;
        pace->time += time;
    }
}

static bool describe_frequency(json_t *page, struct recording *recording,
                               const struct time_axis *times, GError **error)
{
    g_autofree struct pace *by_column = g_new0(struct pace, times->columns + 1UL);
    struct paces paces = {times, recording_meta_number(recording, "cpu_mhz"), false, by_column};
    if (!reader_visit(recording->connection, SQL_ON_TABLES,
                      "SELECT visit(time_ns, until, mhz) FROM (SELECT time_ns, mhz, lead(time_ns)"
                      " OVER (PARTITION BY cpu ORDER BY time_ns) AS until FROM raw_frequency)",
                      add_stretch, &paces, error))
        return false;
    json_t *columns = json_array();
    for (const struct pace *pace = by_column; paces.reported && pace < by_column + times->columns;
         pace++)
        json_array_append_new(
            columns, pace->time > 0 ? json_pack("[ooo]", value_number(round(pace->lowest)),
                                                value_number(round(pace->cycles / pace->time)),
                                                value_number(round(pace->highest)))
                                    : json_null());
    json_object_set_new(page, "frequency", columns);
    return true;
}

static void add_region(sqlite3_context *context, int count, sqlite3_value **values)
{
    json_t *page = sqlite3_user_data(context), *regions = json_object_get(page, "regions");
    if (json_array_size(regions) == MOST_REGIONS) {
        json_t *folded = json_object_get(page, "foldedRegions");
        json_integer_set(folded, json_integer_value(folded) + 1);
        return;
    }
    json_t *region = json_pack("[o]", column_name(values[0]));
    for (int at = 1; at < count; at++)
        json_array_append_new(region, sqlite3_value_type(values[at]) == SQLITE_NULL
                                          ? json_null()
                                          : value_number(sqlite3_value_double(values[at])));
    json_array_append_new(regions, region);
}

bool timeline_describe(json_t *page, struct recording *recording, const struct time_axis *times,
                       GError **error)
{
    json_object_update_new(page, json_pack("{sos[]si}", "time", time_axis_describe(times),
                                           "regions", "foldedRegions", 0));
    return describe_tracepoints(page, recording->connection, times, error) &&
           describe_frequency(page, recording, times, error) &&
           reader_visit(recording->connection, SQL_ON_TABLES,
                        "SELECT visit(path, count, elapsed_ns, min_ns, max_ns) FROM"
                        " (SELECT * FROM raw_region ORDER BY elapsed_ns DESC, id LIMIT -1)",
                        add_region, page, error);
}
