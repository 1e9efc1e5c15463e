/* A struct's fields with their offsets, holes, cache lines and shares of the cost. */
#include <inttypes.h>

#include "analyze/model/type_layout.h"
#include "analyze/output/sheet.h"
#include "analyze/views/views.h"

enum {
    BAR_WIDTH = 10,
    WIDEST_NAME = 40,
};

struct layouts {
    struct summary summary;
    struct type_layouts source;
    GArray *rows;
};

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

static void write_row(const struct layout_row *row, int name_width, struct output *output)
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

static void write_text(const struct summary *summary, const struct layout_row *rows, size_t count,
                       struct cost cost, struct output *output)
{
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
                rows->type->name, cost.overhead, size, unused, lines, lines == 1 ? "" : "s",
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

static bool fill(struct sheet *sheet, void *data, GError **error G_GNUC_UNUSED)
{
    static const char *const kinds[] = {"field", "member", "hole", "unknown"};
    const struct layouts *layouts = data;
    for (guint at = 0; at < layouts->rows->len; at++) {
        const struct layout_row *row = &g_array_index(layouts->rows, struct layout_row, at);
        bool placed = row->kind != ROW_VARYING;
        const struct cell cells[] = {
            cell_text(row->type->name),
            cell_integer(row->type->id),
            cell_text(kinds[row->kind]),
            cell_text(row->name),
            cell_text(row->type_name),
            placed ? cell_integer(row->offset) : cell_none(),
            placed ? cell_integer(row->size) : cell_none(),
            row->member ? cell_integer(row->member->bit_offset) : cell_none(),
            row->member ? cell_integer(row->member->bits) : cell_none(),
            placed ? cell_integer(row->offset / layouts->summary.recording->cache_line_size)
                   : cell_none(),
            cell_real(CELL_PERCENT, 2, row->cost.overhead),
            cell_real(CELL_PERCENT, 2, row->share),
            cell_integer(row->cost.samples),
            row->cost.mean,
            cell_integer(row->is_hot),
        };
        for (size_t column = 0; column < G_N_ELEMENTS(cells); column++)
            sheet_put(sheet, cells[column]);
    }
    return true;
}

static bool write_layouts(struct layouts *layouts, GHashTable *wanted, struct output *output,
                          GError **error)
{
    static const char *const columns[] = {"data_type",  "data_type_id", "kind",     "data_field",
                                          "field_type", "offset",       "size",     "bit_offset",
                                          "bits",       "cache_line",   "overhead", "type_share",
                                          "samples",    "weight_mean",  "hot",      NULL};
    bool as_text = output->settings.format == FORMAT_TABLE && !output->settings.separator;
    for (size_t at = 0; at < layouts->source.by_type.count; at++) {
        const struct data_type *type = data_types_find(
            layouts->source.types, costs_value(&layouts->source.by_type, at, 0).number);
        if (!type || !g_hash_table_contains(wanted, type->name))
            continue;
        guint first = layouts->rows->len;
        type_layouts_append(&layouts->source, at, layouts->rows);
        struct layout_row *rows = &g_array_index(layouts->rows, struct layout_row, first);
        struct cost cost = costs_of(&layouts->source.by_type, at);
        if (as_text)
            write_text(&layouts->summary, rows, layouts->rows->len - first, cost, output);
        g_autofree char *advice = layout_advice(rows, layouts->rows->len - first,
                                                layouts->summary.recording->cache_line_size);
        if (advice)
            output_note(output, "%s", advice);
    }
    return as_text || subject_write_sheet(output, columns, fill, layouts, error);
}

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct layout_row));
    g_autoptr(GHashTable) wanted = NULL;
    struct layouts layouts = {.rows = rows};
    struct summary *summary = &layouts.summary;
    bool shown = summary_init(summary, recording, request, error) &&
                 (wanted = subject_choose(summary, &attribute_type, request->settings->layout,
                                          "type", output, error)) &&
                 type_layouts_init(&layouts.source, summary, "overhead", error) &&
                 write_layouts(&layouts, wanted, output, error);
    type_layouts_deinit(&layouts.source);
    summary_deinit(summary);
    return shown;
}

const struct view view_layout = {show, needs_types};
