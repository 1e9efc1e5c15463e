#include "analyze/html/layouts.h"

#include "analyze/types.h"

enum {
    MOST_TYPES = 24,
    MOST_BYTES = 200000,
    /* In a type with more, each run of fields between the leading ones is one entry. */
    MOST_FIELDS_SPELLED_OUT = 32,
    MOST_LEADING_FIELDS = 64,
};

static const struct key by_field = {
    .parts = {{&attribute_type_id, ASCENDING}, {&attribute_field, ASCENDING}}};

struct usage {
    const struct data_type *type;
    struct sums sums;
    GHashTable *rows;    /* Of the groups, by field name. */
    GHashTable *leading; /* The names of the costliest fields. */
};

static void usage_clear(void *data)
{
    struct usage *usage = data;
    g_hash_table_unref(usage->rows);
    g_hash_table_unref(usage->leading);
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
            struct usage unused = {type, .rows = g_hash_table_new(g_str_hash, g_str_equal),
                                   .leading = g_hash_table_new(g_str_hash, g_str_equal)};
            numbers[type->id] = g_array_append_val(usages, unused)->len;
        }
        struct usage *usage = &g_array_index(usages, struct usage, numbers[type->id] - 1);
        struct sums sums = groups_sums(groups, row);
        sums_add(&usage->sums, &sums, true);
        const char *field = groups_part(groups, row, 0, 1).text;
        if (field)
            g_hash_table_insert(usage->rows, (void *)field, (void *)row);
        if (field && g_hash_table_size(usage->leading) < MOST_LEADING_FIELDS)
            g_hash_table_add(usage->leading, (void *)field);
    }
    return usages;
}

static int costliest_first(const void *left, const void *right, void *summary)
{
    double a = ranked_cost(summary, &((const struct usage *)left)->sums);
    double b = ranked_cost(summary, &((const struct usage *)right)->sums);
    return (a < b) - (a > b);
}

/* One field, or a run of them. */
static json_t *describe_fields(const struct summary *summary, const struct groups *groups,
                               const struct usage *usage, const struct type_field *first,
                               const struct type_field *last)
{
    struct sums sums = {0};
    uint64_t used = 0;
    const uint64_t *row = NULL;
    for (const struct type_field *field = first; field <= last; field++) {
        row = g_hash_table_lookup(usage->rows, field->name);
        struct sums own = row ? groups_sums(groups, row) : (struct sums){0};
        sums_add(&sums, &own, true);
        used += row ? field->size : 0;
    }
    json_t *entry =
        json_pack("{sIsosososIso}", "count", (json_int_t)(last - first + 1), "offset",
                  value_number((double)first->offset), "size",
                  value_number((double)(last->offset + last->size - first->offset)), "used",
                  value_number((double)used), "samples", (json_int_t)sums.samples, "cost",
                  value_number(ranked_cost(summary, &sums)));
    if (first != last)
        return entry;
    json_object_set_new(entry, "name", value_name(first->name));
    json_object_set_new(entry, "type", value_name(first->type_name));
    if (row) {
        struct cell mean = groups_cell(groups, row, (struct column_ref){false, 1}, NULL);
        json_object_set_new(entry, "mean",
                            mean.kind == CELL_NONE ? json_null() : value_number(mean.real));
    }
    return entry;
}

static bool stands_alone(const struct usage *usage, const struct type_field *field)
{
    return usage->type->field_count <= MOST_FIELDS_SPELLED_OUT ||
           g_hash_table_contains(usage->leading, field->name);
}

static json_t *describe_type(const struct summary *summary, const struct groups *groups,
                             const struct usage *usage)
{
    const struct data_type *type = usage->type;
    const struct type_field *end = type->fields + type->field_count;
    json_t *entries = json_array();
    for (const struct type_field *first = type->fields, *last; first < end; first = last + 1) {
        for (last = first;
             last + 1 < end && !stands_alone(usage, last) && !stands_alone(usage, last + 1);)
            last++;
        json_array_append_new(entries, describe_fields(summary, groups, usage, first, last));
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
