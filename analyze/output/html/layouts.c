#include "analyze/output/html/layouts.h"

#include "analyze/findings/layout.h"
#include "analyze/output/html/facet.h"
#include "util/order.h"

enum {
    MOST_TYPES = 24,
    MOST_BYTES = 200000,
    /* A type with more rows keeps so many of the costliest. Each run between them is one entry. */
    MOST_ROWS = 64,
};

static int costliest_first(const void *left, const void *right)
{
    double a = (*(struct layout_row *const *)left)->share;
    double b = (*(struct layout_row *const *)right)->share;
    return COMPARE(b, a);
}

/* By row: whether it gets an entry of its own. */
static bool *choose_rows(struct layout_row *rows, guint count)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new();
    for (guint at = 0; at < count; at++)
        if (count <= MOST_ROWS || rows[at].cost.samples)
            g_ptr_array_add(ranked, &rows[at]);
    g_ptr_array_sort(ranked, costliest_first);
    bool *chosen = g_new0(bool, count);
    for (guint at = 0; at < MIN(ranked->len, MOST_ROWS); at++)
        chosen[(struct layout_row *)ranked->pdata[at] - rows] = true;
    return chosen;
}

static json_t *describe_entry(const char *kind, const struct layout_row *row)
{
    return json_pack("{sssosososI}", "kind", kind, "offset", value_number((double)row->offset),
                     "size", value_number((double)row->size), "share",
                     value_number(row->share / 100), "samples", (json_int_t)row->cost.samples);
}

static json_t *describe_row(const struct layout_row *row)
{
    static const char *const kinds[] = {[ROW_FIELD] = "field",
                                        [ROW_MEMBER] = "member",
                                        [ROW_HOLE] = "hole",
                                        [ROW_VARYING] = "unknown"};
    const struct type_member *member = row->member;
    json_t *entry = describe_entry(kinds[row->kind], row);
    json_object_update_new(entry, json_pack("{sososo}", "name", value_name(row->name), "type",
                                            value_name(row->type_name), "mean",
                                            row->cost.mean.kind == CELL_NONE
                                                ? json_null()
                                                : value_number(row->cost.mean.real)));
    if (member && (member->bits | member->bit_offset) % 8)
        json_object_set_new(entry, "bits", value_number((double)member->bits));
    if (row->element)
        json_object_set_new(entry, "element", value_name(row->element->name));
    return entry;
}

/* Members are counted in their field, so a run is of fields and holes. */
static json_t *describe_rows(struct layout_row *rows, guint count)
{
    g_autofree bool *chosen = choose_rows(rows, count);
    json_t *entries = json_array();
    struct layout_row run = {0};
    for (guint at = 0; at <= count; at++) {
        bool alone = at < count && (chosen[at] || rows[at].kind == ROW_VARYING);
        if ((alone || at == count) && run.type) {
            json_array_append_new(entries, describe_entry("run", &run));
            run = (struct layout_row){0};
        }
        if (alone) {
            json_array_append_new(entries, describe_row(&rows[at]));
        } else if (at < count && rows[at].kind != ROW_MEMBER) {
            if (!run.type)
                run = (struct layout_row){rows[at].type, .offset = rows[at].offset};
            run.size = rows[at].offset + rows[at].size - run.offset;
            run.share += rows[at].share;
            run.cost.samples += rows[at].cost.samples;
        }
    }
    return entries;
}

static json_t *describe_type(const struct type_layouts *layouts, size_t number, uint64_t line_size)
{
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct layout_row));
    type_layouts_append(layouts, number, list);
    struct layout_row *rows = (struct layout_row *)list->data;
    g_autoptr(GPtrArray) findings = findings_new();
    const struct finding *advice = find_scattered_fields(rows, list->len, line_size, findings);
    return json_pack("{sosososososo}", "finding", value_finding(advice, NULL, 0), "name",
                     value_name(rows->type->name), "size", value_number((double)rows->type->size),
                     "share", value_number(costs_of(&layouts->by_type, number).overhead / 100),
                     "advice", value_line(advice ? advice->statement->str : NULL), "entries",
                     describe_rows(rows, list->len));
}

bool layouts_describe(json_t *section, const struct summary *summary, unsigned portions,
                      GError **error)
{
    json_t *list = json_array();
    json_object_set_new(section, "types", list);
    const struct data_types *types = data_types_get(summary->recording, error);
    if (!types || data_types_id_limit(types) <= 1)
        return types;

    struct type_layouts layouts;
    bool found = type_layouts_init(&layouts, summary, summary_share(summary), error);
    json_int_t folded = 0;
    for (size_t at = 0; found && at < layouts.by_type.count; at++) {
        const struct data_type *type =
            data_types_find(types, costs_value(&layouts.by_type, at, 0).number);
        if (!type || !type->field_count)
            continue;
        if (folded || json_array_size(list) == MOST_TYPES ||
            value_size(list) >= MOST_BYTES / portions)
            folded++;
        else
            json_array_append_new(list,
                                  describe_type(&layouts, at, summary->recording->cache_line_size));
    }
    json_object_set_new(section, "foldedTypes", json_integer(folded));
    type_layouts_deinit(&layouts);
    return found;
}
