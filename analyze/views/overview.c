#include "analyze/views/overview.h"

#include "analyze/engine/units.h"
#include "analyze/findings/context_notes.h"
#include "analyze/findings/headline.h"
#include "analyze/findings/untimed.h"
#include "analyze/views/subject.h"

enum {
    MOST_FIELDS = 5,
    MOST_LEVELS = 6,
};

static bool add_ranking(struct overview *overview, const char *title, const struct ranking *ranking,
                        size_t most_rows, struct report *report, GError **error)
{
    const struct summary *summary = overview->summary;
    g_autoptr(GPtrArray) keys = keys_named(ranking->keys);
    g_autoptr(GPtrArray) measures = measures_named(summary_share(summary));
    if (summary->weighted)
        g_ptr_array_add(measures, (void *)summary_mean(summary));
    g_autoptr(groups_t) groups = summary_rank(summary, keys, measures, error);
    if (!groups || ranking_is_left_out(ranking, groups))
        return groups;

    struct overview_ranking section = {title, report_new_array(report, struct ranked_row)};
    for (size_t at = 0; at < MIN(most_rows, groups->tables[0].count); at++) {
        const uint64_t *row = groups_row(groups, at);
        GString *name = report_new_string(report), *detail = report_new_string(report);
        ranking_name_row(ranking, groups, row, name, detail);
        struct ranked_row ranked = {
            groups_cell(groups, row, (struct column_ref){0}, NULL).real,
            summary->weighted ? groups_cell(groups, row, (struct column_ref){false, 1}, NULL)
                              : cell_none(),
            name->str, detail->str};
        g_array_append_val(section.rows, ranked);
    }
    g_array_append_val(overview->rankings, section);
    return true;
}

static bool add_latencies(struct overview *overview, GError **error)
{
    const struct summary *summary = overview->summary;
    g_autoptr(GPtrArray) keys = keys_named("local_weight");
    g_autoptr(GPtrArray) measures = measures_named("accesses");
    g_autoptr(groups_t) groups = summary_rank(summary, keys, measures, error);
    for (size_t at = 0; groups && at < groups->tables[0].count; at++) {
        struct datum weight = groups_part(groups, groups_row(groups, at), 0, 0);
        struct sums sums = groups_sums(groups, groups_row(groups, at));
        if (!weight.known)
            continue;
        struct latency_share *share =
            &overview
                 ->latencies[bits_to_hold(weight.number / (summary->in_ns ? STEPS_IN_A_NS : 1))];
        share->accesses += summary->estimated ? sums.accesses : (double)sums.samples;
        share->cost += summary->estimated ? sums.est_cost : (double)sums.cost;
        share->sampled = true;
    }
    return groups;
}

static bool add_analysis(struct overview *overview, const struct settings *settings,
                         struct report *report, GError **error)
{
    static const struct ranking fields = {"typeoff", "type unknown", true};
    size_t rows = settings->limit ?: OVERVIEW_MOST_ROWS;
    if (!overview->summary->weighted)
        note_no_latency(overview->summary, overview->closing);
    note_untimed(overview->summary->recording, overview->summary->first, overview->closing);
    return find_headline(overview->summary, overview->headline, error) &&
           add_ranking(overview, "Code, by share of cost", &ranking_code, rows, report, error) &&
           add_ranking(overview, "Data", &ranking_data, rows, report, error) &&
           (settings->small_screen || add_ranking(overview, "Fields (see --layout TYPE)", &fields,
                                                  settings->limit ?: MOST_FIELDS, report, error)) &&
           add_ranking(overview, "Regions (--regions gives their times)", &ranking_regions,
                       MOST_LEVELS, report, error) &&
           add_ranking(overview, "Memory level", &ranking_levels, MOST_LEVELS, report, error) &&
           (!overview->summary->weighted || add_latencies(overview, error));
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    struct overview overview = {
        .summary = summary_for_report(recording, request, report, error),
        .notes = report_own(report, findings_new(), g_ptr_array_unref),
        .headline = report_own(report, findings_new(), g_ptr_array_unref),
        .rankings = report_new_array(report, struct overview_ranking),
        .closing = report_own(report, findings_new(), g_ptr_array_unref),
        .has_limit = request->settings->limit,
    };
    if (!overview.summary ||
        !note_summary(overview.summary, ", not ranked here: --event chooses it", overview.notes,
                      error) ||
        (overview.summary->first && !add_analysis(&overview, request->settings, report, error)))
        return false;
    report_add(report,
               (struct report_item){ITEM_OVERVIEW, .overview = report_copy(report, &overview)});
    return true;
}

const struct view view_overview = {
    .option = "overview",
    .help = "one screen about the recording (the default on a terminal)",
    .takes = OPTION_STDIO | OPTION_LIMIT | OPTION_FILTER | OPTION_UNITS,
    .build = build,
};
