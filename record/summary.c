#include "record/summary.h"

#include <stdbool.h>
#include <string.h>

#include "record/symbols/names/names.h"
#include "record/symbols/resolve/resolve.h"
#include "schema/format.h"
#include "schema/program_warnings.h"
#include "schema/sql_value.h"
#include "schema/unreadable.h"
#include "util/text.h"

static const char INCOMPLETE[] = "SELECT 'warning: ' || value FROM meta WHERE key = 'incomplete'";

static const char NO_SAMPLES[] =
    "SELECT CASE"
    "    WHEN (SELECT count(*) FROM meta WHERE key = 'imported_from') THEN 'the file has no "
    "samples'"
    "    WHEN (SELECT count(*) FROM meta WHERE key = 'setuid_unsampled')"
    "        THEN 'no samples: only root can sample a setuid or setgid command'"
    "    WHEN (SELECT value FROM meta WHERE key = 'sampled_ns') = 0"
    "        THEN 'the run ended before sampling was enabled; see --delay and --control'"
    "    WHEN (SELECT count(*) FROM raw_skipped WHERE reason = 'filtered')"
    "        THEN 'no sample passed the filters; try without -t, -U, -K and --ldlat'"
    "    WHEN (SELECT value FROM meta WHERE key = 'source') IN ('timer', 'ptrace')"
    "        THEN 'no tick fell on a memory access; record for longer, or faster with -F' END"
    " WHERE NOT EXISTS (SELECT 1 FROM raw_latency)";

/* On a hybrid processor, a kind of core that the program never ran on is no cause for concern. */
static const char SILENT_HARDWARE[] =
    "SELECT 'warning: ' || group_concat(name, ' and ') || ' opened, but gave no samples; record "
    "for "
    "longer, or try --source timer: an emulator or hypervisor may accept an event that it never "
    "serves'"
    " FROM raw_event e WHERE source NOT IN ('timer', 'ptrace', 'other')"
    " AND NOT EXISTS (SELECT 1 FROM meta WHERE key IN ('imported_from', 'setuid_unsampled'))"
    " AND NOT EXISTS (SELECT 1 FROM raw_skipped WHERE event_id = e.id AND reason = 'filtered')"
    " AND NOT EXISTS (SELECT 1 FROM raw_event o JOIN raw_latency l ON l.event_id = o.id"
    "     WHERE substr(o.name, instr(o.name, '/')) = substr(e.name, instr(e.name, '/')))";

static const char TOTALS[] =
    "SELECT printf('%,d sample%s%s, %,d lost%s, source %s', n, iif(n = 1, '', 's'),"
    "    (SELECT printf(', %,d tracepoint hit%s', hits, iif(hits = 1, '', 's'))"
    "     FROM (SELECT sum(hits) AS hits FROM raw_tracepoint) WHERE hits),"
    "    (SELECT value FROM meta WHERE key = 'lost_samples'),"
    "    (SELECT printf(', throttled %,d time%s', value, iif(value = 1, '', 's')) FROM meta"
    "     WHERE key = 'throttled' AND value),"
    "    (SELECT value FROM meta WHERE key = 'source'))"
    " FROM (SELECT coalesce(sum(samples), 0) AS n FROM raw_latency)";

static void add_line(GPtrArray *lines, char *line)
{
    if (line)
        g_ptr_array_add(lines, line);
}

GPtrArray *summary_lines(sqlite3 *db, const char *path)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    add_line(lines, sql_ask(db, INCOMPLETE));
    g_autofree char *unreadable = describe_unreadable_ticks(db);
    add_line(lines,
             unreadable ? g_strconcat("warning: ", unreadable, NULL) : sql_ask(db, NO_SAMPLES));
    if (!unreadable)
        add_line(lines, describe_ticks_of_missing_files(db));
    names_list_missing(db, path, lines);
    add_line(lines, sql_ask(db, SILENT_HARDWARE));
    for (const struct program_warning *warning = program_warnings; warning->key; warning++) {
        g_autofree char *sql =
            g_strdup_printf("SELECT value FROM meta WHERE key = '%s'", warning->key);
        g_autofree char *value = sql_ask(db, sql);
        add_line(lines, program_warning_text(warning, value));
    }

    g_autofree char *totals = sql_ask(db, TOTALS);
    g_autofree char *word = text_shell_word(path);
    bool is_default = !strcmp(path, DEFAULT_RECORDING);
    if (totals)
        add_line(lines, g_strdup_printf("%s, in %s. Next: memrep --overview%s%s", totals, path,
                                        is_default ? "" : " -i ", is_default ? "" : word));
    return lines;
}
