/* memrep --html: gathers the page's data, and writes the page. */
#include "analyze/findings/context_notes.h"
#include "analyze/findings/headline.h"
#include "analyze/findings/notes.h"
#include "analyze/output/html/contention.h"
#include "analyze/output/html/document.h"
#include "analyze/output/html/section.h"
#include "analyze/output/html/timeline.h"
#include "analyze/views/view.h"

enum {
    MOST_SECTIONS = 4,
};

static bool add_notes(json_t *section, const struct summary *summary, GError **error)
{
    g_autoptr(GPtrArray) notes = findings_new();
    note_incomplete(summary->recording, notes);
    if (!note_summary(summary, ", ranked apart", notes, error))
        return false;
    json_object_set_new(section, "notes", value_notes(notes));
    return true;
}

static bool add_events(json_t *section, const struct summary *summary, GError **error)
{
    g_autoptr(GPtrArray) findings = findings_new();
    if (!find_headline(summary, findings, error))
        return false;
    const char *headline =
        findings->len ? ((struct finding *)findings->pdata[0])->statement->str : NULL;
    json_object_set_new(section, "headline", value_line(headline));
    const struct recording *recording = summary->recording;
    json_t *names = json_array();
    for (uint32_t at = 0; at < recording->event_count; at++)
        if (summary->ranked[at])
            json_array_append_new(names, value_name(recording->events[at].name));
    const char *no_latency =
        summary->weighted ? NULL : note_no_latency(summary, findings)->statement->str;
    enum sample_source source = summary->first->source;
    json_object_update_new(
        section, json_pack("{sosbsbsbso}", "events", names, "timer", source_abilities[source].ticks,
                           "memory", source != SOURCE_OTHER, "estimated", summary->estimated,
                           "noLatency", value_line(no_latency)));
    return true;
}

static uint32_t count_events(const struct summary *summary, const bool *flags)
{
    uint32_t count = 0;
    for (uint32_t at = 0; at < summary->recording->event_count; at++)
        count += flags[at];
    return count;
}

/* Without samples there is one section, which has only notes. */
static bool add_sections(json_t *page, struct summary *summary, const struct time_axis *times,
                         uint64_t limit, GError **error)
{
    json_t *sections = json_array();
    json_object_set_new(page, "sections", sections);
    unsigned portions = MIN(1 + count_events(summary, summary->pending), MOST_SECTIONS);
    do {
        json_t *section = json_object();
        json_array_append_new(sections, section);
        if (!add_notes(section, summary, error))
            return false;
        if (!summary->first)
            break;
        if (!add_events(section, summary, error) ||
            !section_describe(section, summary, times, portions, limit, error))
            return false;
        summary_choose_next(summary);
    } while (summary->first && json_array_size(sections) < MOST_SECTIONS);
    json_object_set_new(page, "foldedEvents",
                        json_integer(count_events(summary, summary->pending) +
                                     count_events(summary, summary->ranked)));
    return true;
}

static json_t *describe_page(struct recording *recording, const struct request *request,
                             GError **error)
{

    g_autofree char *file = g_path_get_basename(recording->reader->name);
    json_auto_t *page = json_pack("{sosssosssIsb}", "file", value_name(file), "version",
                                  MEMREC_VERSION, "subject", value_name(summary_subject(recording)),
                                  "unit", request->settings->in_ns ? "ns" : "cycles", "lineSize",
                                  (json_int_t)recording->cache_line_size, "filtered",
                                  !selection_is_everything(&request->selection));
    struct summary summary;
    struct time_axis times;
    bool described =
        summary_init(&summary, recording, &request->selection, request->settings->in_ns, error) &&
        time_axis_find(&times, recording, &request->selection, error) &&
        timeline_describe(page, recording, &times, error) &&
        contention_describe(page, recording, &request->selection, error) &&
        add_sections(page, &summary, &times, request->settings->limit, error);
    summary_deinit(&summary);
    return described ? json_incref(page) : NULL;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    const char *path = request->settings->view_argument;
    if (!saved_file_check(&document_kind, path, error))
        return false;
    json_auto_t *page = describe_page(recording, request, error);
    if (!page)
        return false;
    GString *document = report_new_string(report);
    document_compose(document, page);
    return saved_file_write(
        path, document, request->settings->quiet ? NULL : "open it in a browser", report, error);
}

const struct view view_html = {
    .option = "html",
    .value = "FILE",
    .help = "write one page to explore in a browser",
    .takes = OPTION_LIMIT | OPTION_FILTER | OPTION_UNITS,
    .build = build,
};
