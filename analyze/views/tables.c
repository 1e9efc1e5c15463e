/* The tables of `perf mem report`: one for each event as text, one in all as CSV or JSON. */
#include <inttypes.h>

#include "analyze/engine/attributes.h"
#include "analyze/findings/context_notes.h"
#include "analyze/findings/notes.h"
#include "analyze/findings/untimed.h"
#include "analyze/views/hierarchy.h"
#include "analyze/views/view.h"

struct perf_tables {
    struct recording *recording;
    const struct request *request;
    struct report *report;
    const struct groups *groups;
    const struct hierarchy *hierarchy; /* NULL for flat tables. */
    uint32_t sampled_events;
    GPtrArray *context; /* Lines for the header of every text table. */
};

static bool names_code(const struct request *request)
{
    for (guint at = 0; at < request->keys->len; at++) {
        const struct key *key = request->keys->pdata[at];
        for (size_t part = 0; part < key_part_count(key); part++)
            if (key->parts[part].attribute == &attribute_symbol)
                return true;
    }
    return false;
}

static bool add_preamble(const struct perf_tables *tables, GError **error)
{
    struct recording *recording = tables->recording;
    g_autoptr(GPtrArray) notes = findings_new();
    bool text = tables->report->shape != SHAPE_DATA;
    uint64_t lost = count_lost_samples(recording);
    if (tables->request->settings->quiet)
        return true;
    if (lost || text)
        report_add_caption(tables->report, "Total Lost Samples: %" PRIu64, lost);
    if (names_code(tables->request) && !note_missing_names(recording, NULL, notes, error))
        return false;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        if (!event->sums.samples && (event->source != SOURCE_OTHER || !tables->sampled_events)) {
            finding_add(notes, SEVERITY_INFO, "no samples", "No samples of event '%s'",
                        event->name);
            note_event(event, notes);
        }
    }
    if (!recording->event_count)
        finding_add(notes, SEVERITY_INFO, "no samples", "No samples");
    if (tables->sampled_events && !tables->groups->rows.count)
        finding_add(notes, SEVERITY_INFO, "no samples", "No sample passes the filters");
    g_autofree char *miss = matcher_explain_miss(&tables->groups->matcher);
    note_unmatched_names(miss, notes);
    report_add_findings(tables->report, ITEM_FINDING, notes);
    if (!tables->groups->rows.count && text)
        report_add_findings(tables->report, ITEM_FINDING, tables->context);
    return true;
}

static void add_totals(const struct perf_tables *tables, const struct event *event,
                       const struct group_table *table)
{
    const char *unit = " KMG";
    uint64_t count = table->total.samples;
    for (; count > 1000 && unit[1]; count /= 1000)
        unit++;
    report_add_line(tables->report, "#");
    report_add_caption(tables->report, "Samples: %" PRIu64 "%c of event '%s'", count, *unit,
                       event->name);
    report_add_caption(tables->report, "Total %-6s : %" PRIu64 "%s",
                       source_abilities[event->source].ticks ? "cost" : "weight", table->total.cost,
                       source_abilities[event->source].ticks ? " (nanoseconds at accesses)"
                       : tables->request->settings->in_ns && event->weighted_samples ? " (cycles)"
                                                                                     : "");
    if (*tables->request->sort_order)
        report_add_caption(tables->report, "Sort order   : %s", tables->request->sort_order);
    if (selection_is_everything(&tables->request->selection))
        return;
    g_autofree char *selection = describe_selection(&tables->request->selection);
    report_add_caption(tables->report,
                       "Filter       : %s: %" PRIu64 " of %" PRIu64
                       " samples, %.2f%% of the event's cost",
                       selection, table->shown.samples, event->sums.samples,
                       100 * (double)table->shown.cost / (double)MAX(event->sums.cost, 1));
}

static bool splits_by_level(const struct groups *groups)
{
    for (guint at = 0; at < groups->query.measures->len; at++) {
        const struct measure *measure = groups->query.measures->pdata[at];
        if (g_str_has_prefix(measure->name, "cache_") || g_str_has_prefix(measure->name, "memory_"))
            return true;
    }
    for (guint at = 0; at < groups->query.keys->len; at++) {
        if (g_str_equal(((const struct key *)groups->query.keys->pdata[at])->name, "mem"))
            return true;
    }
    return false;
}

static void add_event_header(const struct perf_tables *tables, uint32_t index)
{
    const struct event *event = &tables->recording->events[index];
    g_autoptr(GPtrArray) notes = findings_new();
    bool text = tables->report->shape != SHAPE_DATA;
    if (tables->request->settings->quiet)
        return;
    if (text)
        add_totals(tables, event, &tables->groups->tables[index]);
    note_event(event, notes);
    if (splits_by_level(tables->groups))
        note_untimed(tables->recording, event, notes);
    note_empty_columns(tables->recording, tables->groups, index, notes);
    /* Without a table for each event, a note must say which event it is about. */
    for (guint at = 0; !text && tables->sampled_events > 1 && at < notes->len; at++)
        ((struct finding *)notes->pdata[at])->subject.event = g_strdup(event->name);
    report_add_findings(tables->report, ITEM_FINDING, notes);
    if (text) {
        report_add_findings(tables->report, ITEM_FINDING, tables->context);
        report_add_line(tables->report, "#");
    }
}

/* Whether the column is a part of a breakdown that no row of the table has any of. */
static bool is_unused_part(const struct groups *groups, size_t table, struct column_ref column)
{
    const struct group_table *rows = &groups->tables[table];
    if (column.is_key ||
        ((const struct measure *)groups->query.measures->pdata[column.index])->kind !=
            MEASURE_SHARE_WHERE)
        return false;
    for (size_t at = rows->first; at < rows->first + rows->count; at++) {
        struct cell cell = groups_cell(groups, rows_at(&groups->rows, at), column, NULL);
        if (cell.kind != CELL_NONE && cell.real > 0)
            return false;
    }
    return true;
}

static void add_table(const struct perf_tables *tables, struct group_layout layout)
{
    struct report *report = tables->report;
    GArray *used = report_new_array(report, struct column_ref);
    for (size_t at = 0; report->shape == SHAPE_ALIGNED && at < layout.column_count; at++)
        if (!is_unused_part(layout.groups, layout.first_table, layout.columns[at]))
            g_array_append_val(used, layout.columns[at]);
    if (used->len) {
        layout.columns = (const struct column_ref *)used->data;
        layout.column_count = used->len;
    }
    if (tables->hierarchy)
        hierarchy_add(tables->hierarchy, report_copy(report, &layout), report);
    else
        group_table_add(report_copy(report, &layout), report);
}

static void add_tables(const struct perf_tables *tables)
{
    const struct request *request = tables->request;
    bool text = tables->report->shape != SHAPE_DATA, any = false;
    struct group_layout layout = {
        .recording = tables->recording,
        .groups = tables->groups,
        .columns = (const struct column_ref *)request->columns->data,
        .column_count = request->columns->len,
        .table_count = text ? 1 : tables->groups->table_count,
        .names_events = !text && tables->sampled_events > 1 &&
                        !g_ptr_array_find(request->keys, key_find("event", false), NULL),
        .limit = request->settings->limit,
        .percent_limit = request->settings->percent_limit,
    };
    for (uint32_t event = 0; event < tables->groups->table_count; event++) {
        if (!tables->groups->tables[event].count)
            continue;
        if (text && any)
            report_add_break(tables->report);
        any = true;
        add_event_header(tables, event);
        layout.first_table = text ? event : 0;
        if (text)
            add_table(tables, layout);
    }
    if (!text)
        add_table(tables, layout);
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    struct query query = request_query(request);
    const struct groups *groups =
        report_own(report, groups_create(recording, &query, error), groups_destroy);
    if (!groups)
        return false;
    g_autoptr(GPtrArray) context = findings_new();
    struct perf_tables tables = {recording, request, report, groups, .context = context};
    if (request->settings->hierarchy &&
        !(tables.hierarchy =
              report_own(report, hierarchy_create(recording, groups, error), hierarchy_destroy)))
        return false;
    for (uint32_t at = 0; at < recording->event_count; at++)
        tables.sampled_events += recording->events[at].sums.samples > 0;
    if (!note_context(recording, context, error) || !add_preamble(&tables, error))
        return false;
    add_tables(&tables);
    return true;
}

static struct needs needs(const struct request *request)
{
    struct query query = request_query(request);
    return (struct needs){query_needs_detail(&query), query_needs_late_names(&query)};
}

const struct view view_tables = {
    .selected_by = OPTION_HIERARCHY,
    .takes = OPTIONS_GROUPING | OPTIONS_COLUMNS | OPTIONS_FORMAT | OPTION_LIMIT | OPTION_FILTER |
             OPTION_UNITS,
    .build = build,
    .needs = needs,
};
