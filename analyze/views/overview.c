#include "analyze/views/overview.h"

#include <math.h>

#include "analyze/engine/data_names.h"
#include "analyze/engine/errand.h"
#include "analyze/engine/units.h"
#include "analyze/findings/advice/advice.h"
#include "analyze/findings/context_notes.h"
#include "analyze/findings/headline.h"
#include "analyze/findings/untimed.h"
#include "analyze/findings/verdict.h"
#include "analyze/model/waiting/ranking.h"
#include "analyze/views/subject.h"

enum {
    MOST_ADVISED = 3,
    MOST_FIELDS = 5,
    MOST_LEVELS = 6,
    MOST_EXPLAINED = 3,
};

static const struct ranking ranking_fields = {"typeoff", "type unknown", true};

static void add_row(struct overview_ranking *section, struct ranked_row ranked,
                    const struct ranking *ranking, const struct groups *groups, size_t number,
                    struct report *report)
{
    GString *name = report_new_string(report), *detail = report_new_string(report);
    ranking_name_row(ranking, groups, groups_row(groups, number), name, detail);
    ranked.name = name->str;
    ranked.detail = detail->str;
    if (ranked.percent >= OVERVIEW_LEAST_PERCENT)
        g_array_append_val(section->rows, ranked);
}

/* A time ranking pools all memory events, whose latencies have one mean only if they are of a kind.
 */
static bool has_one_mean(const struct summary *summary)
{
    for (uint32_t at = 0; at < summary->recording->event_count; at++)
        if (summary->pending[at] && summary->recording->events[at].source != SOURCE_OTHER)
            return false;
    return summary->weighted;
}

/* Adds nothing if the recording cannot tell those times. */
static bool add_time_ranking(struct overview *overview, const char *title,
                             const struct ranking *ranking, enum time_order order, size_t most_rows,
                             struct report *report, GError **error)
{
    const struct summary *summary = overview->summary;
    g_autoptr(GPtrArray) keys = ranking_keys(ranking);
    g_autoptr(GPtrArray) mean = g_ptr_array_new();
    if (has_one_mean(summary))
        g_ptr_array_add(mean, (void *)summary_mean(summary));
    if (summary->in_ns)
        columns_in_ns(keys, mean, summary->ns_columns);
    g_auto(time_ranking_t) times;
    if (!time_ranking_init(&times, summary->recording, summary->selection, keys, order,
                           mean->len ? mean->pdata[0] : NULL, error))
        return false;

    struct overview_ranking section = {title, report_new_array(report, struct ranked_row),
                                       .has_mean = mean->len};
    for (size_t at = 0; at < MIN(most_rows, times.count); at++) {
        struct row_time time = time_ranking_row(&times, at);
        struct ranked_row ranked = {order == BY_WAITING ? time.wait : time.cpu_time, time.cpu_time,
                                    .mean = cell_none()};
        if (mean->len)
            ranked.mean = groups_cell(times.groups, groups_row(times.groups, at),
                                      (struct column_ref){false, TIME_RANKING_EXTRA}, NULL);
        section.has_cpu_time =
            order == BY_WAITING && ranking == &ranking_code && !isnan(time.cpu_time);
        add_row(&section, ranked, ranking, times.groups, at, report);
    }
    const struct ranked_row *rows = (const void *)section.rows->data;
    bool names_nothing = section.rows->len == 1 && g_str_equal(rows->name, ranking->nameless);
    if (section.rows->len && !(ranking->needs_name && names_nothing))
        g_array_append_val(overview->rankings, section);
    return true;
}

static bool add_ranking(struct overview *overview, const char *title, const struct ranking *ranking,
                        size_t most_rows, struct report *report, GError **error)
{
    const struct summary *summary = overview->summary;
    g_autoptr(GPtrArray) keys = ranking_keys(ranking);
    g_autoptr(GPtrArray) measures = measures_named(summary_share(summary));
    if (summary->weighted)
        g_ptr_array_add(measures, (void *)summary_mean(summary));
    g_autoptr(groups_t) groups = summary_rank(summary, keys, measures, error);
    if (!groups || ranking_is_left_out(ranking, groups))
        return groups;

    struct overview_ranking section = {title, report_new_array(report, struct ranked_row),
                                       .has_mean = summary->weighted};
    for (size_t at = 0; at < MIN(most_rows, groups->tables[0].count); at++) {
        const uint64_t *row = groups_row(groups, at);
        struct ranked_row ranked = {groups_cell(groups, row, (struct column_ref){0}, NULL).real,
                                    .mean = cell_none()};
        if (summary->weighted)
            ranked.mean = groups_cell(groups, row, (struct column_ref){false, 1}, NULL);
        add_row(&section, ranked, ranking, groups, at, report);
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

static bool add_waiting_rankings(struct overview *overview, const struct settings *settings,
                                 struct report *report, GError **error)
{
    size_t rows = settings->limit ?: OVERVIEW_MOST_ROWS;
    return add_time_ranking(overview, "Code, by waiting (% of CPU)", &ranking_code, BY_WAITING,
                            rows, report, error) &&
           add_time_ranking(overview, "Data, by waiting", &ranking_data, BY_WAITING, rows, report,
                            error) &&
           (settings->small_screen ||
            add_time_ranking(overview, "Fields (see --layout TYPE)", &ranking_fields, BY_WAITING,
                             settings->limit ?: MOST_FIELDS, report, error)) &&
           add_time_ranking(overview, "Regions (see --regions)", &ranking_regions, BY_WAITING,
                            MOST_LEVELS, report, error);
}

/* Where little waits, or waiting is unknown: code by its time if that is known, the rest by cost.
 */
static bool add_cost_rankings(struct overview *overview, const struct settings *settings,
                              bool has_time, struct report *report, GError **error)
{
    const struct summary *summary = overview->summary;
    size_t rows = settings->limit ?: OVERVIEW_MOST_ROWS;
    const char *cost = source_abilities[summary->first->source].ticks ? "time at accesses"
                       : summary->weighted                            ? "share of latency"
                                                                      : "share of samples";
    const char *code = report_own(report, g_strconcat("Code, by ", cost, NULL), g_free);
    const char *data = report_own(report, g_strconcat("Data, by ", cost, NULL), g_free);
    return (!has_time || add_time_ranking(overview, "Code, by CPU time", &ranking_code, BY_CPU_TIME,
                                          rows, report, error)) &&
           (overview->rankings->len ||
            add_ranking(overview, code, &ranking_code, rows, report, error)) &&
           add_ranking(overview, data, &ranking_data, rows, report, error) &&
           (settings->small_screen ||
            add_ranking(overview, "Fields (see --layout TYPE)", &ranking_fields,
                        settings->limit ?: MOST_FIELDS, report, error)) &&
           add_ranking(overview, "Regions (see --regions)", &ranking_regions, MOST_LEVELS, report,
                       error);
}

/* A line for each of the first findings that have a gain. */
static bool add_advice(struct overview *overview, const struct settings *settings, GError **error)
{
    const struct summary *summary = overview->summary;
    g_autoptr(GPtrArray) advice = find_advice(summary->recording, summary->selection, error);
    guint most = settings->small_screen ? 2 : MOST_ADVISED;
    for (guint at = 0; advice && at < MIN(advice->len, most); at++) {
        const struct finding *finding = advice->pdata[at];
        g_autofree char *title = advice_title(finding), *place = advice_place(finding);
        if (!g_str_equal(finding->fix, "none"))
            finding_add(overview->advice, SEVERITY_INFO, "advice", "%u. %s%s%s", at + 1, title,
                        *place ? "    in " : "", place);
    }
    if (overview->advice->len)
        finding_add(overview->advice, SEVERITY_DETAIL, "advice", "memrep --advise has the details");
    return advice;
}

static GPtrArray *scanned_keys(bool waits)
{
    return keys_named(waits ? DATA_NAME_KEYS ",typeoff,srcline" : DATA_NAME_KEYS ",typeoff");
}

/* What needs no verdict, and so is done beside the analysis behind that and the advice. */
struct groundwork {
    const struct overview *overview;
    bool has_ticks;
    struct groups *scan; /* With ticks it needs the analysis, and is made later. */
};

static bool lay_groundwork(struct recording *recording, void *data, GError **error)
{
    struct groundwork *work = data;
    const struct overview *overview = work->overview;
    struct summary summary = *overview->summary;
    summary.recording = recording;
    bool is_ahead = summary.first && recording != overview->summary->recording;
    if ((is_ahead && !advice_load_ahead(recording, NULL, error)) ||
        !note_summary(&summary, ", not ranked here: --event chooses it", overview->notes, error))
        return false;
    if (summary.first && !summary.weighted)
        note_no_latency(&summary, overview->closing);
    if (summary.first)
        note_untimed(recording, summary.first, overview->closing);
    if (!is_ahead)
        return true;
    g_autoptr(GPtrArray) keys = scanned_keys(false);
    /* A condition in SQL is slow enough to be worth all threads. */
    if (!work->has_ticks && !summary.selection->condition)
        return (work->scan = summary_share_scan(&summary, keys, false, error));
    summary_add_ranked_keys(keys);
    return keys_load(recording, keys, error);
}

static bool add_analysis(struct overview *overview, const struct settings *settings,
                         const struct time_split *split, struct report *report, GError **error)
{
    const struct summary *summary = overview->summary;
    bool has_time = summary->first->source != SOURCE_OTHER && split->ticks >= FEWEST_TICKS_TO_RANK;
    bool waits = has_time && is_worth_ranking_by_waiting(split);
    /* On a small screen the rankings by waiting need the histogram's lines. */
    bool shows_latencies = summary->weighted && !(waits && settings->small_screen);
    g_autoptr(GPtrArray) keys = scanned_keys(waits);
    g_autoptr(groups_t) scan G_GNUC_UNUSED =
        summary->recording->shared_scan ? NULL : summary_share_scan(summary, keys, has_time, error);
    return summary->recording->shared_scan &&
           (!waits || explain_top_accesses(summary, settings->small_screen ? 1 : MOST_EXPLAINED,
                                           overview->advice, error)) &&
           find_headline(summary, overview->headline, error) &&
           (waits ? add_waiting_rankings(overview, settings, report, error)
                  : add_cost_rankings(overview, settings, has_time, report, error)) &&
           add_ranking(overview, "Memory level, by cost", &ranking_levels, MOST_LEVELS, report,
                       error) &&
           (!shows_latencies || add_latencies(overview, error));
}

static bool add_verdict(struct overview *overview, struct time_split *split, GError **error)
{
    struct recording *recording = overview->summary->recording;
    if (!waiting_split(recording, overview->summary->selection, split, error))
        return false;
    const struct waiting *waiting = waiting_times_of(recording, error);
    find_verdict(waiting, split, overview->verdict);
    note_verdict_limits(waiting, split, overview->verdict);
    return true;
}

static bool add_parts(struct overview *overview, const struct settings *settings,
                      struct report *report, GError **error)
{
    struct recording *recording = overview->summary->recording;
    bool has_samples = overview->summary->first;
    struct groundwork work = {.overview = overview};
    if (!waiting_has_ticks(recording, &work.has_ticks, error) ||
        (has_samples && !work.has_ticks && !waiting_find_contention_first(recording, error)))
        return false;
    struct errand errand;
    struct time_split split;
    errand_start(&errand, recording, lay_groundwork, &work);
    bool is_done = add_verdict(overview, &split, error) &&
                   (!has_samples || add_advice(overview, settings, error)) &&
                   errand_finish(&errand, error);
    errand_deinit(&errand);
    g_autoptr(groups_t) scan = work.scan;
    if (scan)
        groups_hand_over_scan(scan, recording);
    return is_done && (!has_samples || add_analysis(overview, settings, &split, report, error));
}

/* Here each ranking's title says what its shares are of. */
static void drop_meaning_of_shares(GPtrArray *notes)
{
    for (guint at = notes->len; at--;)
        if (g_str_equal(((struct finding *)notes->pdata[at])->kind, "meaning of shares"))
            g_ptr_array_remove_index(notes, at);
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    struct overview overview = {
        .summary = summary_for_report(recording, request, report, error),
        .verdict = report_own(report, findings_new(), g_ptr_array_unref),
        .advice = report_own(report, findings_new(), g_ptr_array_unref),
        .notes = report_own(report, findings_new(), g_ptr_array_unref),
        .headline = report_own(report, findings_new(), g_ptr_array_unref),
        .rankings = report_new_array(report, struct overview_ranking),
        .closing = report_own(report, findings_new(), g_ptr_array_unref),
        .has_limit = request->settings->limit,
    };
    if (!overview.summary || !add_parts(&overview, request->settings, report, error))
        return false;
    drop_meaning_of_shares(overview.notes);
    report_add(report,
               (struct report_item){ITEM_OVERVIEW, .overview = report_copy(report, &overview)});
    return true;
}

const struct view view_overview = {
    .option = "overview",
    .help = "the verdict, and one screen about the recording (the default on a terminal)",
    .takes = OPTION_STDIO | OPTION_LIMIT | OPTION_FILTER | OPTION_UNITS,
    .build = build,
};
