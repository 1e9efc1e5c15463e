#include "analyze/model/type_layout.h"

enum {
    HOT_PERCENT = 90, /* The hot fields are the fewest that hold this much of a type's cost. */
    PART_WORDS = 3,
};

/* The types keep one copy of each text, so its address identifies it. */
#define PART_KEY(type_id, part) \
    ((uint64_t[PART_WORDS]){type_id, (part).known, (uintptr_t)(part).text ?: (part).number})

static bool part_costs_init(struct part_costs *parts, const struct summary *summary,
                            const char *share, const struct attribute *attribute, GError **error)
{
    interner_init(&parts->rows, PART_WORDS);
    if (!costs_init_by(&parts->costs, summary, share,
                       (const struct attribute *[]){&attribute_type_id, attribute, NULL}, error))
        return false;
    for (size_t row = 0; row < parts->costs.count; row++) {
        struct datum part = costs_value(&parts->costs, row, 1);
        bool added;
        interner_add(&parts->rows, PART_KEY(costs_value(&parts->costs, row, 0).number, part),
                     PART_WORDS, &added);
    }
    return true;
}

static void part_costs_deinit(struct part_costs *parts)
{
    costs_deinit(&parts->costs);
    interner_deinit(&parts->rows);
}

bool type_layouts_init(struct type_layouts *layouts, const struct summary *summary,
                       const char *share, GError **error)
{
    *layouts = (struct type_layouts){.types = data_types_get(summary->recording, error)};
    return layouts->types &&
           costs_init_by(&layouts->by_type, summary, share,
                         (const struct attribute *[]){&attribute_type_id, NULL}, error) &&
           part_costs_init(&layouts->by_field, summary, share, &attribute_field_start, error) &&
           (!data_types_have_members(layouts->types) ||
            part_costs_init(&layouts->by_member, summary, share, &attribute_field, error));
}

void type_layouts_deinit(struct type_layouts *layouts)
{
    part_costs_deinit(&layouts->by_member);
    part_costs_deinit(&layouts->by_field);
    costs_deinit(&layouts->by_type);
}

static struct cost find_cost(const struct part_costs *parts, const struct data_type *type,
                             struct datum wanted)
{
    uint32_t row;
    return interner_find(&parts->rows, PART_KEY(type->id, wanted), PART_WORDS, &row)
               ? costs_of(&parts->costs, row)
               : (struct cost){0};
}

static void add_row(const struct type_layouts *layouts, GArray *rows, struct layout_row row)
{
    if (row.kind == ROW_MEMBER)
        row.cost = find_cost(&layouts->by_member, row.type, (struct datum){row.name, 0, true});
    else if (row.kind != ROW_HOLE)
        row.cost = find_cost(&layouts->by_field, row.type,
                             (struct datum){NULL, row.offset, row.kind == ROW_FIELD});
    if (row.kind != ROW_VARYING || row.cost.samples)
        g_array_append_val(rows, row);
}

static void add_type(const struct type_layouts *layouts, GArray *rows, const struct data_type *type)
{
    uint64_t end = type->field_count ? 0 : type->size;
    if (!type->field_count)
        add_row(layouts, rows,
                (struct layout_row){type, ROW_FIELD, 0, type->size, .type_name = type->name});
    for (size_t at = 0; at < type->field_count; at++) {
        const struct type_field *field = &type->fields[at];
        if (field->offset > end)
            add_row(layouts, rows,
                    (struct layout_row){type, ROW_HOLE, end, .size = field->offset - end});
        add_row(layouts, rows,
                (struct layout_row){type, ROW_FIELD, field->offset, field->size, field->name,
                                    field->type_name,
                                    .element = data_types_find(layouts->types, field->element_id)});
        for (size_t index = 0; index < field->member_count; index++) {
            const struct type_member *member = &field->members[index];
            add_row(layouts, rows,
                    (struct layout_row){type, ROW_MEMBER, member->bit_offset / 8,
                                        (member->bit_offset % 8 + member->bits + 7) / 8,
                                        member->name, member->type_name, .member = member});
        }
        end = field->offset + field->size;
    }
    if (end < type->size)
        add_row(layouts, rows, (struct layout_row){type, ROW_HOLE, end, .size = type->size - end});
    add_row(layouts, rows, (struct layout_row){type, .kind = ROW_VARYING});
}

static void mark_hot_fields(struct layout_row *rows, size_t count, double overhead)
{
    for (size_t at = 0; at < count; at++)
        rows[at].share = overhead > 0 ? 100 * rows[at].cost.overhead / overhead : 0;
    for (double covered = 0; covered < HOT_PERCENT;) {
        struct layout_row *next = NULL;
        for (struct layout_row *row = rows; row < rows + count; row++)
            if (row->kind == ROW_FIELD && !row->is_hot && row->share > (next ? next->share : 0))
                next = row;
        if (!next)
            return;
        next->is_hot = true;
        covered += next->share;
    }
}

void type_layouts_append(const struct type_layouts *layouts, size_t number, GArray *rows)
{
    guint first = rows->len;
    add_type(layouts, rows,
             data_types_find(layouts->types, costs_value(&layouts->by_type, number, 0).number));
    mark_hot_fields(&g_array_index(rows, struct layout_row, first), rows->len - first,
                    costs_of(&layouts->by_type, number).overhead);
}
