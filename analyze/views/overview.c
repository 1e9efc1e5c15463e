/* One screen: what was recorded, the costliest code and data, memory levels and latencies. */
#include <inttypes.h>
#include <math.h>

#include "analyze/context_notes.h"
#include "analyze/notes.h"
#include "analyze/output/spell.h"
#include "analyze/units.h"
#include "analyze/views/views.h"
#include "util/text.h"

enum {
    BAR_WIDTH = 20,
    NARROWEST_SCREEN = 60,
    /* A lower terminal gets no blank lines, one line a note, and wider buckets. */
    ROOMY_LINES = 40,
    FEWEST_ROWS = 2,
    MOST_ROWS = 10,
    MOST_LEVELS = 6,
    MOST_LEVELS_IF_CRAMPED = 3,
    MOST_EVENTS_LISTED = 6,
    /* The lines that are no rows of code or data: titles, levels, the histogram and the last hint.
     */
    LINES_WITHOUT_WEIGHTS = 9,
    LINES_FOR_WEIGHTS = 17,
    LINES_SAVED_IF_CRAMPED = 3,
    FIRST_BUCKET_BITS = 3,
    BUCKETS = 9,
};

struct overview {
    struct recording *recording;
    const struct request *request;
    struct output *output;
    bool *ranked;              /* By event. */
    const struct event *first; /* Of those. */
    bool weighted;
    bool estimated; /* Whether the samples have periods, so that est_cost can rank them. */
    bool cramped;
    size_t rows;
};

/* Costs compare only between events of one kind, such as the loads of both kinds of core. */
static int kind_of(const struct event *event)
{
    if (!event->sums.samples)
        return 0;
    return event->source == SOURCE_OTHER ? 1 : event->weighted_samples ? 3 : 2;
}

/* A hybrid processor has the same event on each kind of core: cpu_core/cycles/, cpu_atom/cycles/.
 */
static bool is_twin(const struct event *left, const struct event *right)
{
    const char *term = strchr(left->name, '/');
    return term && !g_strcmp0(term, strchr(right->name, '/'));
}

static void choose_events(struct overview *overview, const struct groups *by_event)
{
    const struct recording *recording = overview->recording;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at], *first = overview->first;
        if (by_event->tables[at].count && (!first || kind_of(event) > kind_of(first)))
            overview->first = event;
    }
    overview->estimated = true;
    for (uint32_t at = 0; overview->first && at < recording->event_count; at++) {
        const struct event *event = &recording->events[at], *first = overview->first;
        overview->ranked[at] =
            event->source == first->source && kind_of(event) == kind_of(first) &&
            (event == first || event->source != SOURCE_OTHER || is_twin(event, first));
        overview->weighted |= overview->ranked[at] && event->weighted_samples;
        overview->estimated &= !overview->ranked[at] || event->sums.est_cost > 0;
    }
}

/* Cuts the line that starts at `start` to the terminal's width, and ends it. */
static void end_line(const struct overview *overview, size_t start)
{
    GString *out = overview->output->buffer;
    size_t width = 0, room = MAX(overview->output->columns, NARROWEST_SCREEN);
    if (spelled_width(out->str + start, out->len - start) > room) {
        const char *at = out->str + start;
        while ((width += spelled_width(at, 1)) <= room - strlen("..."))
            at = g_utf8_next_char(at);
        g_string_append(g_string_truncate(out, (size_t)(at - out->str)), "...");
    }
    g_string_append_c(out, '\n');
}

/* Breaks a long note at spaces, so that its remedy is not cut off. */
static void write_wrapped(const struct overview *overview, const char *note)
{
    GString *out = overview->output->buffer;
    size_t start = out->len, room = MAX(overview->output->columns, NARROWEST_SCREEN) - 2;
    if (overview->cramped && overview->weighted) {
        text_append_printable(out, note);
        end_line(overview, start);
        return;
    }
    for (const char *indent = ""; *note; indent = "  ") {
        size_t length = strlen(note);
        const char *space = length > room ? memrchr(note + 1, ' ', room) : NULL;
        length = space ? (size_t)(space - note) : length;
        output_line(overview->output, "%s%.*s", indent, (int)length, note);
        note += length + (space != NULL);
    }
}

static void write_title(const struct overview *overview, const char *title, const char *columns)
{
    bool colour = overview->output->colour;
    g_string_append_printf(overview->output->buffer, "%s%s%-*s%s%s\n",
                           overview->cramped ? "" : "\n", colour ? COLOUR_BOLD : "",
                           *columns ? BAR_WIDTH + 10 : 0, title, colour ? COLOUR_OFF : "", columns);
}

static void write_bar(const struct overview *overview, double percent, const char *text)
{
    GString *out = overview->output->buffer;
    size_t start = out->len;
    percent = percent > 0 ? fmin(percent, 100) : 0;
    g_autofree char *bar = g_strnfill((gsize)lround(percent * BAR_WIDTH / 100), '#');
    g_string_append_printf(out, "%7.1f%% %-*s ", percent, BAR_WIDTH, bar);
    text_append_printable(out, text);
    end_line(overview, start);
}

static const char *describe_source(enum sample_source source)
{
    static const char *const words[] = {
        [SOURCE_OTHER] = "not a memory event",
        [SOURCE_TIMER] = "timer",
        [SOURCE_PEBS] = "Intel PEBS",
        [SOURCE_IBS] = "AMD IBS",
        [SOURCE_SPE] = "Arm SPE",
        [SOURCE_POWER] = "POWER marked event",
    };
    return words[source];
}

static void describe_recording(const struct recording *recording, GPtrArray *notes)
{
    static const char *const facts[] = {"hostname", "arch", "cpu_model", "kernel"};
    GString *machine = g_string_new("Recorded");
    double seconds = recording_meta_number(recording, "duration_ns") / 1e9;
    if (seconds > 0)
        g_string_append_printf(machine, " for %.*f s", seconds < 0.1 ? 4 : 2, seconds);
    for (size_t at = 0, count = 0; at < G_N_ELEMENTS(facts); at++)
        if (recording_meta(recording, facts[at]))
            g_string_append_printf(machine, "%s%s", count++ ? ", " : " on ",
                                   recording_meta(recording, facts[at]));
    g_ptr_array_add(notes, g_string_free(machine, false));
}

static void describe_events(const struct overview *overview, GPtrArray *notes)
{
    const struct recording *recording = overview->recording;
    uint32_t listed = 0;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        bool of_interest = event->sums.samples || event->source != SOURCE_OTHER || !overview->first;
        if (!overview->ranked[at] && (!of_interest || listed++ >= MOST_EVENTS_LISTED))
            continue;
        g_ptr_array_add(notes,
                        g_strdup_printf("%" PRIu64 " sample%s of %s (%s)%s", event->sums.samples,
                                        event->sums.samples == 1 ? "" : "s", event->name,
                                        describe_source(event->source),
                                        overview->ranked[at] || !event->sums.samples
                                            ? ""
                                            : ", not ranked here: --event chooses it"));
        if (overview->ranked[at] || !overview->first)
            note_event(event, notes);
    }
    if (listed > MOST_EVENTS_LISTED)
        g_ptr_array_add(notes, g_strdup_printf("%u more events: --sort=event lists them",
                                               listed - MOST_EVENTS_LISTED));
    if (count_lost_samples(recording))
        g_ptr_array_add(notes,
                        g_strdup_printf("%" PRIu64 " samples lost", count_lost_samples(recording)));
}

static bool write_head(struct overview *overview, const struct groups *by_event, GError **error)
{
    struct recording *recording = overview->recording;
    GString *out = overview->output->buffer;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *filters = describe_selection(&overview->request->selection);
    g_autofree char *miss = matcher_explain_miss(&by_event->matcher);

    const char *subject =
        recording_meta(recording, "command") ?: recording_meta(recording, "target");
    g_autofree char *title = g_strjoin(": ", recording->reader->name, subject, NULL);
    text_append_printable(out, title);
    end_line(overview, 0);
    describe_recording(recording, notes);
    describe_events(overview, notes);
    if (*filters)
        g_ptr_array_add(
            notes, g_strdup_printf("%s %s", overview->first ? "Only" : "No sample has", filters));
    if (miss)
        g_ptr_array_add(notes, g_steal_pointer(&miss));
    if (!note_context(recording, notes, error) || !note_missing_names(recording, notes, error))
        return false;
    for (guint at = 0; at < notes->len; at++)
        write_wrapped(overview, notes->pdata[at]);

    int lines = (int)overview->output->lines - LINES_WITHOUT_WEIGHTS -
                (overview->weighted ? LINES_FOR_WEIGHTS : 0);
    if (overview->cramped)
        lines += (overview->weighted ? 4 : 1) * LINES_SAVED_IF_CRAMPED;
    for (const char *at = out->str; (at = strchr(at, '\n')); at++)
        lines--;
    overview->rows =
        overview->request->settings->limit ?: (size_t)CLAMP(lines / 2, FEWEST_ROWS, MOST_ROWS);
    return true;
}

static bool is_in_ns(const struct overview *overview)
{
    return overview->request->settings->in_ns;
}

static struct groups *rank(const struct overview *overview, GPtrArray *keys, GPtrArray *measures,
                           GError **error)
{
    static const struct order_term by_first_measure = {.ascending = false};
    if (is_in_ns(overview))
        columns_in_ns(keys, measures, overview->request->copies);
    struct query query = {
        keys, measures, &by_first_measure, 1, &overview->request->selection, overview->ranked};
    return groups_create(overview->recording, &query, error);
}

/* Writes a row's keys: the first that has a value, and the next in brackets. */
static void append_names(GString *text, const struct groups *groups, const uint64_t *row,
                         const char *nameless)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    unsigned count = 0;
    for (uint32_t key = 0; key < groups->query.keys->len && count < 2; key++) {
        struct cell cell = groups_cell(groups, row, (struct column_ref){true, key},
                                       &(struct label){scratch, false});
        if (cell.kind != CELL_TEXT && cell.kind != CELL_WORD)
            continue;
        if (!count++)
            g_string_append(text, cell.text);
        else if (!strstr(text->str, cell.text))
            g_string_append_printf(text, "  (%s)", cell.text);
    }
    if (!count)
        g_string_append(text, nameless);
}

struct ranking {
    const char *title;
    const char *keys;
    const char *nameless;
    bool needs_name; /* If no row has one, the ranking is left out. */
};

static bool write_ranking(const struct overview *overview, const struct ranking *ranking,
                          size_t rows, GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named(ranking->keys);
    g_autoptr(GPtrArray) measures =
        measures_named(overview->estimated ? "est_overhead" : "overhead");
    if (overview->weighted)
        g_ptr_array_add(measures,
                        (void *)measure_find(overview->estimated ? "mean" : "weight1", false));
    g_autoptr(groups_t) groups = rank(overview, keys, measures, error);
    if (!groups)
        return false;
    const struct key *first = keys->pdata[0];
    if (ranking->needs_name && groups->tables[0].count == 1 &&
        !groups_part(groups, groups_row(groups, 0), 0, first->main_part).known)
        return true;

    write_title(overview, ranking->title,
                !overview->weighted  ? ""
                : is_in_ns(overview) ? "    Mean ns"
                                     : "Mean cycles");
    for (size_t at = 0; at < MIN(rows, groups->tables[0].count); at++) {
        const uint64_t *row = groups_row(groups, at);
        g_autoptr(GString) text = g_string_new(NULL);
        if (overview->weighted) {
            struct cell mean = groups_cell(groups, row, (struct column_ref){false, 1}, NULL);
            if (mean.kind == CELL_NONE)
                g_string_printf(text, "%11s  ", "N/A");
            else
                g_string_printf(text, "%11.1f  ", mean.real);
        }
        append_names(text, groups, row, ranking->nameless);
        write_bar(overview, groups_cell(groups, row, (struct column_ref){0}, NULL).real, text->str);
    }
    return true;
}

/* Buckets grow by a power of two; the first and last are open. */
static bool write_histogram(const struct overview *overview, GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named("local_weight");
    g_autoptr(GPtrArray) measures = measures_named("accesses");
    g_autoptr(groups_t) groups = rank(overview, keys, measures, error);
    if (!groups)
        return false;

    double accesses[BUCKETS] = {0}, costs[BUCKETS] = {0}, all_accesses = 0, all_costs = 0;
    size_t lowest = BUCKETS, highest = 0;
    int step = overview->cramped ? 2 : 1, first_bits = FIRST_BUCKET_BITS + step - 1;
    size_t last = overview->cramped ? 3 : BUCKETS - 1;
    for (size_t at = 0; at < groups->tables[0].count; at++) {
        struct datum weight = groups_part(groups, groups_row(groups, at), 0, 0);
        struct sums sums = groups_sums(groups, groups_row(groups, at));
        if (!weight.known)
            continue;
        weight.number /= is_in_ns(overview) ? STEPS_IN_A_NS : 1;
        int excess_bits = MAX((int)bits_to_hold(weight.number) - first_bits, 0);
        size_t bucket = MIN((size_t)(excess_bits + step - 1) / step, last);
        double count = overview->estimated ? sums.accesses : (double)sums.samples;
        double cost = overview->estimated ? sums.est_cost : (double)sums.cost;
        accesses[bucket] += count;
        costs[bucket] += cost;
        all_accesses += count;
        all_costs += cost;
        lowest = MIN(lowest, bucket);
        highest = MAX(highest, bucket);
    }
    if (lowest <= highest)
        write_title(overview, "Latency, by share of accesses",
                    is_in_ns(overview) ? "         ns  Share of cost"
                                       : "     Cycles  Share of cost");
    for (size_t bucket = lowest; bucket <= highest; bucket++) {
        unsigned end = 1u << (first_bits + bucket * step);
        g_autofree char *range =
            bucket == last
                ? g_strdup_printf("%u+", end >> step)
                : g_strdup_printf("%u-%u", bucket ? end >> step : !is_in_ns(overview), end - 1);
        g_autofree char *text =
            g_strdup_printf("%11s  %5.1f%%", range, 100 * costs[bucket] / all_costs);
        write_bar(overview, 100 * accesses[bucket] / all_accesses, text);
    }
    return true;
}

static bool write_body(const struct overview *overview, GError **error)
{
    static const struct ranking code = {"Code, by share of cost", "sym,dso", "unknown code", false};
    static const struct ranking data = {"Data",
                                        "data_range,data_sym,alloc_site,data_map,data_region",
                                        "address or mapping unknown", false};
    static const struct ranking levels = {"Memory level", "mem", "not measured", true};
    static const struct ranking regions = {"Regions (--regions gives their times)", "region_path",
                                           "in no region", true};
    if (!write_ranking(overview, &code, overview->rows, error) ||
        !write_ranking(overview, &data, overview->rows, error) ||
        !write_ranking(overview, &regions, MOST_LEVELS, error) ||
        !write_ranking(overview, &levels, overview->cramped ? MOST_LEVELS_IF_CRAMPED : MOST_LEVELS,
                       error) ||
        (overview->weighted && !write_histogram(overview, error)))
        return false;

    if (!overview->cramped)
        output_line(overview->output, "%s", "");
    if (!overview->weighted) {
        g_autofree char *note =
            g_strconcat("Latency is N/A: ",
                        explain_absence(overview->recording, overview->first, ABSENT_WEIGHT), NULL);
        write_wrapped(overview, note);
    }
    output_line(overview->output,
                "More: memrep --sort=sym,srcline, --sort=data_sym,mem, --stdio or --help");
    return true;
}

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    g_autofree bool *ranked = g_new0(bool, recording->event_count + 1UL);
    struct overview overview = {recording, request, output, .ranked = ranked,
                                .cramped = output->lines < ROOMY_LINES};
    g_autoptr(GPtrArray) nothing = g_ptr_array_new();
    g_autoptr(groups_t) by_event = groups_create(
        recording, &(struct query){nothing, nothing, .selection = &request->selection}, error);
    if (!by_event)
        return false;
    choose_events(&overview, by_event);
    return write_head(&overview, by_event, error) &&
           (!overview.first || write_body(&overview, error));
}

const struct view view_overview = {"--overview", show, needs_samples, .takes_units = true};
