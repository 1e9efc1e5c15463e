/* Each level is a query of its own, so that its percentiles are those of its own samples. */
#include "analyze/views/hierarchy.h"

#include "util/intern.h"

enum {
    /* The parent's number, which parts are known, and their values. */
    PATH_WORDS = 2 + MOST_PARTS,
    INDENT = 3,
};

static const uint32_t NO_ROW = UINT32_MAX;

/* Rows go by their numbers in the level's groups. */
struct hierarchy_level {
    GPtrArray *keys;
    GArray *order;
    struct groups *owned; /* NULL at the leaves. */
    const struct groups *groups;
    struct interner paths;
    uint32_t *first_under; /* By the parent's number or, at the top, by table. */
    uint32_t *next;
};

struct hierarchy {
    struct hierarchy_level *levels;
    uint32_t depth;
};

/* The number that a row's ancestor at `depth` has or, if that level is new, is given. */
static uint32_t follow_path(struct hierarchy_level *levels, uint32_t depth,
                            const struct groups *groups, const uint64_t *row, uint32_t parent)
{
    uint64_t words[PATH_WORDS] = {parent};
    for (size_t part = 0; part < key_part_count(groups->query.keys->pdata[depth]); part++) {
        struct datum datum = groups_part(groups, row, depth, part);
        words[1] |= (uint64_t)datum.known << part;
        words[2 + part] = !datum.known ? 0 : datum.text ? (uintptr_t)datum.text : datum.number;
    }
    bool added;
    return interner_add(&levels[depth].paths, words, PATH_WORDS, &added);
}

static void link_level(struct hierarchy_level *levels, uint32_t depth)
{
    struct hierarchy_level *level = &levels[depth];
    const struct groups *groups = level->groups;
    size_t parents = depth ? levels[depth - 1].groups->rows.count : groups->table_count;
    level->next = g_new(uint32_t, groups->rows.count);
    level->first_under =
        memset(g_new(uint32_t, parents + 1), 0xff, (parents + 1) * sizeof(uint32_t));

    for (uint32_t table = 0; table < groups->table_count; table++) {
        size_t first = groups->tables[table].first;
        for (size_t number = first; number < first + groups->tables[table].count; number++) {
            uint32_t parent = table;
            for (uint32_t above = 0; above < depth; above++)
                parent = follow_path(levels, above, groups, groups_row(groups, number), parent);
            follow_path(levels, depth, groups, groups_row(groups, number), parent);
            level->next[number] = MIN(parent, parents);
        }
    }
    for (size_t number = groups->rows.count; number--;) {
        uint32_t parent = level->next[number];
        level->next[number] = level->first_under[parent];
        level->first_under[parent] = number;
    }
}

static struct groups *group_level(struct recording *recording, const struct query *whole,
                                  struct hierarchy_level *level, uint32_t depth, GError **error)
{
    for (uint32_t at = 0; at <= depth; at++)
        g_ptr_array_add(level->keys, whole->keys->pdata[at]);
    for (size_t at = 0; at < whole->order_length; at++)
        if (!whole->order[at].column.is_key || whole->order[at].column.index <= depth)
            g_array_append_val(level->order, whole->order[at]);
    struct query query = *whole;
    query.keys = level->keys;
    query.order = (const struct order_term *)level->order->data;
    query.order_length = level->order->len;
    return groups_create(recording, &query, error);
}

struct hierarchy *hierarchy_create(struct recording *recording, const struct groups *leaves,
                                   GError **error)
{
    uint32_t key_count = leaves->query.keys->len;
    g_autoptr(hierarchy_t) hierarchy = g_new0(struct hierarchy, 1);
    hierarchy->levels = g_new0(struct hierarchy_level, key_count);
    for (uint32_t depth = 0; depth < key_count; depth++) {
        struct hierarchy_level *level = &hierarchy->levels[hierarchy->depth++];
        level->keys = g_ptr_array_new();
        level->order = g_array_new(false, false, sizeof(struct order_term));
        interner_init(&level->paths, PATH_WORDS);
        if (depth + 1 < key_count &&
            !(level->owned = group_level(recording, &leaves->query, level, depth, error)))
            return NULL;
        level->groups = level->owned ?: leaves;
        link_level(hierarchy->levels, depth);
    }
    return g_steal_pointer(&hierarchy);
}

void hierarchy_destroy(struct hierarchy *hierarchy)
{
    if (!hierarchy)
        return;
    for (uint32_t depth = 0; depth < hierarchy->depth; depth++) {
        struct hierarchy_level *level = &hierarchy->levels[depth];
        groups_destroy(level->owned);
        g_ptr_array_unref(level->keys);
        g_array_unref(level->order);
        interner_deinit(&level->paths);
        g_free(level->first_under);
        g_free(level->next);
    }
    g_free(hierarchy->levels);
    g_free(hierarchy);
}

struct hierarchy_walk {
    const struct hierarchy *hierarchy;
    const struct group_layout *what;
    bool indented; /* All keys share the last column. Otherwise a row repeats its parents' keys. */
    size_t table;
    struct label label;
    GString *line;
};

static void put_row(struct row_sink *sink, const struct hierarchy_walk *walk, uint32_t depth,
                    const uint64_t *row)
{
    const struct group_layout *what = walk->what;
    const struct groups *groups = walk->hierarchy->levels[depth].groups;
    if (what->names_events)
        sink_put(sink, cell_text(what->recording->events[walk->table].name));
    if (!walk->indented)
        sink_put(sink, cell_integer(depth + 1));
    for (size_t at = 0; at < what->column_count; at++) {
        struct column_ref column = what->columns[at];
        if (column.is_key && walk->indented)
            continue;
        sink_put(sink, column.is_key && column.index > depth
                           ? cell_none()
                           : groups_cell(groups, row, column, &walk->label));
    }
    if (!walk->indented)
        return;
    g_string_printf(walk->line, "%*s", (int)(INDENT * depth), "");
    cell_append(walk->line,
                groups_cell(groups, row, (struct column_ref){true, depth}, &walk->label));
    sink_put(sink, cell_text(walk->line->str));
}

static void put_rows(struct row_sink *sink, const struct hierarchy_walk *walk, uint32_t depth,
                     uint32_t parent)
{
    const struct hierarchy_level *level = &walk->hierarchy->levels[depth];
    const struct groups *groups = level->groups;
    uint64_t left = walk->what->limit ?: UINT64_MAX;
    double least = walk->what->percent_limit / 100 * (double)groups->tables[walk->table].total.cost;
    for (uint32_t number = level->first_under[parent]; number != NO_ROW && left && !sink->stopped;
         number = level->next[number]) {
        const uint64_t *row = groups_row(groups, number);
        if ((double)groups_sums(groups, row).cost < least)
            continue;
        put_row(sink, walk, depth, row);
        if (depth + 1 < walk->hierarchy->depth)
            put_rows(sink, walk, depth + 1, number);
        left--;
    }
}

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    struct hierarchy_walk *walk = data;
    const struct group_layout *what = walk->what;
    for (walk->table = what->first_table; walk->table < what->first_table + what->table_count;
         walk->table++)
        put_rows(sink, walk, 0, walk->table);
    return true;
}

void hierarchy_add(const struct hierarchy *hierarchy, const struct group_layout *what,
                   struct report *report)
{
    bool text = report->shape != SHAPE_DATA;
    GString *titles = report_new_string(report);
    struct hierarchy_walk walk = {hierarchy, what, report->shape == SHAPE_ALIGNED,
                                  .label = {report_new_string(report), text},
                                  report_new_string(report)};

    g_autofree struct table_column *columns = g_new(struct table_column, what->column_count + 2);
    size_t count = 0;
    if (what->names_events)
        columns[count++] = (struct table_column){"event", .header = "Event"};
    if (!walk.indented)
        columns[count++] = (struct table_column){"level", .header = "Level"};
    for (size_t at = 0; at < what->column_count; at++)
        if (!what->columns[at].is_key || !walk.indented)
            columns[count++] = group_table_column(what, what->columns[at]);
    for (uint32_t depth = 0; depth < hierarchy->depth; depth++) {
        const char *title = group_table_column(what, (struct column_ref){true, depth}).header;
        g_string_append_printf(titles, "%s%s", depth ? " / " : "", title + strspn(title, " "));
    }
    if (walk.indented)
        columns[count++] = (struct table_column){.header = titles->str};
    report_add_table(report, TABLE_AS_PERF, columns, count, fill, report_copy(report, &walk));
}
