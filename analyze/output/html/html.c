/* memrep --html: gathers the page's data, and writes the page. */
#include "analyze/engine/errand.h"
#include "analyze/findings/context_notes.h"
#include "analyze/findings/notes.h"
#include "analyze/model/waiting/ranking.h"
#include "analyze/output/html/contention.h"
#include "analyze/output/html/document.h"
#include "analyze/output/html/section.h"
#include "analyze/output/html/timeline.h"
#include "analyze/output/html/verdict.h"
#include "analyze/views/view.h"
#include "util/error.h"

enum {
    MOST_SECTIONS = 4,
};

static bool add_notes(json_t *section, const struct summary *summary, GError **error)
{
    g_autoptr(GPtrArray) notes = findings_new();
    note_incomplete(summary->recording, notes);
    if (!note_summary(summary, ", ranked apart", notes, error))
        return false;
    /* The page has two kinds of share, and explains them beside its tables. */
    for (guint at = notes->len; at--;)
        if (g_str_equal(((struct finding *)notes->pdata[at])->kind, "meaning of shares"))
            g_ptr_array_remove_index(notes, at);
    json_object_set_new(section, "notes", value_notes(notes));
    return true;
}

static void add_events(json_t *section, const struct summary *summary)
{
    g_autoptr(GPtrArray) findings = findings_new();
    const struct recording *recording = summary->recording;
    json_t *names = json_array();
    for (uint32_t at = 0; at < recording->event_count; at++)
        if (summary->ranked[at])
            json_array_append_new(names, value_name(recording->events[at].name));
    const char *no_latency =
        summary->weighted ? NULL : note_no_latency(summary, findings)->statement->str;
    json_object_update_new(section,
                           json_pack("{sosbso}", "events", names, "estimated", summary->estimated,
                                     "noLatency", value_line(no_latency)));
}

static uint32_t count_events(const struct summary *summary, const bool *flags)
{
    uint32_t count = 0;
    for (uint32_t at = 0; at < summary->recording->event_count; at++)
        count += flags[at];
    return count;
}

/* Without samples there is one section, which has only notes. */
static bool add_sections(json_t *page, struct summary *summary, struct section_settings settings,
                         GError **error)
{
    json_t *sections = json_array();
    json_object_set_new(page, "sections", sections);
    settings.portions = MIN(1 + count_events(summary, summary->pending), MOST_SECTIONS);
    do {
        json_t *section = json_object();
        json_array_append_new(sections, section);
        if (!add_notes(section, summary, error))
            return false;
        if (!summary->first)
            break;
        add_events(section, summary);
        settings.is_first = json_array_size(sections) == 1;
        if (!section_describe(section, summary, &settings, error))
            return false;
        /* The first has the events that are waited for. */
        settings.ranks_by_waiting = false;
        summary_choose_next(summary);
    } while (summary->first && json_array_size(sections) < MOST_SECTIONS);
    json_object_set_new(page, "foldedEvents",
                        json_integer(count_events(summary, summary->pending) +
                                     count_events(summary, summary->ranked)));
    return true;
}

static bool add_analysis(json_t *page, struct summary *summary, const struct settings *settings,
                         GError **error)
{
    struct recording *recording = summary->recording;
    const struct selection *selection = summary->selection;
    struct time_axis times;
    struct time_split split;
    g_auto(errand_t) errand;
    errand_start(&errand, recording, section_load_ahead, NULL);
    if (!time_axis_find(&times, recording, selection, error) ||
        !waiting_split(recording, selection, &split, error) ||
        !verdict_describe(page, recording, selection, &split, error) ||
        !timeline_describe(page, recording, &times, error) ||
        !contention_describe(page, recording, selection, error))
        return false;
    struct section_settings sections = {
        .times = &times,
        .limit = settings->limit,
        .has_waiting = split.total > 0,
        .ranks_by_waiting = is_worth_ranking_by_waiting(&split),
        .sources =
            settings->keep_source ? source_text_create(recording, settings->source_dir) : NULL,
    };
    bool added = add_sections(page, summary, sections, error);
    if (sections.sources)
        json_object_set_new(page, "sourceProblem",
                            value_line(source_text_problem(sections.sources)));
    source_text_destroy(sections.sources);
    return added;
}

static json_t *describe_page(struct recording *recording, const struct request *request,
                             GError **error)
{
    const struct settings *settings = request->settings;
    g_autofree char *file = g_path_get_basename(recording->reader->name);
    json_auto_t *page = json_pack(
        "{sosssosssIsisbsb}", "file", value_name(file), "version", MEMREC_VERSION, "subject",
        value_name(summary_subject(recording)), "unit", settings->in_ns ? "ns" : "cycles",
        "lineSize", (json_int_t)recording->cache_line_size, "leastTimings",
        LEAST_TIMINGS_FOR_A_MEAN, "filtered", !selection_is_everything(&request->selection),
        "keepsSource", settings->keep_source);
    struct summary summary;
    bool described =
        summary_init(&summary, recording, &request->selection, settings->in_ns, error) &&
        add_analysis(page, &summary, settings, error);
    summary_deinit(&summary);
    return described ? json_incref(page) : NULL;
}

static bool build(struct recording *recording, const struct request *request, struct report *report,
                  GError **error)
{
    const struct settings *settings = request->settings;
    const char *path = settings->view_argument;
    if (settings->source_dir && !settings->keep_source)
        return set_error(error, "a page holds source text only with --keep-source; add that, or "
                                "leave out --source-dir");
    if (!saved_file_check(&document_kind, path, error))
        return false;
    json_auto_t *page = describe_page(recording, request, error);
    if (!page)
        return false;
    GString *document = report_new_string(report);
    document_compose(document, page);
    const char *next_step = settings->keep_source
                                ? "open it in a browser. It holds source text"
                                : "open it in a browser. --keep-source adds source text to it";
    return saved_file_write(path, document, settings->quiet ? NULL : next_step, report, error);
}

const struct view view_html = {
    .option = "html",
    .value = "FILE",
    .help = "write one page to explore in a browser",
    .takes = OPTION_LIMIT | OPTION_FILTER | OPTION_UNITS | OPTION_SOURCE_DIR | OPTION_KEEP_SOURCE,
    .build = build,
};
