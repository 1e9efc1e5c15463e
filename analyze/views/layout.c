#include "analyze/views/layout.h"

#include "analyze/findings/layout.h"
#include "analyze/views/subject.h"

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    static const char *const kinds[] = {"field", "member", "hole", "unknown"};
    const struct layout_listing *listing = data;
    for (guint at = 0; at < listing->rows->len; at++) {
        const struct layout_row *row = &g_array_index(listing->rows, struct layout_row, at);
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
            placed ? cell_integer(row->offset / listing->summary->recording->cache_line_size)
                   : cell_none(),
            cell_real(CELL_PERCENT, 2, row->cost.overhead),
            cell_real(CELL_PERCENT, 2, row->share),
            cell_integer(row->cost.samples),
            row->cost.mean,
            cell_integer(row->is_hot),
        };
        for (size_t column = 0; column < G_N_ELEMENTS(cells); column++)
            sink_put(sink, cells[column]);
    }
    return true;
}

static void add_types(const struct summary *summary, const struct type_layouts *layouts,
                      GHashTable *wanted, struct report *report)
{
    struct layout_listing all = {summary, .rows = report_new_array(report, struct layout_row)};
    for (size_t at = 0; at < layouts->by_type.count; at++) {
        const struct data_type *type =
            data_types_find(layouts->types, costs_value(&layouts->by_type, at, 0).number);
        if (!type || !g_hash_table_contains(wanted, type->name))
            continue;
        struct layout_listing one = {summary, report_new_array(report, struct layout_row),
                                     costs_of(&layouts->by_type, at)};
        type_layouts_append(layouts, at, one.rows);
        if (report->shape == SHAPE_ALIGNED)
            report_add(report,
                       (struct report_item){ITEM_LAYOUT, .layout = report_copy(report, &one)});
        g_array_append_vals(all.rows, one.rows->data, one.rows->len);
        g_autoptr(GPtrArray) findings = findings_new();
        find_scattered_fields((struct layout_row *)one.rows->data, one.rows->len,
                              summary->recording->cache_line_size, findings);
        report_add_findings(report, ITEM_FINDING, findings);
    }
    if (report->shape != SHAPE_ALIGNED)
        subject_add_table(
            report,
            "data_type,data_type_id,kind,data_field,field_type,offset,size,bit_offset,"
            "bits,cache_line,overhead,type_share,samples,weight_mean,hot",
            fill, report_copy(report, &all));
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    struct summary *summary = summary_for_report(recording, request, report, error);
    g_autoptr(GHashTable) wanted =
        summary ? subject_choose(summary, &attribute_type, request->settings->view_argument, "type",
                                 report, error)
                : NULL;
    if (!wanted)
        return false;
    struct type_layouts layouts;
    bool found = type_layouts_init(&layouts, summary, "overhead", error);
    if (found)
        add_types(summary, &layouts, wanted, report);
    type_layouts_deinit(&layouts);
    return found;
}

const struct view view_layout = {
    .option = "layout",
    .value = "TYPE",
    .help = "a struct's fields, holes and cache lines, with their costs",
    .takes = OPTIONS_FORMAT | OPTION_FILTER | OPTION_UNITS,
    .build = build,
};
