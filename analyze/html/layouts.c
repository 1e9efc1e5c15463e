#include "analyze/html/layouts.h"

#include "analyze/types.h"

enum {
    MOST_TYPES = 24,
    MOST_BYTES = 200000,
    /* In a type with more, each run of fields without samples is one entry. */
    MOST_FIELDS_SPELLED_OUT = 32,
    MOST_ENTRIES = 200,
};

static const struct key by_field = {
    .parts = {{&attribute_type_id, ASCENDING}, {&attribute_field, ASCENDING}}};

struct usage {
    const struct data_type *type;
    struct sums sums;
    GHashTable *rows; /* Of the groups, by field name. */
};

static void usage_clear(void *data)
{
    g_hash_table_unref(((struct usage *)data)->rows);
}

static GArray *find_usages(const struct groups *groups, const struct data_types *types)
{
    GArray *usages = g_array_new(false, false, sizeof(struct usage));
    g_array_set_clear_func(usages, usage_clear);
    g_autofree guint *numbers = g_new0(guint, data_types_id_limit(types) + 1UL); /* From 1. */
    for (size_t at = 0; at < groups->tables[0].count; at++) {
        const uint64_t *row = groups_row(groups, at);
        const struct data_type *type =
            data_types_find(types, groups_part(groups, row, 0, 0).number);
        if (!type || !type->field_count)
            continue;
        if (!numbers[type->id]) {
            struct usage unused = {type, .rows = g_hash_table_new(g_str_hash, g_str_equal)};
            numbers[type->id] = g_array_append_val(usages, unused)->len;
        }
        struct usage *usage = &g_array_index(usages, struct usage, numbers[type->id] - 1);
        struct sums sums = groups_sums(groups, row);
        sums_add(&usage->sums, &sums, true);
        const char *field = groups_part(groups, row, 0, 1).text;
        if (field)
            g_hash_table_insert(usage->rows, (void *)field, (void *)row);
    }
    return usages;
}

static int costliest_first(const void *left, const void *right, void *summary)
{
    double a = ranked_cost(summary, &((const struct usage *)left)->sums);
    double b = ranked_cost(summary, &((const struct usage *)right)->sums);
    return (a < b) - (a > b);
}

/* `row` is NULL for a field without samples. */
static json_t *describe_field(const struct summary *summary, const struct groups *groups,
                              const struct type_field *field, const uint64_t *row)
{
    struct sums sums = row ? groups_sums(groups, row) : (struct sums){0};
    struct cell mean =
        row ? groups_cell(groups, row, (struct column_ref){false, 1}, NULL) : cell_none();
    return json_pack("{sososososIsoso}", "name", value_name(field->name), "type",
                     value_name(field->type_name), "offset", value_number((double)field->offset),
                     "size", value_number((double)field->size), "samples", (json_int_t)sums.samples,
                     "cost", value_number(ranked_cost(summary, &sums)), "mean",
                     mean.kind == CELL_NONE ? json_null() : value_number(mean.real));
}

static json_t *describe_type(const struct summary *summary, const struct groups *groups,
                             const struct usage *usage)
{
    const struct data_type *type = usage->type;
    const struct type_field *end = type->fields + type->field_count;
    bool abridged = type->field_count > MOST_FIELDS_SPELLED_OUT;
    json_t *entries = json_array();
    for (const struct type_field *field = type->fields, *next; field < end; field = next) {
        const uint64_t *row = g_hash_table_lookup(usage->rows, field->name);
        bool is_last = json_array_size(entries) == MOST_ENTRIES;
        next = is_last ? end : field + 1;
        while (abridged && !row && next < end && !g_hash_table_contains(usage->rows, next->name))
            next++;
        json_array_append_new(
            entries, next == field + 1
                         ? describe_field(summary, groups, field, row)
                         : json_pack("{sIsoso}", "count", (json_int_t)(next - field), "offset",
                                     value_number((double)field->offset), "size",
                                     value_number((double)(next[-1].offset + next[-1].size -
                                                           field->offset))));
    }
    return json_pack("{sosososo}", "name", value_name(type->name), "size",
                     value_number((double)type->size), "cost",
                     value_number(ranked_cost(summary, &usage->sums)), "fields", entries);
}

bool layouts_describe(json_t *section, const struct summary *summary, unsigned portions,
                      GError **error)
{
    json_t *list = json_array();
    json_object_set_new(section, "types", list);
    const struct data_types *types = data_types_get(summary->recording, error);
    if (!types || data_types_id_limit(types) <= 1)
        return types;

    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) measures = measures_named(summary_share(summary));
    g_ptr_array_add(keys, (void *)&by_field);
    g_ptr_array_add(measures, (void *)summary_mean(summary));
    g_autoptr(groups_t) groups = summary_rank(summary, keys, measures, error);
    if (!groups)
        return false;
    g_autoptr(GArray) usages = find_usages(groups, types);
    g_array_sort_with_data(usages, costliest_first, (void *)summary);
    guint count = 0;
    while (count < MIN(usages->len, MOST_TYPES) && value_size(list) < MOST_BYTES / portions)
        json_array_append_new(
            list, describe_type(summary, groups, &g_array_index(usages, struct usage, count++)));
    json_object_set_new(section, "foldedTypes", json_integer(usages->len - count));
    return true;
}
