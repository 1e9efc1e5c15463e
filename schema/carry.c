#include "schema/carry.h"

#include "schema/create.h"
#include "schema/sql_value.h"
#include "schema/totals.h"

/* Registers and tracepoints give a recording tables and views of its own. */
static const char CREATE_MISSING[] =
    "SELECT group_concat(sql || ';', '') FROM previous.sqlite_master"
    " WHERE name NOT IN (SELECT name FROM main.sqlite_master)";

static const char COPY_NAMES[] =
    "SELECT group_concat(printf('REPLACE INTO main.\"%w\" SELECT * FROM previous.\"%w\";', name, "
    "name), '')"
    " FROM main.sqlite_master WHERE type = 'table' AND (name = 'meta' OR name GLOB 'raw_*')"
    " AND name NOT IN ('raw_sample', 'raw_site', 'raw_latency', 'raw_context', 'raw_access',"
    " 'raw_address_age', 'raw_registers', 'raw_tick', 'raw_loop_tick', 'raw_fault', 'raw_hit',"
    " 'raw_skipped', 'raw_frequency')";

static const char START_AFRESH[] =
    "INSERT INTO main.raw_frequency SELECT cpu, max(time_ns), mhz, origin"
    "    FROM previous.raw_frequency GROUP BY cpu;"
    "UPDATE main.raw_region SET count = 0, elapsed_ns = NULL, min_ns = NULL, max_ns = NULL,"
    "    marker_ns = NULL;"
    "UPDATE main.raw_tracepoint SET hits = 0;"
    "DELETE FROM main.meta WHERE key IN ('cpu_ns', 'probe_ns', 'region_lost_markers',"
    "    'region_unnamed', '" META_EDITED "');"
    "REPLACE INTO main.meta VALUES ('started_utc', datetime());"
    "COMMIT; DETACH previous";

static bool run_generated(sqlite3 *db, const char *generator, GError **error)
{
    g_autofree char *sql = sql_ask(db, generator);
    return sql ? recording_execute(db, sql, error) : recording_write_error(db, error);
}

bool carry_names(sqlite3 *previous, sqlite3 *next, GError **error)
{
    char *start = sqlite3_mprintf("ATTACH %Q AS previous; BEGIN; DROP TABLE main.raw_registers",
                                  sqlite3_db_filename(previous, "main"));
    bool carried =
        recording_execute(next, start, error) && run_generated(next, CREATE_MISSING, error) &&
        run_generated(next, COPY_NAMES, error) && recording_execute(next, START_AFRESH, error);
    sqlite3_free(start);
    return carried;
}
