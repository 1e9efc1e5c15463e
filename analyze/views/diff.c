/* --diff: a table for each event as text, one in all as CSV or JSON; and --fail-above's verdict. */
#include "analyze/model/compare/diff.h"

#include <math.h>

#include "analyze/findings/notes.h"
#include "analyze/findings/verdict.h"
#include "analyze/model/compare/stable_keys.h"
#include "analyze/model/waiting/columns.h"
#include "analyze/views/view.h"
#include "util/error.h"

enum diff_column {
    EVENT,
    OLD_COST,
    NEW_COST,
    DELTA,
    CHANGE,
    VERDICT,
    OLD_SHARE,
    NEW_SHARE,
    /* Text leaves these out. */
    NOISE,
    UNIT,
    OLD_SAMPLES,
    NEW_SAMPLES,
    FIRST_KEY,
};

static const struct table_column fixed_columns[FIRST_KEY] = {
    [EVENT] = {.name = "event"},
    [OLD_COST] = {"old_cost", "Old Cost", .right_aligned = true},
    [NEW_COST] = {"new_cost", "New Cost", .right_aligned = true},
    [DELTA] = {"delta", "Delta", .right_aligned = true},
    [CHANGE] = {"change", "Change", .right_aligned = true},
    [VERDICT] = {.name = "verdict", "Verdict"},
    [OLD_SHARE] = {"old_overhead", "Old Share", .right_aligned = true},
    [NEW_SHARE] = {"new_overhead", "New Share", .right_aligned = true},
    [NOISE] = {.name = "noise"},
    [UNIT] = {.name = "unit"},
    [OLD_SAMPLES] = {.name = "old_samples"},
    [NEW_SAMPLES] = {.name = "new_samples"},
};

static const struct table_column waiting_columns[FIRST_KEY] = {
    [OLD_COST] = {"old_cost", "Old Wait", .right_aligned = true},
    [NEW_COST] = {"new_cost", "New Wait", .right_aligned = true},
    [OLD_SHARE] = {"old_wait", "Of Old CPU", .right_aligned = true},
    [NEW_SHARE] = {"new_wait", "Of New CPU", .right_aligned = true},
};

struct diff_listing {
    const struct diff_settings *settings;
    const struct request *request;
    struct report *report;
    bool text;
    const struct diff_table *tables;
    size_t table_count;
};

struct cost_unit {
    const char *name;
    double size;
    int decimals;
};

static struct cost_unit choose_unit(const struct event *event, bool text)
{
    if (source_abilities[event->source].ticks)
        return text ? (struct cost_unit){"ms", 1e6, 1} : (struct cost_unit){"ns", 1, 0};
    return (struct cost_unit){event->weighted_samples ? "cycles" : "events", 1, 0};
}

static const char *judge(const struct diff_row *row)
{
    return diff_is_noise(row) ? "noise" : diff_change(row) > 0 ? "worse" : "better";
}

static double share(const struct diff_table *table, const struct diff_row *row, enum side side)
{
    return 100 * row->cost[side] / table->whole[side];
}

static bool is_shown(const struct diff_listing *listing, enum diff_column column)
{
    return listing->text ? column != EVENT && column < NOISE
                         : column != EVENT || listing->table_count > 1;
}

static void put_row(struct row_sink *sink, const struct diff_listing *listing,
                    const struct diff_table *table, const struct diff_row *row)
{
    struct cost_unit unit = choose_unit(table->event, listing->text);
    const struct cell cells[FIRST_KEY] = {
        [EVENT] = cell_text(table->event->name),
        [OLD_COST] = cell_real(CELL_REAL, unit.decimals, row->cost[OLD] / unit.size),
        [NEW_COST] = cell_real(CELL_REAL, unit.decimals, row->cost[NEW] / unit.size),
        [DELTA] = cell_real(CELL_REAL, unit.decimals, diff_change(row) / unit.size),
        [CHANGE] = cell_real(CELL_PERCENT, 1, 100 * diff_change(row) / row->cost[OLD]),
        [VERDICT] = cell_text(judge(row)),
        [OLD_SHARE] = cell_real(CELL_PERCENT, 2, share(table, row, OLD)),
        [NEW_SHARE] = cell_real(CELL_PERCENT, 2, share(table, row, NEW)),
        [NOISE] = cell_real(CELL_REAL, 0, row->noise),
        [UNIT] = cell_text(unit.name),
        [OLD_SAMPLES] = cell_integer(row->samples[OLD]),
        [NEW_SAMPLES] = cell_integer(row->samples[NEW]),
    };
    for (enum diff_column column = 0; column < FIRST_KEY; column++)
        if (is_shown(listing, column))
            sink_put(sink, cells[column]);
    for (guint at = 0; at < listing->settings->keys->len; at++)
        sink_put(sink, row->cells[at]);
}

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    const struct diff_listing *listing = data;
    const struct settings *settings = listing->request->settings;
    for (const struct diff_table *table = listing->tables;
         table < listing->tables + listing->table_count; table++) {
        uint64_t left = settings->limit ?: UINT64_MAX;
        for (guint at = 0; at < table->rows->len && left && !sink->stopped; at++) {
            const struct diff_row *row = &g_array_index(table->rows, struct diff_row, at);
            if (fmax(share(table, row, OLD), share(table, row, NEW)) < settings->percent_limit)
                continue;
            put_row(sink, listing, table, row);
            left--;
        }
    }
    return true;
}

static void add_table(struct diff_listing *listing)
{
    const GPtrArray *keys = listing->settings->keys;
    const struct recording *recording = listing->settings->runs[NEW]->pdata[0];
    g_autofree struct table_column *columns = g_new(struct table_column, FIRST_KEY + keys->len);
    size_t count = 0;
    for (enum diff_column column = 0; column < FIRST_KEY; column++)
        if (is_shown(listing, column))
            columns[count++] = listing->settings->of_waiting && waiting_columns[column].name
                                   ? waiting_columns[column]
                                   : fixed_columns[column];
    for (guint at = 0; at < keys->len; at++) {
        const struct key *key = keys->pdata[at];
        columns[count++] =
            (struct table_column){key->name, .header = key_header(key, recording->arch)};
    }
    report_add_table(listing->report, TABLE_AS_PERF, columns, count, fill,
                     report_copy(listing->report, listing));
}

static void note_runs(const struct diff_listing *listing, enum side side, GPtrArray *notes)
{
    const GPtrArray *runs = listing->settings->runs[side];
    g_autoptr(GString) names = g_string_new(NULL);
    uint64_t lost = 0;
    for (guint at = 0; at < runs->len; at++) {
        const struct recording *run = runs->pdata[at];
        g_string_append_printf(names, "%s%s", at ? ", " : "", run->reader->name);
        lost += count_lost_samples(run);
    }
    finding_add(notes, SEVERITY_INFO, "runs", "%s: %s%s", side == OLD ? "Old" : "New",
                runs->len > 1 ? "the mean of " : "", names->str);
    if (lost)
        finding_add(notes, SEVERITY_WARNING, "lost samples",
                    "that side lost %" G_GUINT64_FORMAT " samples, so its "
                    "costs are too low",
                    lost);
}

/* The comparison has analysed each run already, with the same filters. */
static void note_verdicts(const struct diff_listing *listing, enum side side, GPtrArray *notes)
{
    const GPtrArray *runs = listing->settings->runs[side];
    for (guint at = 0; listing->settings->of_waiting && at < runs->len; at++) {
        struct time_split split;
        if (waiting_split(runs->pdata[at], listing->settings->selection, &split, NULL))
            g_string_prepend(
                find_verdict(waiting_times_of(runs->pdata[at], NULL), &split, notes)->statement,
                "  ");
    }
}

static void add_preamble(const struct diff_listing *listing, const struct diff *diff)
{
    static const char *const conditions[][2] = {{"cpu_model", "on different processors"},
                                                {"types", "with different -t"}};
    g_autoptr(GPtrArray) notes = findings_new();
    for (enum side side = OLD; side < SIDES; side++) {
        note_runs(listing, side, notes);
        note_verdicts(listing, side, notes);
    }
    for (size_t at = 0; at < G_N_ELEMENTS(conditions); at++) {
        const char *old = recording_meta(listing->settings->runs[OLD]->pdata[0], conditions[at][0]);
        const char *new = recording_meta(listing->settings->runs[NEW]->pdata[0], conditions[at][0]);
        if (old && new &&strcmp(old, new) != 0)
            finding_add(notes, SEVERITY_WARNING, "different conditions",
                        "they were recorded %s (%s against %s)", conditions[at][1], old, new);
    }
    for (guint at = 0; at < diff->unmatched->len; at++)
        finding_add(notes, SEVERITY_INFO, "unmatched event",
                    "Left out, since some run lacks it: event '%s'",
                    ((const struct event *)diff->unmatched->pdata[at])->name);
    note_selection(listing->settings->runs[NEW]->pdata[0], listing->settings->selection, notes);
    report_add_findings(listing->report, ITEM_FINDING, notes);
}

static void note_total(const struct diff_listing *listing, const struct diff *diff,
                       const struct diff_table *table)
{
    const struct diff_row *total = &table->total;
    struct cost_unit unit = choose_unit(table->event, true);
    g_autofree char *change =
        total->cost[OLD] > 0
            ? g_strdup_printf("%+.1f%%, ", 100 * diff_change(total) / total->cost[OLD])
            : g_strdup("");
    g_autofree char *what = listing->settings->of_waiting
                                ? g_strdup("waiting")
                                : g_strdup_printf("cost of event '%s'", table->event->name);
    report_add_caption(listing->report, "Total %s: %.*f -> %.*f %s (%s%s)", what, unit.decimals,
                       total->cost[OLD] / unit.size, unit.decimals, total->cost[NEW] / unit.size,
                       unit.name, change, judge(total));
    g_autofree char *assumed =
        g_strdup_printf("%g%% between runs (--noise)", table->allowed_percent);
    report_add_caption(listing->report, "Noise is up to %.*f %s of that: sampling error, and %s",
                       unit.decimals, total->noise / unit.size, unit.name,
                       diff->spread_measured ? "the spread of the runs" : assumed);
}

static void note_regression(GPtrArray *alerts, const struct diff_listing *listing,
                            const struct diff_table *table, const struct diff_row *row)
{
    g_autoptr(GString) what = g_string_new(row == &table->total ? "the total" : NULL);
    for (guint at = 0; row->cells && at < listing->settings->keys->len; at++)
        cell_append(g_string_append(what, at ? ", " : ""), row->cells[at]);
    struct cost_unit unit = choose_unit(table->event, true);
    struct finding *finding = finding_add(
        alerts, SEVERITY_IMPORTANT, "regression",
        "regression in event '%s': %s grew from %.*f to %.*f %s, by more than %g%% of the old "
        "total",
        table->event->name, what->str, unit.decimals, row->cost[OLD] / unit.size, unit.decimals,
        row->cost[NEW] / unit.size, unit.name, listing->request->settings->fail_above);
    finding_add_evidence(finding, "old_cost", row->cost[OLD]);
    finding_add_evidence(finding, "new_cost", row->cost[NEW]);
}

static void add_tables(struct diff_listing listing, const struct diff *diff)
{
    const struct diff_table *tables = (const struct diff_table *)diff->tables->data;
    bool quiet = listing.request->settings->quiet;
    if (!quiet)
        add_preamble(&listing, diff);
    for (guint at = 0; at < diff->tables->len; at++) {
        if (listing.text && at)
            report_add_break(listing.report);
        if (!quiet)
            note_total(&listing, diff, &tables[at]);
        listing.tables = listing.text ? &tables[at] : tables;
        listing.table_count = listing.text ? 1 : diff->tables->len;
        if (listing.text && !quiet)
            report_add_line(listing.report, "#");
        if (listing.text)
            add_table(&listing);
    }
    if (!listing.text)
        add_table(&listing);
}

/*
 * --fail-above must not pass on no samples, as it would once the function that it filters by is
 * renamed.
 */
static bool check_gate(const struct diff *diff, const struct settings *settings, GError **error)
{
    for (int side = NEW; settings->fail_above >= 0 && side >= OLD; side--) {
        uint64_t samples = 0;
        for (guint at = 0; at < diff->tables->len; at++)
            samples += g_array_index(diff->tables, struct diff_table, at).total.samples[side];
        if (!samples)
            return set_error(
                error,
                "--fail-above has no %s samples to judge; check the filters, or record for longer",
                side == OLD ? "old" : "new");
    }
    return true;
}

static bool build(struct recording *recording G_GNUC_UNUSED, const struct request *request,
                  struct report *report, GError **error)
{
    GPtrArray *keys = report_own(report, g_ptr_array_new(), g_ptr_array_unref);
    for (guint at = 0; at < request->keys->len; at++) {
        const struct key *key = stable_key(request->keys->pdata[at]);
        /* The key `event` is dropped: each event already has a table or a column. */
        if (key != key_find("event", false) && !g_ptr_array_find(keys, key, NULL))
            g_ptr_array_add(keys, (void *)key);
    }
    for (guint at = 0; at < request->selection.filters->len; at++)
        stabilise_filter(request->selection.filters->pdata[at]);
    struct diff_settings settings = {{request->old_runs, request->new_runs},
                                     keys,
                                     &request->selection,
                                     g_ptr_array_find(request->measures, &measure_wait, NULL),
                                     request->settings->noise};
    const struct diff *diff = report_own(report, diff_create(&settings, error), diff_destroy);
    struct diff_listing listing = {report_copy(report, &settings), request, report,
                                   .text = report->shape != SHAPE_DATA};
    if (!diff || !check_gate(diff, request->settings, error))
        return false;
    add_tables(listing, diff);
    g_autoptr(GPtrArray) alerts = findings_new();

    for (guint at = 0; request->settings->fail_above >= 0 && at < diff->tables->len; at++) {
        const struct diff_table *table = &g_array_index(diff->tables, struct diff_table, at);
        const struct diff_row *row = diff_find_regression(table, request->settings->fail_above);
        if (row)
            note_regression(alerts, &listing, table, row);
        else if (diff_change(&table->total) >
                     request->settings->fail_above / 100 * table->total.cost[OLD] &&
                 !request->settings->quiet)
            finding_add(
                alerts, SEVERITY_IMPORTANT, "change within noise",
                "the total of event '%s' grew by more than %g%%, but within noise; to decide, "
                "give three runs of each side",
                table->event->name, request->settings->fail_above);
        report->regressed |= row != NULL;
    }
    report_add_findings(report, ITEM_ALERT, alerts);
    return true;
}

const struct view view_diff = {
    .selected_by = OPTION_DIFF,
    .takes = OPTION_SORT | OPTION_FIELDS | OPTION_TYPE_PROFILE | OPTION_PERCENT_LIMIT |
             OPTION_PAGE_COLUMNS | OPTIONS_FORMAT | OPTION_LIMIT | OPTION_FILTER,
    .build = build,
    .needs = needs_samples,
};
