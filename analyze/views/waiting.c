/* The target's CPU time, split by what it was spent on. */
#include <math.h>

#include "analyze/findings/verdict.h"
#include "analyze/views/view.h"

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    const struct time_split *split = data;
    for (enum time_kind kind = 0; kind < TIME_KINDS && !sink->stopped; kind++) {
        double percent = time_split_percent(split, kind), margin = time_split_margin(split, kind);
        sink_put(sink, cell_text(time_kind_name(kind)));
        sink_put(sink, cell_real(CELL_PERCENT, 1, percent));
        sink_put(sink,
                 split->total ? cell_integer((uint64_t)llround(split->kinds[kind])) : cell_none());
        sink_put(sink, cell_real(CELL_PERCENT, 1, percent < margin ? 0 : percent - margin));
        sink_put(sink, cell_real(CELL_PERCENT, 1, percent + margin > 100 ? 100 : percent + margin));
    }
    return true;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    static const struct table_column columns[] = {
        {"kind", "Kind", 0, false}, {"percent", "Percent", 0, true}, {"ns", "Nanoseconds", 0, true},
        {"low", "Low", 0, true},    {"high", "High", 0, true},
    };
    struct time_split split;
    if (!waiting_split(recording, &request->selection, &split, error))
        return false;
    const struct waiting *waiting = waiting_times_of(recording, error);
    g_autoptr(GPtrArray) findings = findings_new();
    if (!request->settings->quiet) {
        find_verdict(waiting, &split, findings);
        note_verdict_limits(waiting, &split, findings);
    }
    report_add_findings(report, ITEM_FINDING, findings);
    report_unmatched_filters(report, recording, request);
    report_add_table(report, TABLE_PLAIN, columns, G_N_ELEMENTS(columns), fill,
                     report_copy(report, &split));
    return true;
}

const struct view view_waiting = {
    .option = "waiting",
    .help = "how much of the CPU time waits for memory",
    .takes = OPTIONS_FORMAT | OPTION_FILTER,
    .build = build,
};
