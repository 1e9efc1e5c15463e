/* The advice: for people as a numbered list, and for programs as a table. */
#include "analyze/findings/advice/advice.h"
#include "analyze/findings/verdict.h"
#include "analyze/views/view.h"

enum {
    ADVICE_COLUMNS = 11,
    TEXT_WIDTH = 76,
};

static const struct table_column advice_columns[ADVICE_COLUMNS] = {
    {"rank", "Rank", 0, true},
    {"cause", "Cause", 0, false},
    {"fix", "Fix", 0, false},
    {"sym", "Symbol", 0, false},
    {"srcline", "Source:Line", 0, false},
    {"data", "Data", 0, false},
    {"wait_percent", "Waiting", 0, true},
    {"gain_low", "Gain From", 0, true},
    {"gain_high", "Gain To", 0, true},
    {"evidence", "Evidence", 0, false},
    {"advice", "Advice", 0, false},
};

static bool advice_fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    const GPtrArray *advice = data;
    for (guint at = 0; at < advice->len && !sink->stopped; at++) {
        const struct finding *finding = advice->pdata[at];
        g_autofree char *lines = advice_text(finding);
        g_auto(GStrv) parts = g_regex_split_simple("\n *", lines, 0, 0);
        g_autofree char *text = g_strjoinv(" ", parts);
        const struct cell cells[ADVICE_COLUMNS] = {
            cell_integer(at + 1),
            cell_text(finding->kind),
            cell_text(finding->fix),
            cell_text(finding->subject.sym),
            cell_text(finding->subject.srcline),
            cell_text(finding->subject.data),
            cell_real(CELL_PERCENT, 1, finding->wait_percent),
            cell_real(CELL_PERCENT, 0, finding->gain_low),
            cell_real(CELL_PERCENT, 0, finding->gain_high),
            cell_text(finding->statement->str),
            cell_text(text),
        };
        for (size_t column = 0; column < ADVICE_COLUMNS; column++)
            sink_put(sink, cells[column]);
    }
    return true;
}

/* Breaks a sentence at spaces. */
static void add_sentence(struct report *report, const char *sentence)
{
    const char *end = g_str_has_suffix(sentence, ":") ? "" : ".";
    while (strlen(sentence) > TEXT_WIDTH) {
        const char *space = memrchr(sentence, ' ', TEXT_WIDTH) ?: strchr(sentence, ' ');
        if (!space)
            break;
        report_add_line(report, "   %.*s", (int)(space - sentence), sentence);
        sentence = space + 1;
    }
    report_add_line(report, "   %s%s", sentence, end);
}

static void add_item(struct report *report, const struct finding *finding, guint rank)
{
    g_autofree char *title = advice_title(finding), *place = advice_place(finding);
    report_add_break(report);
    guint first = report->items->len;
    report_add_line(report, "%u. %s%s%s", rank, title, *place ? "    in " : "", place);
    add_sentence(report, finding->statement->str);
    add_sentence(report, finding->advice);
    for (guint at = 0; at < finding->details->len; at++)
        report_add_line(report, "       %s", (const char *)finding->details->pdata[at]);
    if (finding->overlaps)
        report_add_line(report,
                        "   This is for the same waiting as %u, so the gains do not add up.",
                        finding->overlaps);
    for (guint at = first; at < report->items->len; at++)
        g_array_index(report->items, struct report_item, at).about = finding;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    const struct selection *selection = &request->selection;
    GPtrArray *advice =
        report_own(report, find_advice(recording, selection, error), g_ptr_array_unref);
    g_autoptr(GPtrArray) notes = findings_new();
    struct time_split split;
    if (!advice || !waiting_split(recording, selection, &split, error))
        return false;
    const struct waiting *waiting = waiting_times_of(recording, error);
    find_verdict(waiting, &split, notes);
    if (!note_no_advice(recording, selection, advice, notes, error))
        return false;
    if (request->settings->limit && advice->len > request->settings->limit)
        g_ptr_array_set_size(advice, (int)request->settings->limit);

    if (report->shape == SHAPE_ALIGNED) {
        for (guint at = 0; at < notes->len; at++) {
            g_autofree char *sentence = finding_sentence(notes->pdata[at]);
            report_add_line(report, "%s.", sentence);
        }
        for (guint at = 0; at < advice->len; at++)
            add_item(report, advice->pdata[at], at + 1);
    } else {
        if (!request->settings->quiet)
            report_add_findings(report, ITEM_FINDING, notes);
        report_add_table(report, TABLE_PLAIN, advice_columns, ADVICE_COLUMNS, advice_fill, advice);
    }
    report_unmatched_filters(report, recording, request);
    return true;
}

const struct view view_advise = {
    .option = "advise",
    .help = "what to change, and what it will gain",
    .takes = OPTIONS_FORMAT | OPTION_FILTER | OPTION_LIMIT,
    .build = build,
};
