/* A line for each hit of a tracepoint, in time order. */
#include <inttypes.h>

#include "analyze/engine/attributes.h"
#include "analyze/findings/context_notes.h"
#include "analyze/views/view.h"
#include "util/error.h"

static const struct table_column columns[] = {
    {"time_ns", "Time (ns)", .right_aligned = true},
    {"cpu", "CPU", .right_aligned = true},
    {"pid", "PID", .right_aligned = true},
    {"tid", "TID", .right_aligned = true},
    {"comm", .header = "Command"},
    {"event", .header = "Tracepoint"},
    {"fields", .header = "Fields"},
};

/* What a filter on each of those columns is about. */
static const struct attribute *const subjects[] = {
    &attribute_time, &attribute_cpu,  &attribute_pid,
    &attribute_tid,  &attribute_comm, &attribute_event,
};

static const char HITS[] =
    "SELECT h.time_ns, h.cpu, t.pid, t.tid, t.comm, e.name, h.fields, coalesce("
    "    (SELECT time_ns FROM raw_sample WHERE time_ns NOT NULL ORDER BY id),"
    "    (SELECT time_ns FROM raw_hit ORDER BY id))"
    " FROM raw_hit h LEFT JOIN raw_event e ON e.id = h.event_id"
    " LEFT JOIN raw_thread t ON t.id = h.thread_id ORDER BY h.id";

/* The query's last value is the time that --time counts from. */
#define ORIGIN_COLUMN ((int)G_N_ELEMENTS(columns))

struct hit_listing {
    struct connection *connection;
    const struct request *request;
};

static int column_of(const struct filter *filter)
{
    for (size_t at = 0; at < G_N_ELEMENTS(subjects); at++)
        if (subjects[at] == filter->attribute)
            return (int)at;
    return -1;
}

static bool matches(const struct filter *filter, sqlite3_stmt *row)
{
    int column = column_of(filter), type = sqlite3_column_type(row, column);
    if (type == SQLITE_NULL)
        return filter->takes_null;
    if (type == SQLITE_INTEGER) {
        uint64_t origin =
            filter->from_start ? (uint64_t)sqlite3_column_int64(row, ORIGIN_COLUMN) : 0;
        uint64_t value = (uint64_t)sqlite3_column_int64(row, column);
        return ranges_contain(filter->ranges, MAX(value, origin) - origin);
    }
    for (guint at = 0; at < filter->patterns->len; at++)
        if (fits_pattern(filter->patterns->pdata[at],
                         (const char *)sqlite3_column_text(row, column) ?: "", true))
            return true;
    return false;
}

static bool passes(const GPtrArray *filters, sqlite3_stmt *row)
{
    for (guint at = 0; at < filters->len; at++) {
        const struct filter *filter = filters->pdata[at];
        if (matches(filter, row) == filter->negated)
            return false;
    }
    return true;
}

static bool fill(struct row_sink *sink, void *data, GError **error)
{
    const struct hit_listing *listing = data;
    g_autoptr(sqlite3_stmt) row = reader_prepare(listing->connection, SQL_ON_TABLES, HITS, error);
    if (!row)
        return false;
    int status = SQLITE_DONE;
    for (uint64_t left = listing->request->settings->limit ?: UINT64_MAX;
         left && !sink->stopped && (status = sqlite3_step(row)) == SQLITE_ROW;) {
        if (!passes(listing->request->selection.filters, row))
            continue;
        for (int at = 0; at < ORIGIN_COLUMN; at++)
            sink_put(sink, sqlite3_column_type(row, at) == SQLITE_INTEGER
                               ? cell_integer((uint64_t)sqlite3_column_int64(row, at))
                               : cell_text((const char *)sqlite3_column_text(row, at)));
        left--;
    }
    return status == SQLITE_ROW || status == SQLITE_DONE ||
           reader_fail(listing->connection, SQL_ON_TABLES, error);
}

static bool check_filters(const struct selection *selection, GError **error)
{
    for (guint at = 0; at < selection->filters->len; at++) {
        const struct filter *filter = selection->filters->pdata[at];
        int column = column_of(filter);
        if (column < 0)
            return set_error(error,
                             "%s is about samples; --tracepoints takes --event, --comms, "
                             "--pid, --tid, --cpu and --time",
                             filter->text);
        if (columns[column].right_aligned && filter->not_a_number)
            return set_error(error, "%s: expected numbers or ranges, not '%s'", filter->text,
                             filter->not_a_number);
    }
    return !selection->condition ||
           set_error(error, "--where is about samples; query the `tracepoints` view with --sql");
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    g_autoptr(GPtrArray) notes = findings_new();
    if (!check_filters(&request->selection, error) ||
        !note_tracepoints(recording, UINT32_MAX, notes, error))
        return false;
    if (!notes->len)
        return set_error(error, "%s has no tracepoints; record with --context, or -e SYSTEM:NAME",
                         recording->reader->name);
    report_add_findings(report, ITEM_FINDING, notes);
    struct hit_listing listing = {recording->connection, request};
    report_add_table(report, TABLE_PLAIN, columns, G_N_ELEMENTS(columns), fill,
                     report_copy(report, &listing));
    return true;
}

const struct view view_tracepoints = {
    .option = "tracepoints",
    .help = "a line for each hit of a tracepoint, with its fields",
    .takes = OPTIONS_FORMAT | OPTION_LIMIT | OPTION_FILTER,
    .build = build,
    .needs = needs_samples,
};
