#include "analyze/views/views.h"

#include <unistd.h>

#include "util/error.h"

/* The options that select a view, or that some view would ignore. */
enum choice {
    DIFF = 1 << 0,
    HIERARCHY = 1 << 1,
    HTML = 1 << 2,
    LAYOUT = 1 << 3,
    ANNOTATE = 1 << 4,
    SHARING = 1 << 5,
    FOLDED = 1 << 6,
    REGIONS = 1 << 7,
    CALLS = 1 << 8,
    TRACEPOINTS = 1 << 9,
    SQL = 1 << 10,
    DUMP = 1 << 11,
    OVERVIEW = 1 << 12,
    SORT = 1 << 13,
    TYPE_PROFILE = 1 << 14,
    ORDER_BY = 1 << 15,
    PERCENT_LIMIT = 1 << 16,
    FIELDS = 1 << 17,
    PHYS_DATA = 1 << 18,
    DATA_PAGE_SIZE = 1 << 19,
    SEPARATOR = 1 << 20,
    FORMAT = 1 << 21,
    STDIO = 1 << 22,
    LIMIT = 1 << 23,
    FILTER = 1 << 24,
    UNITS = 1 << 25,

    GROUPING = SORT | TYPE_PROFILE | ORDER_BY | PERCENT_LIMIT,
    COLUMNS = FIELDS | PHYS_DATA | DATA_PAGE_SIZE,
    OUTPUT = SEPARATOR | FORMAT | STDIO,
};

/* The first view that is selected is shown, and any option that it does not take is refused. */
static const struct candidate {
    const struct view *view;
    enum choice selector;
    unsigned takes;
} candidates[] = {
    {&view_diff, DIFF,
     SORT | TYPE_PROFILE | PERCENT_LIMIT | PHYS_DATA | DATA_PAGE_SIZE | OUTPUT | LIMIT | FILTER},
    {&view_report, HIERARCHY, GROUPING | COLUMNS | OUTPUT | LIMIT | FILTER | UNITS},
    {&view_html, HTML, LIMIT | FILTER | UNITS},
    {&view_layout, LAYOUT, OUTPUT | FILTER | UNITS},
    {&view_annotate, ANNOTATE, OUTPUT | FILTER | UNITS},
    {&view_sharing, SHARING, PERCENT_LIMIT | OUTPUT | LIMIT | FILTER},
    {&view_folded, FOLDED, CALLS | SORT | TYPE_PROFILE | OUTPUT | FILTER},
    {&view_regions, REGIONS, OUTPUT | LIMIT},
    {&view_calls, CALLS, TYPE_PROFILE | PERCENT_LIMIT | OUTPUT | LIMIT | FILTER},
    {&view_tracepoints, TRACEPOINTS, OUTPUT | LIMIT | FILTER},
    {&view_sql, SQL, OUTPUT | LIMIT},
    {&view_dump, DUMP, COLUMNS | OUTPUT | LIMIT | FILTER | UNITS},
    {&view_overview, OVERVIEW, STDIO | LIMIT | FILTER | UNITS},
};

/* The name of the first option among `choices` that was given, or NULL. */
static const char *find_given(const struct settings *settings, unsigned choices)
{
    const struct {
        enum choice choice;
        bool given;
        const char *name;
    } options[] = {
        {DIFF, settings->old_inputs->len, "--diff"},
        {HIERARCHY, settings->hierarchy, "--hierarchy"},
        {HTML, settings->html, "--html"},
        {LAYOUT, settings->layout, "--layout"},
        {ANNOTATE, settings->annotate, "--annotate"},
        {SHARING, settings->sharing, "--sharing"},
        {FOLDED, settings->output.format == FORMAT_FOLDED, "--format folded"},
        {REGIONS, settings->regions, "--regions"},
        {CALLS, settings->calls.trees || settings->calls.children, "-g or --children"},
        {TRACEPOINTS, settings->tracepoints, "--tracepoints"},
        {SQL, settings->sql, "--sql"},
        {DUMP, settings->dump, "-D"},
        {OVERVIEW, settings->overview, "--overview"},
        {SORT, settings->sort, "--sort"},
        {TYPE_PROFILE, settings->type_profile, "-T"},
        {ORDER_BY, settings->order_by, "--order-by"},
        {PERCENT_LIMIT, settings->percent_limit > 0, "--percent-limit"},
        {FIELDS, settings->fields, "-F"},
        {PHYS_DATA, settings->phys_data, "-p"},
        {DATA_PAGE_SIZE, settings->data_page_size, "--data-page-size"},
        {SEPARATOR, settings->output.separator, "-x"},
        {FORMAT, settings->output.format != FORMAT_TABLE, "--format"},
        {STDIO, settings->stdio, "--stdio"},
        {LIMIT, settings->limit, "--limit"},
        {FILTER, settings->filters->len || settings->time || settings->where, "a filter"},
        {UNITS, settings->in_ns, "--units ns"},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(options); at++)
        if (options[at].choice & choices && options[at].given)
            return options[at].name;
    return NULL;
}

const struct view *view_choose(const struct settings *settings, GError **error)
{
    for (size_t at = 0; at < G_N_ELEMENTS(candidates); at++) {
        const struct candidate *candidate = &candidates[at];
        const char *selector = find_given(settings, candidate->selector);
        if (!selector)
            continue;
        const char *refused = find_given(settings, ~(candidate->selector | candidate->takes));
        if (!refused)
            return candidate->view;
        set_error(error, "%s does not go with %s; leave one out", refused, selector);
        return NULL;
    }
    bool bare = !find_given(settings, GROUPING | COLUMNS | OUTPUT) && !settings->types;
    return bare && isatty(STDOUT_FILENO) ? &view_overview : &view_report;
}

struct needs needs_samples(const struct request *request)
{
    struct query query = request_query(request);
    return (struct needs){DETAIL_ALL, query_needs_late_names(&query)};
}

struct needs needs_types(const struct request *request G_GNUC_UNUSED)
{
    return (struct needs){DETAIL_ALL, LATE_TYPES};
}
