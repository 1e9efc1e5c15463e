/* Fits the overview to a screen. */
#include "analyze/views/overview.h"

#include <math.h>

#include "analyze/output/escape.h"
#include "analyze/output/text.h"
#include "util/short_names.h"
#include "util/text.h"

enum {
    BAR_WIDTH = 20,
    NARROWEST_SCREEN = 60,
    NARROWEST_NAME = 16,

    LINES_FOR_NARROW_BUCKETS = 50,
    SPARE_LINES = 2, /* With fewer, the pager `less` would wait for a key. */

    FIRST_BUCKET_BITS = 3,
    BUCKETS = 9,
};

/* A ranking's line in the output. */
struct ranked_line {
    size_t start;
    size_t length;
    size_t rank; /* From 0. */
};

struct screen {
    const struct overview *overview;
    struct report_output *output;
    bool cramped;         /* No blank lines, and fewer and shorter notes. */
    GArray *ranked_lines; /* In order. */
};

/* Cuts the line that starts at `start` to the terminal's width, and ends it. */
static void end_line(const struct screen *screen, size_t start)
{
    GString *out = screen->output->buffer;
    size_t width = 0, room = MAX(screen->output->columns, NARROWEST_SCREEN);
    if (display_width(out->str + start, out->len - start) > room) {
        const char *at = out->str + start;
        while ((width += display_width(at, 1)) <= room - strlen("..."))
            at = g_utf8_next_char(at);
        g_string_append(g_string_truncate(out, (size_t)(at - out->str)), "...");
    }
    g_string_append_c(out, '\n');
}

/* Breaks a long note at spaces, so that its remedy is not cut off. */
static void write_note(const struct screen *screen, const char *note, enum severity severity)
{
    GString *out = screen->output->buffer;
    size_t start = out->len, room = MAX(screen->output->columns, NARROWEST_SCREEN) - 2;
    if (screen->cramped && severity < SEVERITY_IMPORTANT) {
        text_append_printable(out, note);
        end_line(screen, start);
        return;
    }
    for (const char *indent = ""; *note; indent = "  ") {
        size_t length = strlen(note);
        const char *space = length > room ? memrchr(note + 1, ' ', room) : NULL;
        length = space ? (size_t)(space - note) : length;
        output_line(screen->output, "%s%.*s", indent, (int)length, note);
        note += length + (space != NULL);
    }
}

static void write_title(const struct screen *screen, const char *title, const char *columns)
{
    bool colour = screen->output->colour;
    g_string_append_printf(screen->output->buffer, "%s%s%-*s%s%s\n", screen->cramped ? "" : "\n",
                           colour ? COLOUR_BOLD : "", *columns ? BAR_WIDTH + 10 : 0, title,
                           colour ? COLOUR_OFF : "", columns);
}

static void write_bar(const struct screen *screen, double percent, const char *text)
{
    GString *out = screen->output->buffer;
    size_t start = out->len;
    percent = percent > 0 ? fmin(percent, 100) : 0;
    g_autofree char *bar = g_strnfill((gsize)lround(percent * BAR_WIDTH / 100), '#');
    g_string_append_printf(out, "%7.1f%% %-*s ", percent, BAR_WIDTH, bar);
    text_append_printable(out, text);
    end_line(screen, start);
}

static void write_findings(const struct screen *screen, const GPtrArray *findings)
{
    for (guint at = 0; at < findings->len; at++) {
        const struct finding *finding = findings->pdata[at];
        /* With --units ns, the clock rate is part of every figure. */
        if (screen->cramped && finding->severity == SEVERITY_DETAIL &&
            !screen->overview->summary->in_ns)
            continue;
        g_autofree char *sentence = finding_sentence(finding);
        write_note(screen, sentence, finding->severity);
        for (guint line = 0; line < finding->details->len; line++) {
            g_autofree char *detail = g_strconcat("  ", finding->details->pdata[line], NULL);
            write_note(screen, detail, SEVERITY_INFO);
        }
    }
}

/* Each row's name and detail, in the room that its figures leave. */
static GPtrArray *label_rows(const struct screen *screen, const struct overview_ranking *ranking)
{
    size_t figures = strlen("  100.0% ") + BAR_WIDTH + 1 +
                     ranking->has_cpu_time * strlen("CPU time  ") +
                     ranking->has_mean * strlen("Mean cycles  ");
    size_t columns = MAX(screen->output->columns, NARROWEST_SCREEN);
    size_t room = MAX(columns - figures, NARROWEST_NAME);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    for (guint at = 0; at < ranking->rows->len; at++) {
        const struct ranked_row *row = &g_array_index(ranking->rows, struct ranked_row, at);
        /* A detail gives way to a long name, unless another row has that name too. */
        bool has_detail = *row->detail && strlen(row->name) + strlen(row->detail) + 4 <= room;
        for (guint other = 0; *row->detail && other < ranking->rows->len; other++)
            has_detail |=
                other != at &&
                g_str_equal(row->name, g_array_index(ranking->rows, struct ranked_row, other).name);
        g_ptr_array_add(labels, has_detail ? g_strdup_printf("%s  (%s)", row->name, row->detail)
                                           : g_strdup(row->name));
    }
    return names_shorten(labels, room, "...");
}

static void write_ranking(const struct screen *screen, const struct overview_ranking *ranking)
{
    const struct summary *summary = screen->overview->summary;
    const char *mean = summary->in_ns ? "    Mean ns" : "Mean cycles";
    g_autofree char *columns =
        g_strconcat(ranking->has_cpu_time ? "CPU time  " : "", ranking->has_mean ? mean : "", NULL);
    write_title(screen, ranking->title, g_strchomp(columns));
    g_autoptr(GPtrArray) labels = label_rows(screen, ranking);
    for (guint at = 0; at < ranking->rows->len; at++) {
        const struct ranked_row *row = &g_array_index(ranking->rows, struct ranked_row, at);
        g_autoptr(GString) text = g_string_new(NULL);
        if (ranking->has_cpu_time)
            g_string_printf(text, "%7.1f%%  ", row->cpu_time);
        if (ranking->has_mean && row->mean.kind != CELL_NONE)
            g_string_append_printf(text, "%11.1f  ", row->mean.real);
        else if (ranking->has_mean)
            g_string_append_printf(text, "%11s  ", "N/A");
        g_string_append(text, labels->pdata[at]);
        struct ranked_line line = {.start = screen->output->buffer->len, .rank = at};
        write_bar(screen, row->percent, text->str);
        line.length = screen->output->buffer->len - line.start;
        g_array_append_val(screen->ranked_lines, line);
    }
}

/* Buckets grow by a power of two; the first and last are open. */
static void write_histogram(const struct screen *screen)
{
    double accesses[BUCKETS] = {0}, costs[BUCKETS] = {0}, all_accesses = 0, all_costs = 0;
    size_t lowest = BUCKETS, highest = 0;
    bool wide = screen->output->lines < LINES_FOR_NARROW_BUCKETS,
         in_ns = screen->overview->summary->in_ns;
    int step = wide ? 2 : 1, first_bits = FIRST_BUCKET_BITS + step - 1;
    size_t last = wide ? 3 : BUCKETS - 1;
    for (int bits = 0; bits < LATENCY_WIDTHS; bits++) {
        struct latency_share share = screen->overview->latencies[bits];
        if (!share.sampled)
            continue;
        size_t bucket = MIN((size_t)(MAX(bits - first_bits, 0) + step - 1) / step, last);
        accesses[bucket] += share.accesses;
        costs[bucket] += share.cost;
        all_accesses += share.accesses;
        all_costs += share.cost;
        lowest = MIN(lowest, bucket);
        highest = MAX(highest, bucket);
    }
    if (lowest <= highest)
        write_title(screen, "Latency, by share of accesses",
                    in_ns ? "         ns  Share of cost" : "     Cycles  Share of cost");
    for (size_t bucket = lowest; bucket <= highest; bucket++) {
        if (100 * fmax(accesses[bucket] / all_accesses, costs[bucket] / all_costs) <
            OVERVIEW_LEAST_PERCENT)
            continue;
        unsigned end = 1u << (first_bits + bucket * step);
        g_autofree char *range =
            bucket == last ? g_strdup_printf("%u+", end >> step)
                           : g_strdup_printf("%u-%u", bucket ? end >> step : !in_ns, end - 1);
        g_autofree char *text =
            g_strdup_printf("%11s  %5.1f%%", range, 100 * costs[bucket] / all_costs);
        write_bar(screen, 100 * accesses[bucket] / all_accesses, text);
    }
}

/* Takes out the rankings' lowest rows until the rest fits the screen, and then the histogram. */
static void fit_screen(const struct screen *screen, size_t histogram_start, size_t histogram_end)
{
    GString *out = screen->output->buffer;
    size_t lines = 0;
    for (const char *at = out->str; (at = strchr(at, '\n')); at++)
        lines++;
    const struct ranked_line *first = (const void *)screen->ranked_lines->data;
    g_autofree bool *dropped = g_new0(bool, screen->ranked_lines->len + 1UL);
    for (size_t rank = OVERVIEW_MOST_ROWS - 1; rank > 0; rank--) {
        for (guint at = screen->ranked_lines->len;
             at-- && lines + SPARE_LINES > screen->output->lines;) {
            dropped[at] |= first[at].rank == rank;
            lines -= first[at].rank == rank;
        }
    }
    if (lines + SPARE_LINES > screen->output->lines)
        g_string_erase(out, (gssize)histogram_start, (gssize)(histogram_end - histogram_start));
    for (guint at = screen->ranked_lines->len; at--;)
        if (dropped[at])
            g_string_erase(out, (gssize)first[at].start, (gssize)first[at].length);
}

void write_overview(const struct overview *overview, struct report_output *output)
{
    g_autoptr(GArray) ranked_lines = g_array_new(false, false, sizeof(struct ranked_line));
    struct screen screen = {overview, output, output_screen_is_small(), ranked_lines};
    const struct recording *recording = overview->summary->recording;
    g_autofree char *title =
        g_strjoin(": ", recording->reader->name, summary_subject(recording), NULL);
    write_findings(&screen, overview->verdict);
    write_findings(&screen, overview->advice);
    if (!screen.cramped)
        output_line(output, "%s", "");
    size_t start = output->buffer->len;
    text_append_printable(output->buffer, title);
    end_line(&screen, start);
    write_findings(&screen, overview->notes);
    if (!overview->summary->first)
        return;
    if (overview->headline->len && !screen.cramped)
        output_line(output, "%s", "");
    write_findings(&screen, overview->headline);
    for (guint at = 0; at < overview->rankings->len; at++)
        write_ranking(&screen, &g_array_index(overview->rankings, struct overview_ranking, at));
    size_t histogram_start = output->buffer->len;
    write_histogram(&screen);
    size_t histogram_end = output->buffer->len;
    if (!screen.cramped)
        output_line(output, "%s", "");
    write_findings(&screen, overview->closing);
    output_line(output,
                "More: memrep --waiting, --sort=srcline,pattern -F +wait, --stdio or --help");
    if (!overview->has_limit)
        fit_screen(&screen, histogram_start, histogram_end);
}
