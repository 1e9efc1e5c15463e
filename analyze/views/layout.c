/* A struct's fields with their offsets, holes, cache lines and shares of the cost. */
#include <inttypes.h>

#include "analyze/output/sheet.h"
#include "analyze/types.h"
#include "analyze/views/subject.h"
#include "analyze/views/views.h"

enum {
    HOT_PERCENT = 90, /* The hot fields are the fewest that hold this much of a type's cost. */
    BAR_WIDTH = 10,
    WIDEST_NAME = 40,
};

enum row_kind {
    ROW_FIELD,
    ROW_MEMBER,
    ROW_HOLE,
    ROW_VARYING, /* The samples whose field is unknown. */
};

struct row {
    const struct data_type *type;
    enum row_kind kind;
    uint64_t offset;
    uint64_t size;
    const char *name;
    const char *type_name;
    const struct type_member *member;
    const struct data_type *element;
    struct cost cost;
    double share; /* Of the type's cost. */
    bool is_hot;
};

struct layouts {
    struct summary summary;
    const struct data_types *types;
    struct costs by_type;
    struct costs by_field;  /* Also by type. */
    struct costs by_member; /* Likewise. */
    GArray *rows;
};

/* The start of the field that holds a sample, so that a field's members make one row. */
static struct maybe compute_field_start(const struct field *field, const struct sample *sample)
{
    struct maybe offset = field_read(field->operands[1], sample);
    const struct data_type *type =
        data_types_find(field->operands[0]->state, field_read(field->operands[0], sample).value);
    const struct type_field *holder =
        type && offset.known ? data_type_field_at(type, offset.value) : NULL;
    return (struct maybe){holder ? holder->offset : 0, holder || (type && !type->field_count)};
}

static const struct attribute attribute_field_start = {
    .compute = compute_field_start, .operands = {&attribute_type_id, &attribute_type_offset}};

static struct cost find_cost(const struct costs *costs, const struct data_type *type,
                             struct datum wanted)
{
    for (size_t row = 0; row < costs->count; row++) {
        struct datum value = costs_value(costs, row, 1);
        if (costs_value(costs, row, 0).number == type->id && value.known == wanted.known &&
            value.number == wanted.number && !g_strcmp0(value.text, wanted.text))
            return costs_of(costs, row);
    }
    return (struct cost){0};
}

static void add_row(struct layouts *layouts, struct row row)
{
    if (row.kind == ROW_MEMBER)
        row.cost = find_cost(&layouts->by_member, row.type, (struct datum){row.name, 0, true});
    else if (row.kind != ROW_HOLE)
        row.cost = find_cost(&layouts->by_field, row.type,
                             (struct datum){NULL, row.offset, row.kind == ROW_FIELD});
    if (row.kind != ROW_VARYING || row.cost.samples)
        g_array_append_val(layouts->rows, row);
}

static void add_type(struct layouts *layouts, const struct data_type *type)
{
    uint64_t end = type->field_count ? 0 : type->size;
    if (!type->field_count)
        add_row(layouts, (struct row){type, ROW_FIELD, 0, type->size, .type_name = type->name});
    for (size_t at = 0; at < type->field_count; at++) {
        const struct type_field *field = &type->fields[at];
        if (field->offset > end)
            add_row(layouts, (struct row){type, ROW_HOLE, end, .size = field->offset - end});
        add_row(layouts,
                (struct row){type, ROW_FIELD, field->offset, field->size, field->name,
                             field->type_name,
                             .element = data_types_find(layouts->types, field->element_id)});
        for (size_t index = 0; index < field->member_count; index++) {
            const struct type_member *member = &field->members[index];
            add_row(layouts, (struct row){type, ROW_MEMBER, member->bit_offset / 8,
                                          (member->bit_offset % 8 + member->bits + 7) / 8,
                                          member->name, member->type_name, .member = member});
        }
        end = field->offset + field->size;
    }
    if (end < type->size)
        add_row(layouts, (struct row){type, ROW_HOLE, end, .size = type->size - end});
    add_row(layouts, (struct row){type, .kind = ROW_VARYING});
}

static void mark_hot_fields(struct row *rows, size_t count, double overhead)
{
    for (size_t at = 0; at < count; at++)
        rows[at].share = overhead > 0 ? 100 * rows[at].cost.overhead / overhead : 0;
    for (double covered = 0; covered < HOT_PERCENT;) {
        struct row *next = NULL;
        for (struct row *row = rows; row < rows + count; row++)
            if (row->kind == ROW_FIELD && !row->is_hot && row->share > (next ? next->share : 0))
                next = row;
        if (!next)
            return;
        next->is_hot = true;
        covered += next->share;
    }
}

static void write_advice(const struct row *rows, size_t count, uint64_t line_size,
                         struct output *output)
{
    g_autoptr(GString) names = g_string_new(NULL);
    uint64_t bytes = 0, lines = 0, next_line = 0;
    double share = 0;
    for (const struct row *row = rows; row < rows + count; row++) {
        if (!row->is_hot || !row->size || !row->name)
            continue;
        uint64_t first = MAX(row->offset / line_size, next_line);
        next_line = (row->offset + row->size - 1) / line_size + 1;
        lines += next_line - first;
        bytes += row->size;
        share += row->share;
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", row->name);
    }
    uint64_t fewest = (bytes + line_size - 1) / line_size;
    if (fewest < lines)
        output_note(output,
                    "%s: the hot fields (%s) have %.0f%% of its cost and lie in %" PRIu64
                    " cache lines; together their %" PRIu64 " bytes would fit in %" PRIu64,
                    rows->type->name, names->str, share, lines, bytes, fewest);
}

static char *label_of(const struct row *row)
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

static void write_row(const struct row *row, int name_width, struct output *output)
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

static void write_text(const struct summary *summary, const struct row *rows, size_t count,
                       struct cost cost, struct output *output)
{
    uint64_t line_size = summary->recording->cache_line_size, size = rows->type->size;
    uint64_t unused = 0, line = 0, lines = (size + line_size - 1) / line_size;
    int name_width = (int)strlen("Field");
    for (const struct row *row = rows; row < rows + count; row++) {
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
    for (const struct row *row = rows; row < rows + count; row++) {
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
        const struct row *row = &g_array_index(layouts->rows, struct row, at);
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
    for (size_t at = 0; at < layouts->by_type.count; at++) {
        const struct data_type *type =
            data_types_find(layouts->types, costs_value(&layouts->by_type, at, 0).number);
        if (!type || !g_hash_table_contains(wanted, type->name))
            continue;
        guint first = layouts->rows->len;
        add_type(layouts, type);
        struct row *rows = &g_array_index(layouts->rows, struct row, first);
        struct cost cost = costs_of(&layouts->by_type, at);
        mark_hot_fields(rows, layouts->rows->len - first, cost.overhead);
        if (as_text)
            write_text(&layouts->summary, rows, layouts->rows->len - first, cost, output);
        write_advice(rows, layouts->rows->len - first, layouts->summary.recording->cache_line_size,
                     output);
    }
    return as_text || subject_write_sheet(output, columns, fill, layouts, error);
}

#define BY(...) ((const struct attribute *[]){&attribute_type_id, __VA_ARGS__})

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));
    g_autoptr(GHashTable) wanted = NULL;
    struct layouts layouts = {.rows = rows};
    struct summary *summary = &layouts.summary;
    bool shown = summary_init(summary, recording, request, error) &&
                 (layouts.types = data_types_get(recording, error)) &&
                 (wanted = subject_choose(summary, &attribute_type, request->settings->layout,
                                          "type", output, error)) &&
                 costs_init(&layouts.by_type, summary, BY(NULL), error) &&
                 costs_init(&layouts.by_field, summary, BY(&attribute_field_start, NULL), error) &&
                 costs_init(&layouts.by_member, summary, BY(&attribute_field, NULL), error) &&
                 write_layouts(&layouts, wanted, output, error);
    costs_deinit(&layouts.by_member);
    costs_deinit(&layouts.by_field);
    costs_deinit(&layouts.by_type);
    summary_deinit(summary);
    return shown;
}

const struct view view_layout = {"--layout", show, needs_types, .takes_units = true};
