/* A function's instructions and a struct's layout, in columns that fit a narrow screen. */
#include <inttypes.h>

#include "analyze/output/listings.h"
#include "analyze/output/tui/reports.h"
#include "util/short_names.h"

enum {
    /* As a least width: the start of such a text says the most, so it runs off the screen. */
    UNCUT = 1000,
    WIDEST_NAME = 100,
};

static struct cell percent_or_blank(struct cost cost, double percent)
{
    return cost.samples ? cell_real(CELL_PERCENT, 2, percent) : cell_text("");
}

static struct cell mean_or_blank(struct cost cost)
{
    return cost.samples ? cost.mean : (struct cell){CELL_NONE, .text = ""};
}

static const char *mean_header(const struct summary *summary)
{
    return summary->in_ns ? "Mean ns" : "Cycles";
}

static void hide_empty(const GArray *columns)
{
    for (guint at = 0; at < columns->len; at++)
        column_at(columns, at)->is_hidden = !column_at(columns, at)->has_values;
}

static struct sheet_row *add_within_table(struct sheet *sheet, const GArray *columns,
                                          enum row_look look, const char *text)
{
    struct sheet_row *row = sheet_add_text(sheet, look, "%s", text);
    row->wraps = false;
    row->columns = columns;
    return row;
}

static void link_to_code(struct sheet *sheet, struct sheet_row *row,
                         const struct instruction_row *instruction)
{
    GArray *choice = choice_new();
    choice_add_text(choice, "user_srcline",
                    sheet_keep(sheet, instruction->user_srcline ?: instruction->srcline));
    choice_add_text(choice, "srcline", sheet_keep(sheet, instruction->srcline));
    choice_add_text(choice, "function", sheet_keep(sheet, instruction->symbol));
    choice_add_text(choice, "dso", sheet_keep(sheet, instruction->binary));
    sheet_row_stands_for(sheet, row, choice);
}

static void add_source_line(struct sheet *sheet, const GArray *columns,
                            const struct instruction_row *row)
{
    const char *source = row->source ? row->source + strspn(row->source, " \t") : NULL;
    g_autofree char *text = g_strjoin("  ", row->srcline, source, NULL);
    link_to_code(sheet, add_within_table(sheet, columns, LOOK_STRONG, text), row);
}

static void add_user_line(struct sheet *sheet, const GArray *columns,
                          const struct instruction_row *row)
{
    add_source_line(sheet, columns,
                    &(struct instruction_row){row->symbol, row->binary,
                                              .srcline = row->user_srcline,
                                              .source = row->user_source});
}

static void add_instruction(struct sheet *sheet, const GArray *columns,
                            const struct instruction_row *row)
{
    g_autofree char *address = g_strdup_printf("%" PRIx64, row->address);
    g_autoptr(GString) data = g_string_new(NULL);
    append_data_name(data, row->data);
    const struct cell cells[] = {
        percent_or_blank(row->cost, row->cost.overhead),
        row->time.wait >= 0.005 ? cell_real(CELL_PERCENT, 2, row->time.wait) : cell_text(""),
        mean_or_blank(row->cost),
        {CELL_WORD, .text = address},
        cell_text(row->instruction),
        cell_text(data->str)};
    link_to_code(sheet, sheet_add_cells(sheet, columns, cells), row);
}

/* The screen opens at the hottest instruction of the line in focus or, without one, of all. */
static void consider_opening_at_last(const struct sheet_filler *filler)
{
    struct sheet *sheet = filler->sheet;
    const char *focus = filler->screen->focus;
    const struct sheet_row *rows[] = {sheet_row(sheet, sheet->first_row),
                                      sheet_row(sheet, sheet->rows->len - 1)};
    bool in_focus[2];
    for (size_t at = 0; at < 2; at++)
        in_focus[at] = focus && rows[at]->percent > 0 && rows[at]->choice &&
                       (!g_strcmp0(choice_text(rows[at]->choice, "user_srcline"), focus) ||
                        !g_strcmp0(choice_text(rows[at]->choice, "srcline"), focus));
    if (in_focus[0] != in_focus[1] ? in_focus[1] : rows[1]->percent > rows[0]->percent)
        sheet->first_row = sheet->rows->len - 1;
}

void sheet_read_annotation(const struct sheet_filler *filler, const struct annotation *function)
{
    const struct table_column headers[] = {
        {"overhead", "Overhead", 0, true},
        {"wait", "Wait", 0, true},
        {"mean", mean_header(function->summary), 0, true},
        {"address", "Address", 0, true},
        {"instruction", "Instruction", UNCUT, false},
        {"data", "Data", UNCUT, false},
    };
    struct sheet *sheet = filler->sheet;
    const struct instruction_row *first =
        &g_array_index(function->rows, struct instruction_row, function->first);
    const struct instruction_row *end = first + (function->end - function->first);
    sheet_add_break(sheet);
    g_autofree char *name = name_shorten(first->symbol, WIDEST_NAME);
    sheet_add_text(sheet, LOOK_STRONG, "%s (%s): %.2f%% of the cost", name, first->binary ?: "N/A",
                   function->cost.overhead);
    const GArray *columns = sheet_add_table(sheet, headers, G_N_ELEMENTS(headers));
    struct source_headings shown = {0};
    const struct access_profile *described = NULL;
    for (const struct instruction_row *row = first; row < end; row++) {
        size_t folded = annotation_fold_length(function, row);
        if (folded) {
            g_autofree char *text = g_strdup_printf("    ... %zu cold instructions", folded);
            add_within_table(sheet, columns, LOOK_FAINT, text)->is_fold = true;
            row += folded - 1;
            shown = (struct source_headings){0};
            continue;
        }
        struct source_headings headings = annotation_headings(row, &shown);
        if (headings.user_srcline && !filler->screen->hides_source)
            add_user_line(sheet, columns, row);
        if (headings.srcline && !filler->screen->hides_source)
            add_source_line(sheet, columns, row);
        add_instruction(sheet, columns, row);
        consider_opening_at_last(filler);
        if (row->description && instruction_is_hot(function, row) &&
            row->time.access != described) {
            g_autofree char *text = g_strconcat("    ^ ", row->description, NULL);
            link_to_code(sheet, add_within_table(sheet, columns, LOOK_FAINT, text), row);
            described = row->time.access;
        }
    }
    hide_empty(columns);
}

static void add_field(struct sheet *sheet, const GArray *columns, const struct layout_row *row)
{
    g_autofree char *label = layout_row_label(row);
    bool placed = row->kind != ROW_VARYING;
    const struct cell cells[] = {percent_or_blank(row->cost, row->cost.overhead),
                                 percent_or_blank(row->cost, row->share),
                                 mean_or_blank(row->cost),
                                 placed ? cell_integer(row->offset) : cell_text(""),
                                 placed ? cell_integer(row->size) : cell_text(""),
                                 cell_text(label),
                                 cell_text(row->type_name ?: "")};
    GArray *choice = choice_new();
    if (row->kind != ROW_HOLE)
        choice_add_text(choice, "data_type", sheet_keep(sheet, (row->element ?: row->type)->name));
    if (placed && row->kind != ROW_HOLE && !row->element)
        choice_add_text(choice, "data_field", sheet_keep(sheet, row->name));
    sheet_row_stands_for(sheet, sheet_add_cells(sheet, columns, cells), choice);
}

void sheet_read_layout(const struct sheet_filler *filler, const struct layout_listing *layout)
{
    const struct table_column headers[] = {
        {"overhead", "Overhead", 0, true},
        {"type_share", "Of type", 0, true},
        {"mean", mean_header(layout->summary), 0, true},
        {"offset", "Offset", 0, true},
        {"size", "Size", 0, true},
        {"data_field", "Field", 0, false},
        {"field_type", "Type", 0, false},
    };
    struct sheet *sheet = filler->sheet;
    g_autofree char *heading = layout_heading(layout);
    sheet_add_break(sheet);
    sheet_add_text(sheet, LOOK_STRONG, "%s", heading);
    const GArray *columns = sheet_add_table(sheet, headers, G_N_ELEMENTS(headers));
    uint64_t line = 0;
    for (guint at = 0; at < layout->rows->len; at++) {
        const struct layout_row *row = &g_array_index(layout->rows, struct layout_row, at);
        g_autofree char *boundary = layout_line_start(layout, row, &line);
        if (boundary)
            add_within_table(sheet, columns, LOOK_FAINT, boundary);
        add_field(sheet, columns, row);
        consider_opening_at_last(filler);
    }
    hide_empty(columns);
}
