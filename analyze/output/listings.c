/* A struct's layout and a function's instructions, as text for people. */
#include "analyze/output/listings.h"

#include <inttypes.h>
#include <math.h>

#include "analyze/output/text.h"
#include <stdio.h>

enum {
    BAR_WIDTH = 10,
    WIDEST_NAME = 40,
    INSTRUCTION_WIDTH = 36,
    COST_WIDTH = 30,
    TIME_WIDTH = 9,
    CONTEXT_ROWS = 4, /* Shown on each side of a hot instruction. */
    SHORTEST_FOLD = 4,
};

/* An instruction is hot from this share of its function's time or cost. */
static const double HOT_SHARE = 0.005;

/* Blank if there are no samples. */
static void cost_append(GString *line, struct cost cost)
{
    if (!cost.samples)
        g_string_append_printf(line, "%30s", "");
    else if (cost.mean.kind == CELL_NONE)
        g_string_append_printf(line, "%7.2f%% %8" PRIu64 " %12s", cost.overhead, cost.samples,
                               "N/A");
    else
        g_string_append_printf(line, "%7.2f%% %8" PRIu64 " %12.1f", cost.overhead, cost.samples,
                               cost.mean.real);
}

static const char *cost_headers(const struct summary *summary)
{
    return summary->in_ns ? "Overhead  Samples      Mean ns" : "Overhead  Samples  Mean cycles";
}

char *layout_row_label(const struct layout_row *row)
{
    if (row->kind == ROW_MEMBER && (row->member->bits | row->member->bit_offset) % 8)
        return g_strdup_printf("  %s:%" PRIu64, row->name, row->member->bits);
    return g_strconcat(row->member ? "  " : "",
                       row->kind == ROW_VARYING                    ? "(field unknown)"
                       : row->kind != ROW_HOLE                     ? row->name ?: ""
                       : row->offset + row->size < row->type->size ? "(hole)"
                                                                   : "(padding)",
                       NULL);
}

static void write_row(const struct layout_row *row, int name_width, struct report_output *output)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *label = layout_row_label(row);
    g_autofree char *bar =
        g_strnfill((gsize)(CLAMP(row->share, 0, 100) * BAR_WIDTH / 100 + 0.5), '#');
    cost_append(line, row->cost);
    if (row->cost.samples)
        g_string_append_printf(line, " %7.1f%% %-*s", row->share, BAR_WIDTH, bar);
    else
        g_string_append_printf(line, "%*s", BAR_WIDTH + 10, "");
    if (row->kind == ROW_VARYING)
        g_string_append_printf(line, "%15s", "");
    else
        g_string_append_printf(line, " %7" PRIu64 " %6" PRIu64, row->offset, row->size);
    g_string_append_printf(line, "  %-*s  %s", name_width, label, row->type_name ?: "");
    if (row->element)
        g_string_append_printf(line, "  (its samples are in %s)", row->element->name);
    output_line(output, "%s", g_strchomp(line->str));
}

char *layout_heading(const struct layout_listing *layout)
{
    const struct layout_row *rows = (const struct layout_row *)layout->rows->data;
    uint64_t line_size = layout->summary->recording->cache_line_size, size = rows->type->size;
    uint64_t unused = 0, lines = (size + line_size - 1) / line_size;
    for (const struct layout_row *row = rows; row < rows + layout->rows->len; row++)
        unused += row->kind == ROW_HOLE ? row->size : 0;
    return g_strdup_printf("%s: %.2f%% of the cost; %" PRIu64 " bytes, %" PRIu64
                           " of them unused, in %" PRIu64 " cache line%s of %" PRIu64,
                           rows->type->name, layout->cost.overhead, size, unused, lines,
                           lines == 1 ? "" : "s", line_size);
}

char *layout_line_start(const struct layout_listing *layout, const struct layout_row *row,
                        uint64_t *line)
{
    uint64_t line_size = layout->summary->recording->cache_line_size;
    if (row->kind == ROW_MEMBER || row->offset / line_size <= *line)
        return NULL;
    *line = row->offset / line_size;
    return g_strdup_printf("-- cache line %" PRIu64 " starts at %" PRIu64 "%s --", *line,
                           *line * line_size, row->offset % line_size ? ", in the row above" : "");
}

void write_layout(const struct layout_listing *layout, struct report_output *output)
{
    const struct layout_row *rows = (const struct layout_row *)layout->rows->data;
    const struct layout_row *end = rows + layout->rows->len;
    uint64_t line = 0;
    int name_width = (int)strlen("Field");
    for (const struct layout_row *row = rows; row < end; row++) {
        g_autofree char *label = layout_row_label(row);
        name_width = MAX(name_width, (int)MIN(strlen(label), WIDEST_NAME));
    }
    g_autofree char *heading = layout_heading(layout);
    output_line(output, "%s", "");
    output_line(output, "%s", heading);
    output_line(output, "%s  Of type %*s  Offset   Size  %-*s  Type", cost_headers(layout->summary),
                BAR_WIDTH, "", name_width, "Field");
    for (const struct layout_row *row = rows; row < end; row++) {
        g_autofree char *start = layout_line_start(layout, row, &line);
        if (start)
            output_line(output, "%52s%s", "", start);
        write_row(row, name_width, output);
    }
}

void append_data_name(GString *line, const char *const *data)
{
    const char *owner = data[DATA_RANGE] ?: data[DATA_VARIABLE];
    if (data[DATA_TYPE])
        g_string_append_printf(line, "%s%s%s", data[DATA_TYPE], data[DATA_FIELD] ? "." : "",
                               data[DATA_FIELD] ?: "");
    if (owner)
        g_string_append_printf(line, "%s%s", data[DATA_TYPE] ? " in " : "", owner);
    else if (data[DATA_ALLOCATION])
        g_string_append_printf(line, "%sallocated in %s", data[DATA_TYPE] ? ", " : "",
                               data[DATA_ALLOCATION]);
    else if (data[DATA_REGION] && !data[DATA_TYPE])
        g_string_append_printf(line, "(%s)", data[DATA_REGION]);
}

bool instruction_is_hot(const struct annotation *function, const struct instruction_row *row)
{
    return row->cost.overhead > HOT_SHARE * function->cost.overhead ||
           row->time.cpu_time > HOT_SHARE * function->time.cpu_time;
}

size_t annotation_fold_length(const struct annotation *function, const struct instruction_row *row)
{
    const struct instruction_row *all = (const struct instruction_row *)function->rows->data;
    const struct instruction_row *end = all + function->end;
    const struct instruction_row *hot = row - MIN(row - (all + function->first), CONTEXT_ROWS);
    while (function->folds && hot < end && !instruction_is_hot(function, hot))
        hot++;
    ptrdiff_t cold = hot == end ? end - row : hot - row - CONTEXT_ROWS;
    return cold >= SHORTEST_FOLD ? (size_t)cold : 0;
}

/* Has no column for what the recording cannot tell, and a blank for no time. */
static void append_times(GString *line, struct row_time time)
{
    const double percents[] = {time.cpu_time, time.wait};
    for (size_t at = 0; at < G_N_ELEMENTS(percents); at++) {
        if (percents[at] >= 0.005)
            g_string_append_printf(line, "%7.2f%% ", percents[at]);
        else if (!isnan(percents[at]))
            g_string_append_printf(line, "%*s", TIME_WIDTH, "");
    }
}

static void write_fold(const struct instruction_row *rows, size_t count,
                       struct report_output *output)
{
    g_autoptr(GString) line = g_string_new(NULL);
    struct row_time time = {0};
    for (const struct instruction_row *row = rows; row < rows + count; row++) {
        time.wait += row->time.wait;
        time.cpu_time += row->time.cpu_time;
    }
    append_times(line, time);
    output_line(output, "%s%*s  ... %zu cold instructions (--unfold shows them)", line->str,
                COST_WIDTH, "", count);
}

/* Returns the width of the columns before the address. */
static int write_function_header(const struct annotation *function,
                                 const struct instruction_row *first, int address_width,
                                 struct report_output *output)
{
    g_autoptr(GString) shares = g_string_new(NULL);
    g_autoptr(GString) headers = g_string_new(NULL);
    if (!isnan(function->time.cpu_time)) {
        g_string_append_printf(shares, "; %.2f%% of the CPU time", function->time.cpu_time);
        g_string_append(headers, "CPU time ");
    }
    if (!isnan(function->time.wait)) {
        g_string_append_printf(shares, "; %.2f%% of the CPU time waits here", function->time.wait);
        g_string_append(headers, "    Wait ");
    }
    output_line(output, "%s", "");
    output_line(output, "%s (%s): %.2f%% of the cost%s", first->symbol, first->binary ?: "N/A",
                function->cost.overhead, shares->str);
    output_line(output, "%s%s  %*s  %-*s  Data", headers->str, cost_headers(function->summary),
                address_width, first->instruction ? "Address" : "Offset", INSTRUCTION_WIDTH,
                "Instruction");
    return (int)headers->len + COST_WIDTH + 2;
}

struct source_headings annotation_headings(const struct instruction_row *row,
                                           struct source_headings *shown)
{
    bool is_new_use = row->user_srcline && row->user_srcline != shown->user_srcline;
    if (!is_new_use && row->srcline == shown->srcline)
        return (struct source_headings){0};
    *shown = (struct source_headings){row->srcline, row->user_srcline};
    return (struct source_headings){row->srcline, is_new_use ? row->user_srcline : NULL};
}

static void write_source_line(const char *srcline, const char *source, int indent,
                              struct report_output *output)
{
    g_string_append(output->buffer, output->colour ? COLOUR_BOLD : "");
    output_line(output, "%*s%s%s%s", indent, "", srcline, source ? "  " : "", source ?: "");
    g_string_append(output->buffer, output->colour ? COLOUR_OFF : "");
}

void write_annotation(const struct annotation *function, struct report_output *output)
{
    const struct instruction_row *rows =
        &g_array_index(function->rows, struct instruction_row, function->first);
    const struct instruction_row *end = rows + (function->end - function->first);
    struct source_headings shown = {0};
    int width = snprintf(NULL, 0, "%" PRIx64, end[-1].address);
    width = MAX(width, (int)strlen("Address"));
    int indent = write_function_header(function, rows, width, output);
    const struct access_profile *described = NULL;
    for (const struct instruction_row *row = rows; row < end; row++) {
        size_t cold = annotation_fold_length(function, row);
        if (cold) {
            write_fold(row, cold, output);
            row += cold - 1;
            shown = (struct source_headings){0};
            continue;
        }
        g_autoptr(GString) line = g_string_new(NULL);
        struct source_headings headings = annotation_headings(row, &shown);
        if (headings.user_srcline)
            write_source_line(row->user_srcline, row->user_source, indent, output);
        if (headings.srcline)
            write_source_line(row->srcline, row->source, indent, output);
        append_times(line, row->time);
        cost_append(line, row->cost);
        g_string_append_printf(line, "  %*" PRIx64 "  %-*s  ", width, row->address,
                               INSTRUCTION_WIDTH, row->instruction ?: "N/A");
        append_data_name(line, row->data);
        output_line(output, "%s", g_strchomp(line->str));
        /* The copies in an unrolled loop are one access, described once. */
        if (row->description && instruction_is_hot(function, row) &&
            row->time.access != described) {
            output_line(output, "%*s^ %s", indent + width + 2, "", row->description);
            described = row->time.access;
        }
    }
}
