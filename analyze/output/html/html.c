/* memrep --html: gathers the page's data, and writes the page. */
#include "analyze/findings/headline.h"
#include "analyze/findings/notes.h"
#include "analyze/output/html/contention.h"
#include "analyze/output/html/document.h"
#include "analyze/output/html/section.h"
#include "analyze/output/html/timeline.h"
#include "analyze/views/views.h"
#include "util/text.h"

enum {
    MOST_SECTIONS = 4,
};

static bool add_notes(json_t *section, const struct summary *summary, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    note_incomplete(summary->recording, notes);
    if (!summary_notes(summary, ", ranked apart", notes, error))
        return false;
    json_object_set_new(section, "notes", value_lines(notes));
    return true;
}

static bool add_events(json_t *section, const struct summary *summary, GError **error)
{
    g_autofree char *headline = NULL;
    if (!summary_headline(summary, &headline, error))
        return false;
    json_object_set_new(section, "headline", value_line(headline));
    const struct recording *recording = summary->recording;
    json_t *names = json_array();
    for (uint32_t at = 0; at < recording->event_count; at++)
        if (summary->ranked[at])
            json_array_append_new(names, value_name(recording->events[at].name));
    g_autofree char *no_latency = summary->weighted ? NULL : summary_explain_no_latency(summary);
    enum sample_source source = summary->first->source;
    json_object_update_new(
        section, json_pack("{sosbsbsbso}", "events", names, "timer", source == SOURCE_TIMER,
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
                         GError **error)
{
    json_t *sections = json_array();
    json_object_set_new(page, "sections", sections);
    unsigned portions = MIN(1 + count_events(summary, summary->waiting), MOST_SECTIONS);
    do {
        json_t *section = json_object();
        json_array_append_new(sections, section);
        if (!add_notes(section, summary, error))
            return false;
        if (!summary->first)
            break;
        if (!add_events(section, summary, error) ||
            !section_describe(section, summary, times, portions, error))
            return false;
        summary_choose_next(summary);
    } while (summary->first && json_array_size(sections) < MOST_SECTIONS);
    json_object_set_new(page, "foldedEvents",
                        json_integer(count_events(summary, summary->waiting) +
                                     count_events(summary, summary->ranked)));
    return true;
}

static json_t *describe_page(struct recording *recording, const struct request *request,
                             GError **error)
{
    uint32_t object_limit;
    if (!reader_id_limit(recording->reader, "raw_object", "id", &object_limit, error))
        return NULL;
    g_autofree char *file = g_path_get_basename(recording->reader->name);
    json_auto_t *page = json_pack(
        "{sosssosssIsbsb}", "file", value_name(file), "version", MEMREC_VERSION, "subject",
        value_name(summary_subject(recording)), "unit", request->settings->in_ns ? "ns" : "cycles",
        "lineSize", (json_int_t)recording->cache_line_size, "hasAllocations", object_limit > 1,
        "filtered", !selection_is_everything(&request->selection));
    struct summary summary;
    struct time_axis times;
    bool described = summary_init(&summary, recording, request, error) &&
                     time_axis_find(&times, recording, &request->selection, error) &&
                     timeline_describe(page, recording, &times, error) &&
                     contention_describe(page, recording, &request->selection, error) &&
                     add_sections(page, &summary, &times, error);
    summary_deinit(&summary);
    return described ? json_incref(page) : NULL;
}

static bool show(struct recording *recording, const struct request *request, struct output *output,
                 GError **error)
{
    const char *path = request->settings->html;
    bool piped = g_str_equal(path, "-");
    if (!piped && !document_check_path(path, error))
        return false;
    json_auto_t *page = describe_page(recording, request, error);
    if (!page)
        return false;
    g_autoptr(GString) document = g_string_new(NULL);
    document_compose(piped ? output->buffer : document, page);
    if (piped)
        return true;
    if (!document_save(path, document, error))
        return false;
    g_autofree char *size = g_format_size(document->len);
    if (!output->settings.quiet)
        text_say("wrote %s (%s); open it in a browser", path, size);
    return true;
}

static struct needs needs_everything(const struct request *request G_GNUC_UNUSED)
{
    return (struct needs){DETAIL_ALL, LATE_TYPES};
}

const struct view view_html = {show, needs_everything};
