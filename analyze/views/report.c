/* The tables of `perf mem report`: one for each event as text, one in all as CSV or JSON. */
#include <inttypes.h>

#include "analyze/engine/attributes.h"
#include "analyze/findings/context_notes.h"
#include "analyze/findings/notes.h"
#include "analyze/views/hierarchy.h"
#include "analyze/views/views.h"

struct report {
    struct recording *recording;
    const struct request *request;
    struct output *output;
    const struct groups *groups;
    const struct hierarchy *hierarchy; /* NULL for flat tables. */
    uint32_t sampled_events;
    GPtrArray *context; /* Lines for the header of every text table. */
};

/* `event` is named if the notes of several go to one place. */
static void write_notes(const struct report *report, const struct event *event,
                        const GPtrArray *notes)
{
    bool named =
        event && report->sampled_events > 1 && report->output->settings.format != FORMAT_TABLE;
    for (guint at = 0; at < notes->len; at++)
        output_note(report->output, "%s%s%s", named ? event->name : "", named ? ": " : "",
                    (const char *)notes->pdata[at]);
}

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

static bool write_preamble(const struct report *report, GError **error)
{
    struct recording *recording = report->recording;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    uint64_t lost = count_lost_samples(recording);
    if (report->output->settings.quiet)
        return true;

    if (lost || report->output->settings.format == FORMAT_TABLE)
        output_note(report->output, "Total Lost Samples: %" PRIu64, lost);
    if (names_code(report->request) && !note_missing_names(recording, notes, error))
        return false;
    for (uint32_t at = 0; at < recording->event_count; at++) {
        const struct event *event = &recording->events[at];
        if (!event->sums.samples && (event->source != SOURCE_OTHER || !report->sampled_events)) {
            g_ptr_array_add(notes, g_strdup_printf("No samples of event '%s'", event->name));
            note_event(event, notes);
        }
    }
    if (!recording->event_count)
        g_ptr_array_add(notes, g_strdup("No samples"));
    if (report->sampled_events && !report->groups->rows.count)
        g_ptr_array_add(notes, g_strdup("No sample passes the filters"));
    char *miss = matcher_explain_miss(&report->groups->matcher);
    if (miss)
        g_ptr_array_add(notes, miss);
    write_notes(report, NULL, notes);
    if (!report->groups->rows.count && report->output->settings.format == FORMAT_TABLE)
        write_notes(report, NULL, report->context);
    return true;
}

static void write_totals(const struct report *report, const struct event *event,
                         const struct group_table *table)
{
    const char *unit = " KMG";
    uint64_t count = table->total.samples;
    for (; count > 1000 && unit[1]; count /= 1000)
        unit++;
    output_line(report->output, "#");
    output_note(report->output, "Samples: %" PRIu64 "%c of event '%s'", count, *unit, event->name);
    output_note(report->output, "Total %-6s : %" PRIu64 "%s",
                event->source == SOURCE_TIMER ? "cost" : "weight", table->total.cost,
                event->source == SOURCE_TIMER ? " (nanoseconds at accesses)"
                : report->request->settings->in_ns && event->weighted_samples ? " (cycles)"
                                                                              : "");
    if (*report->request->sort_order)
        output_note(report->output, "Sort order   : %s", report->request->sort_order);
    if (selection_is_everything(&report->request->selection))
        return;
    g_autofree char *selection = describe_selection(&report->request->selection);
    output_note(report->output,
                "Filter       : %s: %" PRIu64 " of %" PRIu64 " samples, %.2f%% of the event's cost",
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
    return false;
}

static void write_event_header(const struct report *report, uint32_t index)
{
    const struct event *event = &report->recording->events[index];
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    bool text = report->output->settings.format == FORMAT_TABLE;
    if (report->output->settings.quiet)
        return;
    if (text)
        write_totals(report, event, &report->groups->tables[index]);
    note_event(event, notes);
    if (event->source == SOURCE_TIMER && event->weighted_samples && splits_by_level(report->groups))
        ADD_NOTE(notes,
                 "Levels are inferred from latency: a line from another core can pass for RAM");
    note_empty_columns(report->recording, report->groups, index, notes);
    write_notes(report, event, notes);
    if (text) {
        write_notes(report, NULL, report->context);
        output_line(report->output, "#");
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

static bool write_sheet(const struct report *report, struct group_sheet sheet, GError **error)
{
    const struct output_settings *settings = &report->output->settings;
    bool aligned = settings->format == FORMAT_TABLE && !settings->separator;
    g_autoptr(GArray) used = g_array_new(false, false, sizeof(struct column_ref));
    for (size_t at = 0; aligned && at < sheet.column_count; at++)
        if (!is_unused_part(sheet.groups, sheet.first_table, sheet.columns[at]))
            g_array_append_val(used, sheet.columns[at]);
    if (used->len) {
        sheet.columns = (const struct column_ref *)used->data;
        sheet.column_count = used->len;
    }
    return report->hierarchy ? hierarchy_write(report->hierarchy, &sheet, report->output, error)
                             : group_sheet_write(&sheet, report->output, error);
}

static bool write_tables(const struct report *report, GError **error)
{
    const struct request *request = report->request;
    bool text = report->output->settings.format == FORMAT_TABLE, any = false;
    struct group_sheet sheet = {
        .recording = report->recording,
        .groups = report->groups,
        .columns = (const struct column_ref *)request->columns->data,
        .column_count = request->columns->len,
        .table_count = text ? 1 : report->groups->table_count,
        .names_events = !text && report->sampled_events > 1 &&
                        !g_ptr_array_find(request->keys, key_find("event", false), NULL),
        .limit = request->settings->limit,
        .percent_limit = request->settings->percent_limit,
    };
    for (uint32_t event = 0; event < report->groups->table_count; event++) {
        if (!report->groups->tables[event].count)
            continue;
        if (text && any)
            output_line(report->output, "%s", "");
        any = true;
        write_event_header(report, event);
        sheet.first_table = text ? event : 0;
        if (text && !write_sheet(report, sheet, error))
            return false;
    }
    return text || write_sheet(report, sheet, error);
}

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    struct query query = request_query(request);
    g_autoptr(groups_t) groups = groups_create(recording, &query, error);
    g_autoptr(GPtrArray) context = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(hierarchy_t) hierarchy = NULL;
    if (groups && request->settings->hierarchy &&
        !(hierarchy = hierarchy_create(recording, groups, error)))
        return false;
    struct report report = {recording, request, output, groups, hierarchy, .context = context};
    for (uint32_t at = 0; at < recording->event_count; at++)
        report.sampled_events += recording->events[at].sums.samples > 0;
    return groups && note_context(recording, context, error) && write_preamble(&report, error) &&
           write_tables(&report, error);
}

static struct needs needs(const struct request *request)
{
    struct query query = request_query(request);
    return (struct needs){query_needs_detail(&query), query_needs_late_names(&query)};
}

const struct view view_report = {show, needs};
