#include "schema/unreadable.h"

#include <glib.h>

#include "schema/sample.h"
#include "schema/sql_value.h"

enum {
    MISLEADING_PERCENT = 20,
    MOST_BINARIES_NAMED = 3,
};

/* The ticks that were skipped for the reason %s, and their binaries as `b`. */
#define SKIPPED_TICKS                                         \
    " FROM raw_tick t JOIN raw_site s ON s.id = t.site_id"    \
    " LEFT JOIN raw_instruction i ON i.id = s.instruction_id" \
    " LEFT JOIN raw_binary b ON b.id = i.binary_id WHERE s.skipped = '%s'"
#define IS_GENERATED "b.name GLOB '[[]JIT]*'"

#define REMEDY                                                                                \
    "record as root or as the owner of the program, and do not touch, replace or delete its " \
    "files meanwhile"

/*
 * The share is of time, since the first ticks come faster. Ticks in the kernel are left out of both
 * sides, if their code is unreadable: that is usual.
 */
char *describe_unreadable_ticks(sqlite3 *db)
{
    const char *reason = skip_reason_name(SKIP_UNREADABLE_CODE);
    g_autofree char *share_sql = g_strdup_printf(
        "SELECT CAST(round(percent) AS INTEGER) FROM ("
        "SELECT 100.0 * total(cost * (reason = '%s')) / (total(cost) + (SELECT total(period)"
        " FROM raw_latency WHERE event_id IN (SELECT event_id FROM raw_skipped WHERE cost)))"
        " AS percent FROM raw_skipped WHERE reason IN ('%s', '%s', '%s', '%s')) WHERE percent >= "
        "%d",
        reason, reason, skip_reason_name(SKIP_NO_ACCESS), skip_reason_name(SKIP_UNKNOWN_ACCESS),
        skip_reason_name(SKIP_FILTERED), MISLEADING_PERCENT);
    g_autofree char *percent = sql_ask(db, share_sql);
    if (!percent)
        return NULL;
    g_autofree char *binaries_sql = g_strdup_printf(
        "SELECT group_concat(name, ', ') FROM (SELECT coalesce(b.path, 'no known mapping') AS "
        "name" SKIPPED_TICKS " GROUP BY 1 ORDER BY sum(t.period) DESC LIMIT %d)",
        reason, MOST_BINARIES_NAMED);
    g_autofree char *binaries = sql_ask(db, binaries_sql);
    return g_strdup_printf(
        "%s%% of the program's ticks are missing, because their code could not be read%s%s%s, "
        "and shares are of the rest alone; " REMEDY,
        percent, binaries ? " (in " : "", binaries ?: "", binaries ? ")" : "");
}

char *describe_ticks_of_missing_files(sqlite3 *db)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT sum(n) || ' ticks are missing, because their file was changed, deleted or out of "
        "reach"
        " while it ran (' || group_concat(iif(rank <= %d, path, NULL), ', ') || iif(count(*) > %d, "
        "', ...', '') || ')'"
        " FROM (SELECT b.path, count(*) AS n, rank() OVER (ORDER BY count(*) DESC, b.path) AS "
        "rank" SKIPPED_TICKS " AND b.path GLOB '/*' AND NOT (" IS_GENERATED ") GROUP BY 1)",
        MOST_BINARIES_NAMED, MOST_BINARIES_NAMED, skip_reason_name(SKIP_UNREADABLE_CODE));
    return sql_ask(db, sql);
}
