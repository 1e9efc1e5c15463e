#include "analyze/views/view.h"
#include "analyze/findings/notes.h"
#include "analyze/store/interactive.h"

struct report *view_run(const struct view *view, struct recording *recording,
                        const struct request *request, GError **error)
{
    g_autoptr(report_t) report = report_create(request->settings->shape);
    bool built = view->build(recording, request, report, error);
    return recording_check_cancelled(recording, error) && built ? g_steal_pointer(&report) : NULL;
}

struct needs view_needs(const struct view *view, const struct request *request)
{
    return view->needs ? view->needs(request) : (struct needs){DETAIL_ALL, LATE_CODE};
}

struct needs needs_samples(const struct request *request)
{
    struct query query = request_query(request);
    return (struct needs){DETAIL_ALL, query_needs_late_names(&query)};
}

void report_unmatched_filters(struct report *report, struct recording *recording,
                              const struct request *request)
{
    g_autoptr(GPtrArray) notes = findings_new();
    note_unmatched_filters(recording, &request->selection, notes);
    report_add_findings(report, ITEM_FINDING, notes);
}
