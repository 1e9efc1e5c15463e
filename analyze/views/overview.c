/* One screen: what was recorded, the costliest code and data, memory levels and latencies. */
#include <inttypes.h>
#include <math.h>

#include "analyze/engine/units.h"
#include "analyze/findings/headline.h"
#include "analyze/model/summary.h"
#include "analyze/output/spell.h"
#include "analyze/views/views.h"
#include "util/text.h"

enum {
    BAR_WIDTH = 20,
    NARROWEST_SCREEN = 60,
    /* A lower terminal gets no blank lines, and fewer and shorter notes. */
    ROOMY_LINES = 40,
    LINES_FOR_NARROW_BUCKETS = 50,
    SPARE_LINES = 2, /* With fewer, less waits for a key. */
    MOST_ROWS = 10,
    MOST_FIELDS = 5,
    MOST_LEVELS = 6,
    FIRST_BUCKET_BITS = 3,
    BUCKETS = 9,
};

/* A ranking's line in the output. */
struct ranked_line {
    size_t start;
    size_t length;
    size_t rank; /* From 0. */
};

struct overview {
    struct summary summary;
    struct output *output;
    bool cramped;
    GArray *ranked_lines; /* In order. */
};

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
    if (overview->cramped && !g_str_has_prefix(note, "Warning") &&
        !g_str_has_prefix(note, "Latency")) {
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

static bool write_head(struct overview *overview, GError **error)
{
    struct recording *recording = overview->summary.recording;
    GString *out = overview->output->buffer;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

    g_autofree char *title =
        g_strjoin(": ", recording->reader->name, summary_subject(recording), NULL);
    text_append_printable(out, title);
    end_line(overview, 0);
    overview->summary.brief = overview->cramped && !overview->summary.request->settings->in_ns;
    if (!summary_notes(&overview->summary, ", not ranked here: --event chooses it", notes, error))
        return false;
    for (guint at = 0; at < notes->len; at++)
        write_wrapped(overview, notes->pdata[at]);
    g_autofree char *headline = NULL;
    if (overview->summary.first && !summary_headline(&overview->summary, &headline, error))
        return false;
    if (headline && !overview->cramped)
        output_line(overview->output, "%s", "");
    if (headline)
        write_wrapped(overview, headline);
    return true;
}

static bool is_in_ns(const struct overview *overview)
{
    return overview->summary.request->settings->in_ns;
}

static bool write_ranking(const struct overview *overview, const char *title,
                          const struct ranking *ranking, size_t rows, GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named(ranking->keys);
    g_autoptr(GPtrArray) measures = measures_named(summary_share(&overview->summary));
    if (overview->summary.weighted)
        g_ptr_array_add(measures, (void *)summary_mean(&overview->summary));
    g_autoptr(groups_t) groups = summary_rank(&overview->summary, keys, measures, error);
    if (!groups)
        return false;
    if (ranking_is_left_out(ranking, groups))
        return true;

    write_title(overview, title,
                !overview->summary.weighted ? ""
                : is_in_ns(overview)        ? "    Mean ns"
                                            : "Mean cycles");
    for (size_t at = 0; at < MIN(rows, groups->tables[0].count); at++) {
        const uint64_t *row = groups_row(groups, at);
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) detail = g_string_new(NULL);
        if (overview->summary.weighted) {
            struct cell mean = groups_cell(groups, row, (struct column_ref){false, 1}, NULL);
            if (mean.kind == CELL_NONE)
                g_string_printf(text, "%11s  ", "N/A");
            else
                g_string_printf(text, "%11.1f  ", mean.real);
        }
        ranking_name_row(ranking, groups, row, text, detail);
        if (detail->len)
            g_string_append_printf(text, "  (%s)", detail->str);
        struct ranked_line line = {.start = overview->output->buffer->len, .rank = at};
        write_bar(overview, groups_cell(groups, row, (struct column_ref){0}, NULL).real, text->str);
        line.length = overview->output->buffer->len - line.start;
        g_array_append_val(overview->ranked_lines, line);
    }
    return true;
}

/* Buckets grow by a power of two; the first and last are open. */
static bool write_histogram(const struct overview *overview, GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named("local_weight");
    g_autoptr(GPtrArray) measures = measures_named("accesses");
    g_autoptr(groups_t) groups = summary_rank(&overview->summary, keys, measures, error);
    if (!groups)
        return false;

    double accesses[BUCKETS] = {0}, costs[BUCKETS] = {0}, all_accesses = 0, all_costs = 0;
    size_t lowest = BUCKETS, highest = 0;
    bool wide = overview->output->lines < LINES_FOR_NARROW_BUCKETS;
    int step = wide ? 2 : 1, first_bits = FIRST_BUCKET_BITS + step - 1;
    size_t last = wide ? 3 : BUCKETS - 1;
    for (size_t at = 0; at < groups->tables[0].count; at++) {
        struct datum weight = groups_part(groups, groups_row(groups, at), 0, 0);
        struct sums sums = groups_sums(groups, groups_row(groups, at));
        if (!weight.known)
            continue;
        weight.number /= is_in_ns(overview) ? STEPS_IN_A_NS : 1;
        int excess_bits = MAX((int)bits_to_hold(weight.number) - first_bits, 0);
        size_t bucket = MIN((size_t)(excess_bits + step - 1) / step, last);
        double count = overview->summary.estimated ? sums.accesses : (double)sums.samples;
        double cost = overview->summary.estimated ? sums.est_cost : (double)sums.cost;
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

/* Takes out the rankings' lowest rows until the rest fits the screen. */
static void fit_screen(const struct overview *overview)
{
    GString *out = overview->output->buffer;
    size_t lines = 0;
    for (const char *at = out->str; (at = strchr(at, '\n')); at++)
        lines++;
    const struct ranked_line *first = (const void *)overview->ranked_lines->data;
    g_autofree bool *dropped = g_new0(bool, overview->ranked_lines->len + 1UL);
    for (size_t rank = MOST_ROWS - 1; rank > 0; rank--) {
        for (guint at = overview->ranked_lines->len;
             at-- && lines + SPARE_LINES > overview->output->lines;) {
            dropped[at] |= first[at].rank == rank;
            lines -= first[at].rank == rank;
        }
    }
    for (guint at = overview->ranked_lines->len; at--;)
        if (dropped[at])
            g_string_erase(out, (gssize)first[at].start, (gssize)first[at].length);
}

static bool write_body(struct overview *overview, GError **error)
{
    static const struct ranking fields = {"typeoff", "type unknown", true};
    size_t limit = overview->summary.request->settings->limit, rows = limit ?: MOST_ROWS;
    if (!write_ranking(overview, "Code, by share of cost", &ranking_code, rows, error) ||
        !write_ranking(overview, "Data", &ranking_data, rows, error) ||
        (!overview->cramped && !write_ranking(overview, "Fields (see --layout TYPE)", &fields,
                                              limit ?: MOST_FIELDS, error)) ||
        !write_ranking(overview, "Regions (--regions gives their times)", &ranking_regions,
                       MOST_LEVELS, error) ||
        !write_ranking(overview, "Memory level", &ranking_levels, MOST_LEVELS, error) ||
        (overview->summary.weighted && !write_histogram(overview, error)))
        return false;

    if (!overview->cramped)
        output_line(overview->output, "%s", "");
    if (!overview->summary.weighted) {
        g_autofree char *note = summary_explain_no_latency(&overview->summary);
        write_wrapped(overview, note);
    }
    output_line(overview->output,
                "More: memrep --sort=sym,srcline, --sort=data_sym,mem, --stdio or --help");
    if (!limit)
        fit_screen(overview);
    return true;
}

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    g_autoptr(GArray) ranked_lines = g_array_new(false, false, sizeof(struct ranked_line));
    struct overview overview = {
        .output = output, .cramped = output->lines < ROOMY_LINES, .ranked_lines = ranked_lines};
    bool shown = summary_init(&overview.summary, recording, request, error) &&
                 write_head(&overview, error) &&
                 (!overview.summary.first || write_body(&overview, error));
    summary_deinit(&overview.summary);
    return shown;
}

const struct view view_overview = {show, needs_types};
