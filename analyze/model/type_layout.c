#include "analyze/model/type_layout.h"
#include "analyze/engine/attributes.h"
#include "schema/sql_value.h"

enum {
    HOT_PERCENT = 90, /* The hot fields are the fewest that hold this much of a type's cost. */
    PART_WORDS = 3,
    SMALLEST_PAGE = 4096,
    ENOUGH_NEW_PAGES = 8,
    MOST_SAMPLES_OF_A_FAULT = 2,
};

/* The types keep one copy of each text, so its address identifies it. */
#define PART_KEY(type_id, part) \
    ((uint64_t[PART_WORDS]){type_id, (part).known, (uintptr_t)(part).text ?: (part).number})

/* The page of a store to the first object on it, where filling a new array takes its faults. */
static struct maybe compute_new_page(const struct field *field, const struct sample *sample)
{
    uint64_t address = sample->inputs[INPUT_ADDR].value;
    if (!address || field_datum(field->operands[1], sample).number != OP_STORE)
        return (struct maybe){0};
    const struct data_type *type =
        data_types_find(field->state, field_datum(field->operands[0], sample).number);
    /* Stores to a larger type are in the page's first object too often by chance. */
    bool first = type && type->size <= SMALLEST_PAGE / 4 && address % SMALLEST_PAGE < type->size;
    return (struct maybe){first ? address / SMALLEST_PAGE : 0, first};
}

static void leave_types(void *types G_GNUC_UNUSED)
{
}

static bool borrow_types(struct field *field, struct recording *recording, GError **error)
{
    field->free_state = leave_types;
    field->state = (void *)data_types_get(recording, error);
    return field->state;
}

static const struct attribute attribute_new_page = {
    .compute = compute_new_page,
    .inputs = INPUT_BIT(INPUT_ADDR),
    .operands = {&attribute_type_id, LOOK_UP(site, "op")},
    .prepare = borrow_types};

static const struct attribute attribute_faulted = {&table_site, .sql = "nullif(faulted, 0)"};

/* Hardware samples, imports and format 1 do not say which samples page faults took. */
static bool marks_faults(struct recording *recording)
{
    g_autofree char *found = sql_ask(recording->connection->db,
                                     "SELECT 1 FROM raw_site WHERE faulted AND samples LIMIT 1");
    return found;
}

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
    *layouts = (struct type_layouts){.types = data_types_get(summary->recording, error),
                                     .infers_faults = !marks_faults(summary->recording)};
    const struct attribute *fault =
        layouts->infers_faults ? &attribute_new_page : &attribute_faulted;
    return layouts->types &&
           costs_init_by(&layouts->by_type, summary, share,
                         (const struct attribute *[]){&attribute_type_id, NULL}, error) &&
           part_costs_init(&layouts->by_field, summary, share, &attribute_field_start, error) &&
           costs_init_by(&layouts->by_fault, summary, share,
                         (const struct attribute *[]){&attribute_type_id, &attribute_field_start,
                                                      fault, NULL},
                         error) &&
           (!data_types_have_members(layouts->types) ||
            part_costs_init(&layouts->by_member, summary, share, &attribute_field, error));
}

const struct key key_type_layouts = {.parts = {{&attribute_type_id, ASCENDING},
                                               {&attribute_field_start, ASCENDING},
                                               {&attribute_field, ASCENDING},
                                               {&attribute_faulted, ASCENDING}}};

void type_layouts_deinit(struct type_layouts *layouts)
{
    part_costs_deinit(&layouts->by_member);
    part_costs_deinit(&layouts->by_field);
    costs_deinit(&layouts->by_type);
    costs_deinit(&layouts->by_fault);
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

/* The part of a field's cost, from 0 to 1, that is page faults. An inferred one must be over half.
 */
static double find_fault_fraction(const struct type_layouts *layouts, const struct layout_row *row)
{
    const struct costs *by_fault = &layouts->by_fault;
    double overhead = 0;
    size_t pages = 0;
    for (size_t at = 0; at < by_fault->count; at++) {
        struct datum start = costs_value(by_fault, at, 1);
        if (!start.known || start.number != row->offset ||
            costs_value(by_fault, at, 0).number != row->type->id ||
            !costs_value(by_fault, at, 2).known)
            continue;
        struct cost cost = costs_of(by_fault, at);
        if (!layouts->infers_faults || cost.samples <= MOST_SAMPLES_OF_A_FAULT) {
            overhead += cost.overhead;
            pages++;
        }
    }
    bool is_sure =
        !layouts->infers_faults || (pages >= ENOUGH_NEW_PAGES && 2 * overhead > row->cost.overhead);
    return is_sure ? overhead / row->cost.overhead : 0;
}

/* Page faults make no field hot: whichever is written first takes them, wherever it lies. */
static double share_without_faults(const struct layout_row *row)
{
    return row ? row->share - row->fault_share : 0;
}

static void mark_hot_fields(const struct type_layouts *layouts, struct layout_row *rows,
                            size_t count, double overhead)
{
    double whole = 100;
    for (struct layout_row *row = rows; row < rows + count; row++) {
        row->share = overhead > 0 ? 100 * row->cost.overhead / overhead : 0;
        row->faults_are_inferred = layouts->infers_faults;
        if (row->kind == ROW_FIELD && row->cost.overhead > 0)
            row->fault_share = row->share * find_fault_fraction(layouts, row);
        whole -= row->fault_share;
    }
    for (double covered = 0; covered < HOT_PERCENT * whole / 100;) {
        struct layout_row *next = NULL;
        for (struct layout_row *row = rows; row < rows + count; row++)
            if (row->kind == ROW_FIELD && !row->is_hot &&
                share_without_faults(row) > share_without_faults(next))
                next = row;
        if (!next)
            return;
        next->is_hot = true;
        covered += share_without_faults(next);
    }
}

void type_layouts_append(const struct type_layouts *layouts, size_t number, GArray *rows)
{
    guint first = rows->len;
    add_type(layouts, rows,
             data_types_find(layouts->types, costs_value(&layouts->by_type, number, 0).number));
    mark_hot_fields(layouts, &g_array_index(rows, struct layout_row, first), rows->len - first,
                    costs_of(&layouts->by_type, number).overhead);
}
