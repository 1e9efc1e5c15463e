#include "record/run/top/window.h"

#include "schema/create.h"
#include "schema/totals.h"

#define SECONDS "5"
/* These rows have no time, so the last so many stay. */
#define MOST_LOOP_TICKS "20000"

/* The counters that run through a recording. Those of `meta` have no event. */
#define COUNTERS                                                                           \
    "(SELECT event_id, reason, samples, cost FROM raw_skipped UNION ALL"                   \
    " SELECT NULL, key, value, NULL FROM meta WHERE key IN ('lost_samples', 'lost_ticks'," \
    " 'throttled'))"

#define START \
    "(SELECT time_ns FROM top_mark WHERE id = (SELECT max(id) - " SECONDS " FROM top_mark))"
#define LAST_OLD_SAMPLE "(SELECT max(id) FROM raw_sample WHERE time_ns <= " START ")"

void window_begin(struct writer *writer)
{
    /* Each second's mark holds the latest time in the file, in whatever clock the samples have. */
    writer_queue(writer, "CREATE TABLE top_mark (id INTEGER PRIMARY KEY, time_ns INTEGER)", NULL,
                 0);
    writer_queue(writer, "CREATE TABLE top_counter (mark_id, event_id, reason, samples, cost)",
                 NULL, 0);
}

void window_advance(struct writer *writer)
{
    static const char *const statements[] = {
        "INSERT INTO top_mark (time_ns) SELECT max(time_ns) FROM (SELECT time_ns FROM raw_sample"
        " UNION ALL SELECT time_ns FROM raw_tick UNION ALL SELECT time_ns FROM raw_fault"
        " UNION ALL SELECT time_ns FROM top_mark)",
        "INSERT INTO top_counter SELECT (SELECT max(id) FROM top_mark), * FROM " COUNTERS,
        "DELETE FROM raw_registers WHERE sample_id <= " LAST_OLD_SAMPLE,
        "DELETE FROM raw_address_age WHERE sample_id <= " LAST_OLD_SAMPLE,
        "DELETE FROM raw_sample WHERE time_ns <= " START,
        "DELETE FROM raw_tick WHERE time_ns <= " START,
        "DELETE FROM raw_fault WHERE time_ns <= " START,
        "DELETE FROM raw_frequency WHERE time_ns < (SELECT max(time_ns) FROM raw_frequency f"
        " WHERE f.cpu = raw_frequency.cpu AND f.time_ns <= " START ")",
        "DELETE FROM raw_loop_tick"
        " WHERE id <= (SELECT max(id) FROM raw_loop_tick) - " MOST_LOOP_TICKS,
        "DELETE FROM top_counter WHERE mark_id < (SELECT max(id) - " SECONDS " FROM top_mark)",
        "DELETE FROM top_mark WHERE id < (SELECT max(id) - " SECONDS " FROM top_mark)",
    };
    for (size_t at = 0; at < G_N_ELEMENTS(statements); at++)
        writer_queue(writer, statements[at], NULL, 0);
}

#define AT_START(column, match)                                   \
    "(SELECT total(c." column ") FROM top_counter c WHERE " match \
    " AND c.mark_id = (SELECT max(id) - " SECONDS " FROM top_mark))"
#define OF_SKIPPED "c.event_id = raw_skipped.event_id AND c.reason = raw_skipped.reason"

/* What was measured of the whole run alone is not known of its last seconds. */
static const char SETTLE_COUNTERS[] = "UPDATE raw_skipped SET samples = samples - " AT_START(
    "samples",
    OF_SKIPPED) ","
                "    cost = cost - " AT_START(
                    "cost",
                    OF_SKIPPED) ";"
                                "DELETE FROM raw_skipped WHERE samples = 0;"
                                "UPDATE meta SET value = CAST(value - " AT_START(
                                    "samples",
                                    "c.reason = key") " AS INTEGER)"
                                                      "    WHERE key IN (SELECT reason FROM "
                                                      "top_counter WHERE event_id IS NULL);"
                                                      "DELETE FROM meta WHERE " START
                                                      " NOT NULL AND key IN ('cpu_ns', "
                                                      "'sampled_ns',"
                                                      "    'recorder_cpu_ns', 'overhead_percent');"
                                                      "UPDATE raw_region SET count = 0, elapsed_ns "
                                                      "= NULL, min_ns = NULL, max_ns = NULL"
                                                      "    WHERE " START " NOT NULL;"
                                                      "REPLACE INTO meta SELECT 'duration_ns', "
                                                      "max(time_ns) - min(time_ns) FROM raw_sample"
                                                      "    WHERE " START " NOT NULL;"
                                                      "REPLACE INTO meta VALUES ('complete', 1);"
                                                      "DROP TABLE top_counter; DROP TABLE "
                                                      "top_mark;";

/* Readers keep arrays by id, so ids must start at 1. The detour avoids clashes on the way. */
static void append_renumbering(GString *sql, const char *table, const char *id, const char *owner)
{
    g_string_append_printf(sql,
                           "UPDATE %1$s SET %2$s = (SELECT min(id) FROM %3$s) - 1 - %2$s"
                           "    WHERE (SELECT min(id) FROM %3$s) > 1;"
                           "UPDATE %1$s SET %2$s = -%2$s WHERE %2$s < 0;",
                           table, id, owner);
}

bool window_settle(sqlite3 *copy, GError **error)
{
    static const char *const by_sample[] = {"raw_registers", "raw_address_age"};
    static const char *const own[] = {"raw_sample", "raw_tick", "raw_fault", "raw_loop_tick"};
    g_autoptr(GString) sql = g_string_new("BEGIN;");
    for (size_t at = 0; at < G_N_ELEMENTS(by_sample); at++)
        append_renumbering(sql, by_sample[at], "sample_id", "raw_sample");
    for (size_t at = 0; at < G_N_ELEMENTS(own); at++)
        append_renumbering(sql, own[at], "id", own[at]);
    g_string_append_printf(sql, "%s%sCOMMIT", SETTLE_COUNTERS, totals_recount_sql);
    return recording_execute(copy, sql->str, error);
}
