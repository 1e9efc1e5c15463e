#include "analyze/model/costs.h"

enum {
    OVERHEAD,
    MEAN,
};

bool costs_init(struct costs *costs, const struct summary *summary,
                const struct attribute *const *attributes, GError **error)
{
    return costs_init_by(costs, summary, "overhead", attributes, error);
}

bool costs_init_by(struct costs *costs, const struct summary *summary, const char *share,
                   const struct attribute *const *attributes, GError **error)
{
    size_t count = 0;
    while (attributes[count])
        count++;
    *costs = (struct costs){g_new0(struct key, count), g_ptr_array_new(),
                            .measures = measures_named(share)};
    g_ptr_array_add(costs->measures, (void *)summary_mean(summary));
    for (size_t at = 0; at < count; at++) {
        costs->keys[at].parts[0].attribute = attributes[at];
        g_ptr_array_add(costs->key_list, &costs->keys[at]);
    }
    costs->groups = summary_rank(summary, costs->key_list, costs->measures, error);
    costs->count = costs->groups ? costs->groups->tables[0].count : 0;
    return costs->groups;
}

void costs_deinit(struct costs *costs)
{
    g_clear_pointer(&costs->groups, groups_destroy);
    g_clear_pointer(&costs->measures, g_ptr_array_unref);
    g_clear_pointer(&costs->key_list, g_ptr_array_unref);
    g_clear_pointer(&costs->keys, g_free);
}

struct datum costs_value(const struct costs *costs, size_t row, uint32_t attribute)
{
    return groups_part(costs->groups, groups_row(costs->groups, row), attribute, 0);
}

struct cost costs_of(const struct costs *costs, size_t number)
{
    const uint64_t *row = groups_row(costs->groups, number);
    struct cell overhead =
        groups_cell(costs->groups, row, (struct column_ref){false, OVERHEAD}, NULL);
    struct cell mean = groups_cell(costs->groups, row, (struct column_ref){false, MEAN}, NULL);
    return (struct cost){overhead.kind ? overhead.real : 0, groups_sums(costs->groups, row).samples,
                         mean.kind && mean.real > 0 ? mean : cell_none()};
}
