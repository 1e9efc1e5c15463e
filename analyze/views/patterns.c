/* How each access moves through its data, and how long it waits. */
#include <math.h>

#include "analyze/findings/verdict.h"
#include "analyze/model/waiting/columns.h"
#include "analyze/views/sql_tables.h"
#include "analyze/views/subject.h"
#include "util/order.h"

struct pattern_listing {
    struct recording *recording;
    const struct waiting *waiting;
    GPtrArray *accesses;
};

static int compare_accesses(const void *left, const void *right)
{
    const struct access_profile *a = *(void *const *)left, *b = *(void *const *)right;
    double a_waiting = time_split_waiting(&a->time), b_waiting = time_split_waiting(&b->time);
    return COMPARE(b_waiting, a_waiting)
               ?: COMPARE(b->time.total, a->time.total) ?: COMPARE(b->latency_cost, a->latency_cost);
}

static struct cell whole_number(double figure)
{
    return isnan(figure) ? cell_none() : cell_integer((uint64_t)figure);
}

static void put_access(struct row_sink *sink, const struct pattern_listing *listing,
                       const struct access_profile *access)
{
    double whole = listing->waiting->whole.total;
    g_autofree char *words = describe_access(access, listing->recording->cache_line_size);
    const struct cell cells[] = {
        cell_integer(access->instruction),
        cell_real(CELL_PERCENT, 2, 100 * time_split_waiting(&access->time) / whole),
        cell_real(CELL_PERCENT, 2, 100 * access->time.total / whole),
        cell_text(access_pattern_name(access->pattern)),
        whole_number(access_stride(access)),
        whole_number(access_footprint(access)),
        cell_real(CELL_REAL, ALL_DECIMALS, access_line_use(access)),
        whole_number(access_bandwidth(access)),
        cell_text(words),
    };
    for (size_t at = 0; at < G_N_ELEMENTS(cells); at++)
        sink_put(sink, cells[at]);
}

static bool fill(struct row_sink *sink, void *data, GError **error)
{
    const struct pattern_listing *listing = data;
    struct connection *connection = listing->recording->connection;
    g_autoptr(sqlite3_stmt) names =
        reader_prepare(connection, SQL_ON_TABLES,
                       "SELECT y.name, b.name, i.srcline FROM (SELECT ? AS id) wanted "
                       "LEFT JOIN raw_instruction i ON i.id = wanted.id "
                       "LEFT JOIN raw_symbol y ON y.id = ifnull(i.symbol_id, i.span_id) "
                       "LEFT JOIN raw_binary b ON b.id = i.binary_id",
                       error);
    for (guint at = 0; names && at < listing->accesses->len && !sink->stopped; at++) {
        const struct access_profile *access = listing->accesses->pdata[at];
        sqlite3_reset(names);
        sqlite3_bind_int64(names, 1, access->instruction);
        if (sqlite3_step(names) != SQLITE_ROW)
            return reader_fail(connection, SQL_ON_TABLES, error);
        for (int column = 0; column < sqlite3_column_count(names); column++)
            sink_put(sink, cell_text((const char *)sqlite3_column_text(names, column)));
        put_access(sink, listing, access);
    }
    return names;
}

static bool build(struct recording *recording, const struct request *request G_GNUC_UNUSED,
                  struct report *report, GError **error)
{
    struct pattern_listing listing = {recording, waiting_of(recording, error),
                                      report_own(report, g_ptr_array_new(), g_ptr_array_unref)};
    if (!listing.waiting)
        return false;
    for (uint32_t at = 0; at < listing.waiting->access_count; at++)
        g_ptr_array_add(listing.accesses, &listing.waiting->accesses[at]);
    g_ptr_array_sort(listing.accesses, compare_accesses);
    subject_add_table(report,
                      "sym,dso,srcline,instruction_id,wait,cpu_time,pattern,stride,footprint,"
                      "line_use,bandwidth,description",
                      fill, report_copy(report, &listing));
    return true;
}

const struct view view_patterns = {.build = build};
