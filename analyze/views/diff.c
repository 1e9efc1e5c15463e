/* --diff: a table for each event as text, one in all as CSV or JSON; and --fail-above's verdict. */
#include "analyze/model/compare/diff.h"

#include <math.h>

#include "analyze/findings/notes.h"
#include "analyze/model/compare/stable_keys.h"
#include "analyze/output/sheet.h"
#include "analyze/output/spell.h"
#include "analyze/views/views.h"
#include "util/error.h"
#include "util/text.h"

enum column {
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

static const struct sheet_column fixed_columns[FIRST_KEY] = {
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

struct listing {
    const struct diff_settings *settings;
    const struct request *request;
    struct output *output;
    bool text;
    const struct diff_table *tables;
    size_t table_count;
};

struct unit {
    const char *name;
    double size;
    int decimals;
};

static struct unit choose_unit(const struct event *event, bool text)
{
    if (event->source == SOURCE_TIMER)
        return text ? (struct unit){"ms", 1e6, 1} : (struct unit){"ns", 1, 0};
    return (struct unit){event->weighted_samples ? "cycles" : "events", 1, 0};
}

static const char *judge(const struct diff_row *row)
{
    return diff_is_noise(row) ? "noise" : diff_change(row) > 0 ? "worse" : "better";
}

static double share(const struct diff_table *table, const struct diff_row *row, enum side side)
{
    return 100 * row->cost[side] / table->whole[side];
}

static bool is_shown(const struct listing *listing, enum column column)
{
    return listing->text ? column != EVENT && column < NOISE
                         : column != EVENT || listing->table_count > 1;
}

static void put_row(struct sheet *sheet, const struct listing *listing,
                    const struct diff_table *table, const struct diff_row *row)
{
    struct unit unit = choose_unit(table->event, listing->text);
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
    for (enum column column = 0; column < FIRST_KEY; column++)
        if (is_shown(listing, column))
            sheet_put(sheet, cells[column]);
    for (guint at = 0; at < listing->settings->keys->len; at++)
        sheet_put(sheet, row->cells[at]);
}

static bool fill(struct sheet *sheet, void *data, GError **error G_GNUC_UNUSED)
{
    const struct listing *listing = data;
    const struct settings *settings = listing->request->settings;
    for (const struct diff_table *table = listing->tables;
         table < listing->tables + listing->table_count; table++) {
        uint64_t left = settings->limit ?: UINT64_MAX;
        for (guint at = 0; at < table->rows->len && left && !sheet_has_failed(sheet); at++) {
            const struct diff_row *row = &g_array_index(table->rows, struct diff_row, at);
            if (fmax(share(table, row, OLD), share(table, row, NEW)) < settings->percent_limit)
                continue;
            put_row(sheet, listing, table, row);
            left--;
        }
    }
    return true;
}

static bool write_rows(struct listing *listing, GError **error)
{
    const GPtrArray *keys = listing->settings->keys;
    const struct recording *recording = listing->settings->runs[NEW]->pdata[0];
    g_autofree struct sheet_column *columns = g_new(struct sheet_column, FIRST_KEY + keys->len);
    size_t count = 0;
    for (enum column column = 0; column < FIRST_KEY; column++)
        if (is_shown(listing, column))
            columns[count++] = fixed_columns[column];
    for (guint at = 0; at < keys->len; at++) {
        const struct key *key = keys->pdata[at];
        columns[count++] =
            (struct sheet_column){key->name, .header = key_header(key, recording->arch)};
    }
    return sheet_write(listing->output, SHEET_AS_PERF, columns, count, fill, listing, error);
}

static void note_runs(const struct listing *listing, enum side side)
{
    const GPtrArray *runs = listing->settings->runs[side];
    g_autoptr(GString) names = g_string_new(NULL);
    uint64_t lost = 0;
    for (guint at = 0; at < runs->len; at++) {
        const struct recording *run = runs->pdata[at];
        g_string_append_printf(names, "%s%s", at ? ", " : "", run->reader->name);
        lost += count_lost_samples(run);
    }
    output_note(listing->output, "%s: %s%s", side == OLD ? "Old" : "New",
                runs->len > 1 ? "the mean of " : "", names->str);
    if (lost)
        output_note(listing->output,
                    "Warning: that side lost %" G_GUINT64_FORMAT " samples, so its "
                    "costs are too low",
                    lost);
}

static void write_preamble(const struct listing *listing, const struct diff *diff)
{
    static const char *const conditions[][2] = {{"cpu_model", "on different processors"},
                                                {"types", "with different -t"}};
    note_runs(listing, OLD);
    note_runs(listing, NEW);
    for (size_t at = 0; at < G_N_ELEMENTS(conditions); at++) {
        const char *old = recording_meta(listing->settings->runs[OLD]->pdata[0], conditions[at][0]);
        const char *new = recording_meta(listing->settings->runs[NEW]->pdata[0], conditions[at][0]);
        if (old && new &&strcmp(old, new) != 0)
            output_note(listing->output, "Warning: they were recorded %s (%s against %s)",
                        conditions[at][1], old, new);
    }
    for (guint at = 0; at < diff->unmatched->len; at++)
        output_note(listing->output, "Left out, since some run lacks it: event '%s'",
                    ((const struct event *)diff->unmatched->pdata[at])->name);
    write_selection(listing->settings->runs[NEW]->pdata[0], listing->settings->selection,
                    listing->output);
}

static void note_total(const struct listing *listing, const struct diff *diff,
                       const struct diff_table *table)
{
    const struct diff_row *total = &table->total;
    struct unit unit = choose_unit(table->event, true);
    g_autofree char *change =
        total->cost[OLD] > 0
            ? g_strdup_printf("%+.1f%%, ", 100 * diff_change(total) / total->cost[OLD])
            : g_strdup("");
    output_note(listing->output, "Total cost of event '%s': %.*f -> %.*f %s (%s%s)",
                table->event->name, unit.decimals, total->cost[OLD] / unit.size, unit.decimals,
                total->cost[NEW] / unit.size, unit.name, change, judge(total));
    g_autofree char *assumed =
        g_strdup_printf("%g%% between runs (--noise)", table->allowed_percent);
    output_note(listing->output, "Noise is up to %.*f %s of that: sampling error, and %s",
                unit.decimals, total->noise / unit.size, unit.name,
                diff->spread_measured ? "the spread of the runs" : assumed);
}

static void say_regression(const struct listing *listing, const struct diff_table *table,
                           const struct diff_row *row)
{
    g_autoptr(GString) what = g_string_new(row == &table->total ? "the total" : NULL);
    for (guint at = 0; row->cells && at < listing->settings->keys->len; at++)
        spell_cell(g_string_append(what, at ? ", " : ""), row->cells[at],
                   &(struct output_settings){0});
    struct unit unit = choose_unit(table->event, true);
    text_say("regression in event '%s': %s grew from %.*f to %.*f %s, by more than %g%% of the old "
             "total",
             table->event->name, what->str, unit.decimals, row->cost[OLD] / unit.size,
             unit.decimals, row->cost[NEW] / unit.size, unit.name,
             listing->request->settings->fail_above);
}

static bool write_tables(struct listing listing, const struct diff *diff, GError **error)
{
    const struct diff_table *tables = (const struct diff_table *)diff->tables->data;
    bool quiet = listing.output->settings.quiet;
    if (!quiet)
        write_preamble(&listing, diff);
    for (guint at = 0; at < diff->tables->len; at++) {
        if (listing.text && at)
            output_line(listing.output, "%s", "");
        if (!quiet)
            note_total(&listing, diff, &tables[at]);
        listing.tables = listing.text ? &tables[at] : tables;
        listing.table_count = listing.text ? 1 : diff->tables->len;
        if (listing.text && !quiet)
            output_line(listing.output, "#");
        if (listing.text && !write_rows(&listing, error))
            return false;
    }
    return listing.text || write_rows(&listing, error);
}

/* A test of nothing must not pass, as it would once the function that it filters by is renamed. */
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

bool show_diff(const GPtrArray *old_runs, const GPtrArray *new_runs, const struct request *request,
               struct output *output, bool *regressed, GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (guint at = 0; at < request->keys->len; at++) {
        const struct key *key = stable_key(request->keys->pdata[at]);
        /* Each event has a table, or a column, as it is. */
        if (key != key_find("event", false) && !g_ptr_array_find(keys, key, NULL))
            g_ptr_array_add(keys, (void *)key);
    }
    for (guint at = 0; at < request->selection.filters->len; at++)
        stabilise_filter(request->selection.filters->pdata[at]);
    struct diff_settings settings = {
        {old_runs, new_runs}, keys, &request->selection, request->settings->noise};
    g_autoptr(diff_t) diff = diff_create(&settings, error);
    struct listing listing = {&settings, request, output,
                              .text = output->settings.format == FORMAT_TABLE};
    if (!diff || !check_gate(diff, request->settings, error) || !write_tables(listing, diff, error))
        return false;

    for (guint at = 0; request->settings->fail_above >= 0 && at < diff->tables->len; at++) {
        const struct diff_table *table = &g_array_index(diff->tables, struct diff_table, at);
        const struct diff_row *row = diff_find_regression(table, request->settings->fail_above);
        if (row)
            say_regression(&listing, table, row);
        else if (diff_change(&table->total) >
                     request->settings->fail_above / 100 * table->total.cost[OLD] &&
                 !output->settings.quiet)
            text_say("the total of event '%s' grew by more than %g%%, but within noise; to decide, "
                     "give three runs of each side",
                     table->event->name, request->settings->fail_above);
        *regressed |= row != NULL;
    }
    return true;
}

const struct view view_diff = {.needs = needs_samples};
