/* Each function's own cost and that of all that it calls, and the trees of calls under it. */
#include <math.h>
#include <stdlib.h>

#include "analyze/engine/attributes.h"
#include "analyze/findings/notes.h"
#include "analyze/model/calls/paths.h"
#include "analyze/model/waiting/columns.h"
#include "analyze/views/view.h"
#include "util/error.h"
#include "util/order.h"
#include "util/text.h"

#define USUAL_THRESHOLD 0.5

/* A call path, and a position on it. Position 0 is the sampled function. */
struct path_cursor {
    uint64_t cost;
    uint32_t first; /* In the pool. */
    uint32_t length;
    uint32_t at;
    uint32_t function; /* At that place. */
};

/* A function's totals, or a tree's branch with the cursors that have reached it. */
struct call_branch {
    uint64_t children;
    uint64_t self;
    uint32_t function;
    guint first_cursor, cursor_count;
};

struct call_row {
    struct call_branch branch;
    uint32_t event;
    unsigned depth;
};

struct calls {
    const struct recording *recording;
    const struct settings *settings;
    struct paths paths;
    GPtrArray *wanted; /* The filters on symbols, which choose functions and not samples. */
    bool goes_up;
    bool as_text;
    bool names_events;
    double cpu_ns; /* If the cost is the waiting, its whole; else 0. */
    GArray *lines;

    /* Of the event in hand. */
    uint32_t event;
    GArray *pool;    /* uint32_t: the paths' functions. */
    GArray *cursors; /* One for each path. */
};

static double percent_of(const struct calls *calls, uint32_t event, uint64_t cost)
{
    double whole = calls->cpu_ns ?: (double)calls->paths.groups->tables[event].total.cost;
    return 100 * (double)cost / MAX(whole, 1);
}

static uint64_t path_cost(const struct calls *calls, const uint64_t *row)
{
    const struct groups *groups = calls->paths.groups;
    return calls->cpu_ns ? (uint64_t)llround(groups_spread(groups, row, PATH_SECOND_MEASURE))
                         : groups_sums(groups, row).cost;
}

static uint32_t function_on(const struct calls *calls, const struct path_cursor *cursor,
                            uint32_t at)
{
    return g_array_index(calls->pool, uint32_t, cursor->first + at);
}

static int compare_branches(const void *left, const void *right, void *context)
{
    const struct call_branch *a = left, *b = right;
    const struct calls *calls = context;
    if (calls->settings->calls.no_children && a->self != b->self)
        return a->self < b->self ? 1 : -1;
    if (a->children != b->children)
        return a->children < b->children ? 1 : -1;
    return g_strcmp0(paths_function(&calls->paths, a->function)->name,
                     paths_function(&calls->paths, b->function)->name);
}

static int compare_cursors(const void *left, const void *right)
{
    const struct path_cursor *a = left, *b = right;
    return COMPARE(a->function, b->function);
}

static void add_line(struct calls *calls, const struct call_branch *branch, unsigned depth)
{
    struct call_row line = {*branch, calls->event, depth};
    g_array_append_val(calls->lines, line);
}

/*
 * Advances the cursors by one call, drops those at their path's end, and returns how many are left.
 */
static guint step(const struct calls *calls, struct path_cursor *cursors, guint count)
{
    guint kept = 0;
    for (guint at = 0; at < count; at++) {
        struct path_cursor cursor = cursors[at];
        cursor.at += calls->goes_up ? 1 : -1;
        if (cursor.at >= cursor.length)
            continue;
        cursor.function = function_on(calls, &cursor, cursor.at);
        cursors[kept++] = cursor;
    }
    qsort(cursors, kept, sizeof(*cursors), compare_cursors);
    return kept;
}

/* Self is the cost in the branch's own function or, going up, in the function at the tree's top. */
static void add_branches(struct calls *calls, struct path_cursor *cursors, guint count,
                         unsigned depth)
{
    const struct call_settings *settings = &calls->settings->calls;
    g_autoptr(GArray) branches = g_array_new(false, false, sizeof(struct call_branch));
    count = step(calls, cursors, count);
    for (guint at = 0; at < count;) {
        struct call_branch branch = {.function = cursors[at].function, .first_cursor = at};
        for (; at < count && cursors[at].function == branch.function; at++, branch.cursor_count++) {
            branch.children += cursors[at].cost;
            branch.self += cursors[at].at == (calls->goes_up ? depth : 0) ? cursors[at].cost : 0;
        }
        if (percent_of(calls, calls->event, branch.children) >=
            (settings->has_threshold ? settings->threshold : USUAL_THRESHOLD))
            g_array_append_val(branches, branch);
    }
    g_array_sort_with_data(branches, compare_branches, calls);
    for (guint at = 0; at < branches->len; at++) {
        const struct call_branch *branch = &g_array_index(branches, struct call_branch, at);
        add_line(calls, branch, depth);
        add_branches(calls, cursors + branch->first_cursor, branch->cursor_count, depth + 1);
    }
}

/*
 * A recursive function's tree starts at its first frame in the direction of travel, so that it
 * shows the recursion.
 */
static void add_tree(struct calls *calls, uint32_t function)
{
    g_autoptr(GArray) through = g_array_new(false, false, sizeof(struct path_cursor));
    for (guint index = 0; index < calls->cursors->len; index++) {
        struct path_cursor cursor = g_array_index(calls->cursors, struct path_cursor, index);
        if (calls->settings->calls.no_children && function_on(calls, &cursor, 0) != function)
            continue;
        for (uint32_t passed = 0; passed < cursor.length; passed++) {
            cursor.at = calls->goes_up ? passed : cursor.length - 1 - passed;
            if (function_on(calls, &cursor, cursor.at) == function) {
                g_array_append_val(through, cursor);
                break;
            }
        }
    }
    if (through->len)
        add_branches(calls, (struct path_cursor *)through->data, through->len, 1);
}

/* A sample counts once for each function on its path, however often that recurs. */
static GArray *total_functions(struct calls *calls)
{
    const struct groups *groups = calls->paths.groups;
    const struct group_table *table = &groups->tables[calls->event];
    guint count = calls->paths.functions->len;
    GArray *totals = g_array_set_size(g_array_new(false, true, sizeof(struct call_branch)), count);
    g_autofree size_t *last_rows = g_new0(size_t, count);
    g_array_set_size(calls->pool, 0);
    g_array_set_size(calls->cursors, 0);

    for (size_t number = 1; number <= table->count; number++) {
        const uint64_t *row = groups_row(groups, table->first + number - 1);
        struct path_cursor cursor = {path_cost(calls, row), .first = calls->pool->len};
        paths_expand(&calls->paths, row, calls->pool);
        cursor.length = calls->pool->len - cursor.first;
        for (uint32_t at = 0; at < cursor.length; at++) {
            uint32_t function = function_on(calls, &cursor, at);
            struct call_branch *total = &g_array_index(totals, struct call_branch, function);
            total->function = function;
            total->self += at ? 0 : cursor.cost;
            total->children += last_rows[function] == number ? 0 : cursor.cost;
            last_rows[function] = number;
        }
        if (calls->settings->calls.trees)
            g_array_append_val(calls->cursors, cursor);
        else
            g_array_set_size(calls->pool, 0);
    }
    g_array_sort_with_data(totals, compare_branches, calls);
    return totals;
}

static bool is_wanted(const struct calls *calls, const char *name)
{
    for (guint at = 0; at < calls->wanted->len; at++) {
        const struct filter *filter = calls->wanted->pdata[at];
        bool matches = !name && filter->takes_null;
        for (guint pattern = 0; name && pattern < filter->patterns->len; pattern++)
            matches |= text_matches(filter->patterns->pdata[pattern], name);
        if (matches == filter->negated)
            return false;
    }
    return true;
}

static void add_event(struct calls *calls)
{
    const struct settings *settings = calls->settings;
    double smallest_tree =
        settings->calls.has_threshold ? settings->calls.threshold : USUAL_THRESHOLD;
    g_autoptr(GArray) totals = total_functions(calls);
    uint64_t left = settings->limit ?: UINT64_MAX;
    for (guint at = 0; at < totals->len && left; at++) {
        const struct call_branch *total = &g_array_index(totals, struct call_branch, at);
        uint64_t cost = settings->calls.no_children ? total->self : total->children;
        double percent = percent_of(calls, calls->event, cost);
        if (!cost || percent < settings->percent_limit)
            break;
        if (!is_wanted(calls, paths_function(&calls->paths, total->function)->name))
            continue;
        left--;
        add_line(calls, total, 0);
        if (settings->calls.trees && percent >= smallest_tree)
            add_tree(calls, total->function);
    }
}

static bool fill(struct row_sink *sink, void *data, GError **error G_GNUC_UNUSED)
{
    const struct calls *calls = data;
    for (guint at = 0; at < calls->lines->len && !sink->stopped; at++) {
        const struct call_row *line = &g_array_index(calls->lines, struct call_row, at);
        const struct function *function = paths_function(&calls->paths, line->branch.function);
        if (calls->names_events)
            sink_put(sink, cell_text(calls->recording->events[line->event].name));
        sink_put(sink,
                 cell_real(CELL_PERCENT, 2, percent_of(calls, line->event, line->branch.children)));
        sink_put(sink,
                 cell_real(CELL_PERCENT, 2, percent_of(calls, line->event, line->branch.self)));
        sink_put(sink, cell_text(function->binary));
        g_autofree char *indented = g_strdup_printf("%*s%s%s", 2 * (int)line->depth, "",
                                                    !line->depth     ? ""
                                                    : calls->goes_up ? "<- "
                                                                     : "-> ",
                                                    function->name ?: "[unknown]");
        sink_put(sink, cell_text(calls->as_text ? indented : function->name));
        if (!calls->as_text)
            sink_put(sink, cell_integer(line->depth));
    }
    return true;
}

/* Takes the rows so far. */
static void add_table(struct calls *calls, struct report *report)
{
    static const struct table_column columns[] = {
        {"event", "Event", 0, false}, {"children", "Children", 8, true},
        {"self", "Self", 8, true},    {"dso", "Shared Object", 0, false},
        {"sym", "Symbol", 0, false},  {"depth", "Depth", 0, true},
    };
    size_t first = !calls->names_events, end = G_N_ELEMENTS(columns) - calls->as_text;
    report_add_table(report, TABLE_AS_PERF, columns + first, end - first, fill,
                     report_copy(report, calls));
    calls->lines = report_new_array(report, struct call_row);
}

static void add_notes(const struct calls *calls, struct report *report)
{
    const struct event *event = &calls->recording->events[calls->event];
    g_autoptr(GPtrArray) notes = findings_new();
    report_add_caption(report, "Samples: %" G_GUINT64_FORMAT " of event '%s'",
                       calls->paths.groups->tables[calls->event].shown.samples, event->name);
    if (calls->cpu_ns)
        report_add_caption(report, "Children and Self are waiting, as shares of the CPU time");
    note_event(event, notes);
    report_add_findings(report, ITEM_FINDING, notes);
}

/* Text has a table for each event, and the other formats one in all. */
static void add_events(struct calls *calls, struct report *report)
{
    const struct groups *groups = calls->paths.groups;
    unsigned shown = 0;
    for (calls->event = 0; calls->event < groups->table_count; calls->event++) {
        if (!groups->tables[calls->event].count)
            continue;
        if (shown++ && calls->as_text)
            report_add_break(report);
        add_notes(calls, report);
        add_event(calls);
        if (calls->as_text)
            add_table(calls, report);
    }
    if (!shown)
        report_add_caption(report, "No sample passes the filters");
    calls->names_events = shown > 1 && !calls->as_text;
    if (!calls->as_text)
        add_table(calls, report);
}

/* With -F +wait, the waiting takes the place of the cost. */
static bool choose_cost(struct calls *calls, struct recording *recording,
                        const struct request *request, const struct selection *selection,
                        GError **error)
{
    const GString *fields = request->settings->fields;
    if (!fields)
        return true;
    if (!g_ptr_array_find(request->measures, &measure_wait, NULL) || strchr(fields->str, ','))
        return set_error(error, "-F does not go with -g or --children, except as -F +wait");
    struct time_split split;
    if (!waiting_split(recording, selection, &split, error))
        return false;
    calls->cpu_ns = MAX(split.total, 1);
    return waiting_times_of(recording, error)->has_time ||
           set_error(error, "%s has no clock ticks, so its waiting is unknown; leave out -F",
                     recording->reader->name);
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    const struct call_settings *settings = &request->settings->calls;
    if (!recording_meta_number(recording, "call_chains"))
        return set_error(error, "%s has no call chains; record with -g", recording->reader->name);

    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    GPtrArray *others = report_own(report, g_ptr_array_new(), g_ptr_array_unref);
    g_autoptr(GArray) pool = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) cursors = g_array_new(false, false, sizeof(struct path_cursor));
    struct selection selection = request->selection;
    for (guint at = 0; at < selection.filters->len; at++) {
        struct filter *filter = selection.filters->pdata[at];
        g_ptr_array_add(filter->attribute == &attribute_symbol ? wanted : others, filter);
    }
    selection.filters = others;
    struct calls calls = {
        .recording = recording,
        .settings = request->settings,
        .wanted = wanted,
        .goes_up = call_settings_go_up(settings),
        .as_text = report->shape != SHAPE_DATA,
        .lines = report_new_array(report, struct call_row),
        .pool = pool,
        .cursors = cursors,
    };
    if (!choose_cost(&calls, recording, request, &selection, error))
        return false;
    bool grouped = paths_init_with(&calls.paths, recording, report_copy(report, &selection), NULL,
                                   calls.cpu_ns ? &measure_wait : NULL, error);
    report_own(report, report_copy(report, &calls.paths), paths_deinit);
    report_unmatched_filters(report, recording, request);
    if (grouped)
        add_events(&calls, report);
    return grouped;
}

const struct view view_calls = {
    .selected_by = OPTION_CALLS,
    .takes = OPTION_FIELDS | OPTION_PERCENT_LIMIT | OPTIONS_FORMAT | OPTION_LIMIT | OPTION_FILTER,
    .build = build,
    .needs = needs_samples,
};
