#include "analyze/views/group_table.h"

enum {
    OVERHEAD_WIDTH = 8,
    COUNT_WIDTH = 12,
    /* Rows lie in the order of their keys, so each is a cache miss unless it is fetched early. */
    FETCH_AHEAD = 8,
};

struct group_filler {
    const struct group_layout *what;
    struct fingerprint *fingerprints;
    struct label label;
};

static void put_row(struct row_sink *sink, const struct group_filler *filler, const uint64_t *row)
{
    const struct group_layout *what = filler->what;
    for (size_t at = 0; at < what->column_count; at++) {
        const struct fingerprint *fingerprint = &filler->fingerprints[at];
        if (!fingerprint->exists || !sink_repeat(sink, fingerprint_of(fingerprint, row)))
            sink_put(sink, groups_cell(what->groups, row, what->columns[at], &filler->label));
    }
}

static void put_table(struct row_sink *sink, const struct group_filler *filler, size_t index)
{
    const struct group_layout *what = filler->what;
    const struct groups *groups = what->groups;
    const struct group_table *table = &groups->tables[index];
    uint64_t left = what->limit ?: UINT64_MAX;
    double least_cost = what->percent_limit / 100 * (double)table->total.cost;

    for (size_t at = 0; at < table->count && left && !sink->stopped; at++) {
        const uint64_t *row = groups_row(groups, table->first + at);
        if (at + FETCH_AHEAD < table->count) {
            const uint64_t *later = groups_row(groups, table->first + at + FETCH_AHEAD);
            __builtin_prefetch(later);
            __builtin_prefetch(later + groups->rows.stride - 1);
        }
        if (least_cost > 0 && (double)groups_sums(groups, row).cost < least_cost)
            continue;
        if (sink->begin_group)
            sink->begin_group(sink, groups, row);
        if (what->names_events && !sink_repeat(sink, 0))
            sink_put(sink, cell_text(what->recording->events[index].name));
        put_row(sink, filler, row);
        left--;
    }
}

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    const struct group_filler *filler = data;
    for (size_t at = 0; at < filler->what->table_count; at++) {
        put_table(sink, filler, filler->what->first_table + at);
        sink_forget(sink);
    }
    return true;
}

struct table_column group_table_column(const struct group_layout *what, struct column_ref column)
{
    const struct query *query = &what->groups->query;
    if (column.is_key) {
        const struct key *key = query->keys->pdata[column.index];
        return (struct table_column){key->name, key_header(key, what->recording->arch),
                                     key->least_width, false};
    }
    const struct measure *measure = query->measures->pdata[column.index];
    bool count = measure->kind == MEASURE_SAMPLES || measure->kind == MEASURE_COST;
    return (struct table_column){measure->name, measure->header,
                                 count ? COUNT_WIDTH : OVERHEAD_WIDTH, true};
}

void group_table_add(const struct group_layout *what, struct report *report)
{
    g_autofree struct table_column *columns = g_new(struct table_column, what->column_count + 1);
    struct group_filler filler = {
        what,
        report_own(report, g_new(struct fingerprint, what->column_count), g_free),
        {report_new_string(report), report->shape != SHAPE_DATA}};
    columns[0] = (struct table_column){"event", .header = "Event"};
    for (size_t at = 0; at < what->column_count; at++) {
        columns[at + 1] = group_table_column(what, what->columns[at]);
        filler.fingerprints[at] = groups_fingerprint(what->groups, what->columns[at]);
    }
    report_add_table(report, TABLE_AS_PERF, columns + !what->names_events,
                     what->column_count + what->names_events, fill, report_copy(report, &filler));
}
