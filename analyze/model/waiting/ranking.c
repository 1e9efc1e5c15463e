#include "analyze/model/waiting/ranking.h"

#include <math.h>

enum {
    MAIN_ACCESS = BY_CPU_TIME + 1,
    LEAST_PERCENT = 5,
};

bool time_ranking_init(struct time_ranking *ranking, struct recording *recording,
                       const struct selection *selection, const GPtrArray *keys,
                       enum time_order order, const struct measure *extra, GError **error)
{
    static const struct order_term orders[] = {{.column.index = BY_WAITING},
                                               {.column.index = BY_CPU_TIME}};
    const struct measure *measures[] = {
        [BY_WAITING] = &measure_wait,
        [BY_CPU_TIME] = &measure_cpu_time,
        [MAIN_ACCESS] = &measure_main_access,
        [TIME_RANKING_EXTRA] = extra,
    };
    *ranking = (struct time_ranking){.waiting = waiting_of(recording, error),
                                     .measures = g_ptr_array_new(),
                                     .events = g_new0(bool, recording->event_count + 1UL)};
    if (!ranking->waiting)
        return false;
    for (size_t at = 0; at < G_N_ELEMENTS(measures) && measures[at]; at++)
        g_ptr_array_add(ranking->measures, (void *)measures[at]);
    for (uint32_t at = 0; at < recording->event_count; at++)
        ranking->events[at] = recording->events[at].source != SOURCE_OTHER;
    struct query query = {keys, ranking->measures, &orders[order], 1, selection, ranking->events};
    ranking->groups = groups_create(recording, &query, error);
    ranking->count = ranking->groups ? ranking->groups->tables[0].count : 0;
    return ranking->groups;
}

void time_ranking_deinit(struct time_ranking *ranking)
{
    g_clear_pointer(&ranking->groups, groups_destroy);
    g_clear_pointer(&ranking->measures, g_ptr_array_unref);
    g_clear_pointer(&ranking->events, g_free);
}

static double percent_at(const struct groups *groups, const uint64_t *row, uint32_t measure)
{
    struct cell cell = groups_cell(groups, row, (struct column_ref){false, measure}, NULL);
    return cell.kind == CELL_NONE ? NAN : cell.real;
}

struct row_time time_ranking_row(const struct time_ranking *ranking, size_t number)
{
    const struct groups *groups = ranking->groups;
    const uint64_t *row = groups_row(groups, number);
    return (struct row_time){percent_at(groups, row, BY_WAITING),
                             percent_at(groups, row, BY_CPU_TIME),
                             main_access_of(ranking->waiting, groups, row, MAIN_ACCESS)};
}

bool is_worth_ranking_by_waiting(const struct time_split *split)
{
    return split->ticks >= FEWEST_TICKS_TO_RANK &&
           100 * time_split_waiting(split) >= LEAST_PERCENT * split->total;
}
