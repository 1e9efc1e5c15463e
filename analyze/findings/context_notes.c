#include "analyze/findings/context_notes.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/findings/notes.h"

enum {
    TRACEPOINTS_IN_A_HEADER = 4,
    MOST_EVENTS_LISTED = 6,
};

struct mhz_range {
    double lowest;
    double highest;
};

static void take_spread(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    *(struct mhz_range *)sqlite3_user_data(context) =
        (struct mhz_range){sqlite3_value_double(values[0]), sqlite3_value_double(values[1])};
}

static bool note_frequency(struct recording *recording, GPtrArray *notes, GError **error)
{
    struct mhz_range spread = {0};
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
        finding_add(notes, SEVERITY_DETAIL, "frequency", "CPU frequency:%s", line->str + 1);
    return true;
}

/* The most that thread switches may have added. Those between two of the program's cost less. */
static double switching_percent(const struct recording *recording, double cpu_ns)
{
    double cost_ns = recording_meta_number(recording, "overhead_switches") *
                     recording_meta_number(recording, "overhead_switch_ns");
    return cpu_ns > 0 && cost_ns > 0 ? 100 * cost_ns / MAX(cpu_ns - cost_ns, cpu_ns / 3) : 0;
}

static void note_overhead(const struct recording *recording, GPtrArray *notes)
{
    double own_ns = recording_meta_number(recording, "recorder_cpu_ns");
    if (!own_ns)
        return;
    GString *line =
        finding_add(notes, SEVERITY_DETAIL, "recorder overhead", "Recorder overhead: ")->statement;
    double cpu_ns = recording_meta_number(recording, "cpu_ns");
    double percent = recording_meta_number(recording, "overhead_percent");
    double switching = switching_percent(recording, cpu_ns);
    /* Measured slowdowns lie this far to each side of the estimate: see docs/figures.md. */
    if (recording_meta(recording, "overhead_percent"))
        g_string_append_printf(line, "%.0f to %.0f%% (estimated)", floor(percent / 3),
                               MAX(ceil(2.5 * percent + switching), 1));
    else
        g_string_append(line, "N/A");
    g_string_append_printf(line, "; memrec itself used %.2f s of CPU", own_ns / 1e9);
    if (cpu_ns > 0)
        g_string_append_printf(line, ", and the program %.2f s", cpu_ns / 1e9);
    if (switching > MAX(percent, 10) && !recording_meta(recording, "ticks_per_cpu"))
        g_string_append(line, ". It switches threads often, so try memrec --ticks-per=cpu");
}

struct hit_counts {
    GString *line;
    unsigned most;
    unsigned listed;
    unsigned unlisted;
    unsigned silent;
};

static void add_count(sqlite3_context *context, int count G_GNUC_UNUSED, sqlite3_value **values)
{
    struct hit_counts *counts = sqlite3_user_data(context);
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
    struct hit_counts counts = {line, .most = most};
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
        finding_add(notes, SEVERITY_INFO, "tracepoints", "Tracepoints:%s%s", line->str + 1,
                    counts.listed && most == TRACEPOINTS_IN_A_HEADER ? "; see --tracepoints" : "");
    return true;
}

bool note_context(struct recording *recording, GPtrArray *notes, GError **error)
{
    const char *mode = recording_meta(recording, "only_mode");
    if (mode)
        finding_add(notes, SEVERITY_INFO, "mode", "Only %s code was sampled", mode);
    if (!note_tracepoints(recording, TRACEPOINTS_IN_A_HEADER, notes, error) ||
        !note_frequency(recording, notes, error))
        return false;
    note_overhead(recording, notes);
    return true;
}

static void describe_recording(const struct recording *recording, GPtrArray *notes)
{
    static const char *const facts[] = {"hostname", "arch", "cpu_model", "kernel"};
    GString *machine = finding_add(notes, SEVERITY_INFO, "machine", "Recorded")->statement;
    double seconds = recording_meta_number(recording, "duration_ns") / 1e9;
    if (seconds > 0)
        g_string_append_printf(machine, " for %.*f s", seconds < 0.1 ? 4 : 2, seconds);
    for (size_t at = 0, count = 0; at < G_N_ELEMENTS(facts); at++)
        if (recording_meta(recording, facts[at]))
            g_string_append_printf(machine, "%s%s", count++ ? ", " : " on ",
                                   recording_meta(recording, facts[at]));
}

static void describe_events(const struct summary *summary, const char *unranked, GPtrArray *notes)
{
    const struct recording *recording = summary->recording;
    uint32_t listed = 0;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        bool of_interest = event->sums.samples || event->source != SOURCE_OTHER || !summary->first;
        if (!summary->ranked[at] && (!of_interest || listed++ >= MOST_EVENTS_LISTED))
            continue;
        finding_add(notes, SEVERITY_INFO, "event", "%" PRIu64 " sample%s of %s (%s)%s",
                    event->sums.samples, event->sums.samples == 1 ? "" : "s", event->name,
                    source_abilities[event->source].title,
                    summary->ranked[at] || !event->sums.samples ? "" : unranked);
        if (summary->ranked[at] || !summary->first)
            note_event(event, notes);
    }
    if (listed > MOST_EVENTS_LISTED)
        finding_add(notes, SEVERITY_INFO, "more events", "%u more events: --sort=event lists them",
                    listed - MOST_EVENTS_LISTED);
    if (count_lost_samples(recording))
        finding_add(notes, SEVERITY_INFO, "lost samples", "%" PRIu64 " samples lost",
                    count_lost_samples(recording));
}

bool note_summary(const struct summary *summary, const char *unranked, GPtrArray *notes,
                  GError **error)
{
    g_autofree char *filters = describe_selection(summary->selection);
    describe_recording(summary->recording, notes);
    describe_events(summary, unranked, notes);
    if (*filters)
        finding_add(notes, SEVERITY_INFO, "filter", "%s %s",
                    summary->first ? "Only" : "No sample has", filters);
    note_unmatched_names(summary->miss, notes);
    return note_context(summary->recording, notes, error) &&
           note_missing_names(summary->recording, summary, notes, error);
}

struct finding *note_no_latency(const struct summary *summary, GPtrArray *notes)
{
    return finding_add(notes, SEVERITY_IMPORTANT, "no latency", "Latency is N/A: %s",
                       explain_absence(summary->recording, summary->first, ABSENT_WEIGHT));
}
