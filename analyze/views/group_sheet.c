#include "analyze/views/group_sheet.h"

enum {
    OVERHEAD_WIDTH = 8,
    COUNT_WIDTH = 12,
    /* Rows lie in the order of their keys, so each is a cache miss unless it is fetched early. */
    FETCH_AHEAD = 8,
};

struct filler {
    const struct group_sheet *what;
    struct fingerprint *fingerprints;
    struct label label;
};

static void put_row(struct sheet *sheet, const struct filler *filler, const uint64_t *row)
{
    const struct group_sheet *what = filler->what;
    for (size_t at = 0; at < what->column_count; at++) {
        const struct fingerprint *fingerprint = &filler->fingerprints[at];
        if (!fingerprint->exists || !sheet_put_again(sheet, fingerprint_of(fingerprint, row)))
            sheet_put(sheet, groups_cell(what->groups, row, what->columns[at], &filler->label));
    }
}

static void put_table(struct sheet *sheet, const struct filler *filler, size_t index)
{
    const struct group_sheet *what = filler->what;
    const struct groups *groups = what->groups;
    const struct group_table *table = &groups->tables[index];
    uint64_t left = what->limit ?: UINT64_MAX;
    double least_cost = what->percent_limit / 100 * (double)table->total.cost;

    for (size_t at = 0; at < table->count && left && !sheet_has_failed(sheet); at++) {
        const uint64_t *row = groups_row(groups, table->first + at);
        if (at + FETCH_AHEAD < table->count) {
            const uint64_t *later = groups_row(groups, table->first + at + FETCH_AHEAD);
            __builtin_prefetch(later);
            __builtin_prefetch(later + groups->rows.stride - 1);
        }
        if (least_cost > 0 && (double)groups_sums(groups, row).cost < least_cost)
            continue;
        if (what->names_events && !sheet_put_again(sheet, 0))
            sheet_put(sheet, cell_text(what->recording->events[index].name));
        put_row(sheet, filler, row);
        left--;
    }
}

static bool fill(struct sheet *sheet, void *data, GError **error G_GNUC_UNUSED)
{
    const struct filler *filler = data;
    for (size_t at = 0; at < filler->what->table_count; at++) {
        put_table(sheet, filler, filler->what->first_table + at);
        sheet_forget(sheet);
    }
    return true;
}

struct sheet_column group_sheet_column(const struct group_sheet *what, struct column_ref column)
{
    const struct query *query = &what->groups->query;
    if (column.is_key) {
        const struct key *key = query->keys->pdata[column.index];
        return (struct sheet_column){key->name, key_header(key, what->recording->arch),
                                     key->least_width, false};
    }
    const struct measure *measure = query->measures->pdata[column.index];
    bool count = measure->kind == MEASURE_SAMPLES || measure->kind == MEASURE_COST;
    return (struct sheet_column){measure->name, measure->header,
                                 count ? COUNT_WIDTH : OVERHEAD_WIDTH, true};
}

bool group_sheet_write(const struct group_sheet *what, struct output *output, GError **error)
{
    g_autofree struct sheet_column *columns = g_new(struct sheet_column, what->column_count + 1);
    g_autofree struct fingerprint *fingerprints = g_new(struct fingerprint, what->column_count);
    g_autoptr(GString) scratch = g_string_new(NULL);

    columns[0] = (struct sheet_column){"event", .header = "Event"};
    for (size_t at = 0; at < what->column_count; at++) {
        columns[at + 1] = group_sheet_column(what, what->columns[at]);
        fingerprints[at] = groups_fingerprint(what->groups, what->columns[at]);
    }
    struct filler filler = {what, fingerprints, {scratch, output->settings.format == FORMAT_TABLE}};
    return sheet_write(output, SHEET_AS_PERF, columns + !what->names_events,
                       what->column_count + what->names_events, fill, &filler, error);
}
