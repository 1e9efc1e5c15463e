#include "analyze/findings/context_notes.h"

#include <inttypes.h>

enum {
    TRACEPOINTS_IN_A_HEADER = 4
};

struct spread {
    double lowest;
    double highest;
};

static void take_spread(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    *(struct spread *)sqlite3_user_data(context) =
        (struct spread){sqlite3_value_double(values[0]), sqlite3_value_double(values[1])};
}

static bool note_frequency(struct recording *recording, GPtrArray *notes, GError **error)
{
    struct spread spread = {0};
    if (!reader_visit(recording->connection, SQL_ON_TABLES,
                      "SELECT visit(low, high) FROM"
                      " (SELECT min(mhz) AS low, max(mhz) AS high FROM raw_frequency)",
                      take_spread, &spread, error))
        return false;

    g_autoptr(GString) line = g_string_new(NULL);
    double mhz = recording_meta_number(recording, "cpu_mhz");
    if (recording->assumed_mhz)
        g_string_printf(line, ", %.0f MHz assumed (--cpu-mhz)", recording->assumed_mhz);
    else if (mhz > 0)
        g_string_printf(line, ", %.0f MHz on average (%s)", mhz,
                        recording_meta(recording, "cpu_mhz_method") ?: "method unknown");
    if (spread.highest > 0)
        g_string_append_printf(line, ", %.0f to %.0f MHz as the kernel reported it", spread.lowest,
                               spread.highest);
    if (line->len)
        g_ptr_array_add(notes, g_strconcat("CPU frequency:", line->str + 1, NULL));
    return true;
}

static void note_overhead(const struct recording *recording, GPtrArray *notes)
{
    double own_ns = recording_meta_number(recording, "recorder_cpu_ns");
    if (!own_ns)
        return;
    GString *line = g_string_new("Recorder overhead: ");
    if (recording_meta(recording, "overhead_percent"))
        g_string_append_printf(line, "%.1f%% (estimated)",
                               recording_meta_number(recording, "overhead_percent"));
    else
        g_string_append(line, "N/A");
    g_string_append_printf(line, "; memrec itself used %.2f s of CPU", own_ns / 1e9);
    g_ptr_array_add(notes, g_string_free(line, false));
}

struct counts {
    GString *line;
    unsigned most;
    unsigned listed;
    unsigned unlisted;
    unsigned silent;
};

static void add_count(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct counts *counts = sqlite3_user_data(context);
    int64_t hits = sqlite3_value_int64(values[1]);
    if (!hits) {
        counts->silent++;
    } else if (counts->listed == counts->most) {
        counts->unlisted++;
    } else {
        counts->listed++;
        g_string_append_printf(counts->line, ", %" PRId64 " %s", hits,
                               (const char *)sqlite3_value_text(values[0]) ?: "unnamed");
    }
}

bool note_tracepoints(struct recording *recording, unsigned most, GPtrArray *notes, GError **error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    struct counts counts = {line, .most = most};
    if (!reader_visit(recording->connection, SQL_ON_TABLES,
                      "SELECT visit(name, hits) FROM (SELECT name, hits FROM raw_tracepoint"
                      " JOIN raw_event ON id = event_id ORDER BY hits DESC, id LIMIT -1)",
                      add_count, &counts, error))
        return false;
    if (counts.unlisted)
        g_string_append_printf(line, ", %u more with hits", counts.unlisted);
    if (counts.silent)
        g_string_append_printf(line, ", %u never hit", counts.silent);
    if (line->len)
        g_ptr_array_add(notes, g_strconcat("Tracepoints:", line->str + 1,
                                           counts.listed && most == TRACEPOINTS_IN_A_HEADER
                                               ? "; see --tracepoints"
                                               : "",
                                           NULL));
    return true;
}

bool note_scope(struct recording *recording, GPtrArray *notes, GError **error)
{
    const char *mode = recording_meta(recording, "only_mode");
    if (mode)
        g_ptr_array_add(notes, g_strdup_printf("Only %s code was sampled", mode));
    return note_tracepoints(recording, TRACEPOINTS_IN_A_HEADER, notes, error);
}

bool note_context(struct recording *recording, GPtrArray *notes, GError **error)
{
    if (!note_scope(recording, notes, error) || !note_frequency(recording, notes, error))
        return false;
    note_overhead(recording, notes);
    return true;
}
