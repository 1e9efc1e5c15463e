/* A struct's layout and a function's instructions, as text for people. */
#include <inttypes.h>

#include "analyze/output/text.h"
#include "analyze/views/annotate.h"
#include "analyze/views/layout.h"
#include <stdio.h>

enum {
    BAR_WIDTH = 10,
    WIDEST_NAME = 40,
    INSTRUCTION_WIDTH = 36,
};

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

static char *label_of(const struct layout_row *row)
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
    g_autofree char *label = label_of(row);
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

void write_layout(const struct layout_listing *layout, struct report_output *output)
{
    const struct summary *summary = layout->summary;
    const struct layout_row *rows = (const struct layout_row *)layout->rows->data;
    size_t count = layout->rows->len;
    uint64_t line_size = summary->recording->cache_line_size, size = rows->type->size;
    uint64_t unused = 0, line = 0, lines = (size + line_size - 1) / line_size;
    int name_width = (int)strlen("Field");
    for (const struct layout_row *row = rows; row < rows + count; row++) {
        g_autofree char *label = label_of(row);
        name_width = MAX(name_width, (int)MIN(strlen(label), WIDEST_NAME));
        unused += row->kind == ROW_HOLE ? row->size : 0;
    }
    output_line(output, "%s", "");
    output_line(output,
                "%s: %.2f%% of the cost; %" PRIu64 " bytes, %" PRIu64 " of them unused, in %" PRIu64
                " cache line%s of %" PRIu64,
                rows->type->name, layout->cost.overhead, size, unused, lines, lines == 1 ? "" : "s",
                line_size);
    output_line(output, "%s  Of type %*s  Offset   Size  %-*s  Type", cost_headers(summary),
                BAR_WIDTH, "", name_width, "Field");
    for (const struct layout_row *row = rows; row < rows + count; row++) {
        if (row->kind != ROW_MEMBER && row->offset / line_size > line) {
            line = row->offset / line_size;
            output_line(output, "%52s-- cache line %" PRIu64 " starts at %" PRIu64 "%s --", "",
                        line, line * line_size,
                        row->offset % line_size ? ", in the row above" : "");
        }
        write_row(row, name_width, output);
    }
}

static void append_data(GString *line, const char *const *data)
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

void write_annotation(const struct annotation *function, struct report_output *output)
{
    const struct instruction_row *rows =
        &g_array_index(function->rows, struct instruction_row, function->first);
    const struct instruction_row *end = rows + (function->end - function->first);
    int width = snprintf(NULL, 0, "%" PRIx64, end[-1].address);
    width = MAX(width, (int)strlen("Address"));
    output_line(output, "%s", "");
    output_line(output, "%s (%s): %.2f%% of the cost", rows->symbol, rows->binary ?: "N/A",
                function->cost.overhead);
    output_line(output, "%s  %*s  %-*s  Data", cost_headers(function->summary), width,
                rows->instruction ? "Address" : "Offset", INSTRUCTION_WIDTH, "Instruction");
    for (const struct instruction_row *row = rows; row < end; row++) {
        g_autoptr(GString) line = g_string_new(NULL);
        if (row->srcline && (row == rows || row->srcline != row[-1].srcline)) {
            g_string_append(output->buffer, output->colour ? COLOUR_BOLD : "");
            output_line(output, "%32s%s%s%s", "", row->srcline, row->source ? "  " : "",
                        row->source ?: "");
            g_string_append(output->buffer, output->colour ? COLOUR_OFF : "");
        }
        cost_append(line, row->cost);
        g_string_append_printf(line, "  %*" PRIx64 "  %-*s  ", width, row->address,
                               INSTRUCTION_WIDTH, row->instruction ?: "N/A");
        append_data(line, row->data);
        output_line(output, "%s", g_strchomp(line->str));
    }
}
