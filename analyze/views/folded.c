/* A line for each stack, "command;outer;inner COST", as flame graph tools read them. */
#include <inttypes.h>

#include "analyze/model/calls/paths.h"
#include "analyze/views/view.h"

struct stack_folder {
    struct paths paths;
    const struct recording *recording;
    bool names_events;
    GTree *costs; /* A line's frames to its uint64_t cost. */
    GString *line;
    GString *scratch;
    GArray *path;
};

static void append_frame(GString *line, const char *text)
{
    size_t start = line->len + (line->len > 0);
    g_string_append_printf(line, "%s%s", line->len ? ";" : "", *text ? text : "\"\"");
    g_strdelimit(line->str + start, ";", ':');
}

static void append_key(struct stack_folder *folder, const uint64_t *row, uint32_t key)
{
    struct cell cell = groups_cell(folder->paths.groups, row, (struct column_ref){true, key},
                                   &(struct label){folder->scratch, false});
    char number[24];
    g_snprintf(number, sizeof(number), "%" PRId64, cell.integer);
    append_frame(folder->line, cell.kind == CELL_TEXT || cell.kind == CELL_WORD ? cell.text
                               : cell.kind == CELL_INTEGER                      ? number
                                                                                : "N/A");
}

static void add_row(struct stack_folder *folder, uint32_t event, const uint64_t *row)
{
    GString *line = g_string_truncate(folder->line, 0);
    if (folder->names_events)
        append_frame(line, folder->recording->events[event].name);
    append_key(folder, row, 1);
    paths_expand(&folder->paths, row, g_array_set_size(folder->path, 0));
    for (guint at = folder->path->len; at--;) {
        const struct function *function =
            paths_function(&folder->paths, g_array_index(folder->path, uint32_t, at));
        const char *binary = function->binary ?: "unknown";
        g_autofree char *unnamed =
            function->name ? NULL : g_strdup_printf(*binary == '[' ? "%s" : "[%s]", binary);
        append_frame(line, function->name ?: unnamed);
    }
    for (uint32_t key = 2; key < folder->paths.keys->len; key++)
        append_key(folder, row, key);

    uint64_t *cost = g_tree_lookup(folder->costs, line->str);
    if (!cost)
        g_tree_insert(folder->costs, g_strdup(line->str), cost = g_new0(uint64_t, 1));
    *cost += groups_sums(folder->paths.groups, row).cost;
}

static bool fill(struct row_sink *sink, void *costs, GError **error G_GNUC_UNUSED)
{
    for (GTreeNode *node = g_tree_node_first(costs); node && !sink->stopped;
         node = g_tree_node_next(node)) {
        sink_put(sink, cell_text(g_tree_node_key(node)));
        sink_put(sink, cell_integer(*(const uint64_t *)g_tree_node_value(node)));
    }
    return true;
}

static int compare_lines(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return strcmp(left, right);
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    g_autoptr(GPtrArray) keys = keys_named("comm");
    /* Every line has the command and the function already. */
    for (guint at = 0;
         (request->settings->sort || request->settings->type_profile) && at < request->keys->len;
         at++) {
        const struct key *key = request->keys->pdata[at];
        if (key != key_find("comm", false) && key != key_find("sym", false))
            g_ptr_array_add(keys, (void *)key);
    }
    GTree *costs =
        report_own(report, g_tree_new_full(compare_lines, NULL, g_free, g_free), g_tree_unref);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
    struct stack_folder folder = {
        .recording = recording, .costs = costs, .line = line, .scratch = scratch, .path = path};

    bool grouped = paths_init(&folder.paths, recording, &request->selection, keys, error);
    const struct groups *groups = folder.paths.groups;
    for (size_t event = 0, shown = 0; grouped && event < groups->table_count; event++)
        folder.names_events |= groups->tables[event].count && shown++;
    for (uint32_t event = 0; grouped && event < groups->table_count; event++)
        for (size_t at = 0; at < groups->tables[event].count; at++)
            add_row(&folder, event, groups_row(groups, groups->tables[event].first + at));
    if (grouped && !recording_meta_number(recording, "call_chains"))
        report_add_caption(report, "The recording has no call chains; record with -g");
    report_unmatched_filters(report, recording, request);
    static const struct table_column columns[] = {{.name = "stack"}, {.name = "cost"}};
    report_add_table(report, TABLE_HEADERLESS, columns, G_N_ELEMENTS(columns), fill, costs);
    paths_deinit(&folder.paths);
    return grouped;
}

const struct view view_folded = {
    .selected_by = OPTION_FOLDED,
    .takes = OPTION_CALLS | OPTION_SORT | OPTION_TYPE_PROFILE | OPTION_FORMAT | OPTION_STDIO |
             OPTION_FILTER,
    .build = build,
    .needs = needs_samples,
};
