/* Lists the views, and chooses the one that the options ask for. */
#include <unistd.h>

#include "analyze/options.h"
#include "util/error.h"

/* If options select several, the first is checked against the rest. */
#define VIEWS(X) \
    X(diff)      \
    X(tables)    \
    X(html)      \
    X(pprof)     \
    X(layout)    \
    X(annotate)  \
    X(sharing)   \
    X(folded) X(regions) X(calls) X(tracepoints) X(sql) X(dump) X(waiting) X(advise) X(overview)

#define DECLARE(name) extern const struct view view_##name;
#define LIST(name) &view_##name,

VIEWS(DECLARE)
const struct view *const views[] = {VIEWS(LIST) NULL};
G_STATIC_ASSERT(G_N_ELEMENTS(views) <= MOST_VIEWS);

/* The name of the first of the options `among` that was given, or NULL. */
static const char *find_given(const struct command_line *line, unsigned among)
{
    const struct settings *settings = &line->settings;
    const struct {
        enum view_option option;
        bool given;
        const char *name;
    } options[] = {
        {OPTION_DIFF, settings->old_inputs->len, "--diff"},
        {OPTION_HIERARCHY, settings->hierarchy, "--hierarchy"},
        {OPTION_FOLDED, line->output.format == FORMAT_FOLDED, "--format folded"},
        {OPTION_CALLS, settings->calls.trees || settings->calls.children, "-g or --children"},
        {OPTION_SORT, settings->sort, "--sort"},
        {OPTION_TYPE_PROFILE, settings->type_profile, "-T"},
        {OPTION_ORDER_BY, settings->order_by, "--order-by"},
        {OPTION_PERCENT_LIMIT, settings->percent_limit > 0, "--percent-limit"},
        {OPTION_FIELDS, settings->fields, "-F"},
        {OPTION_PAGE_COLUMNS, settings->phys_data, "-p"},
        {OPTION_PAGE_COLUMNS, settings->data_page_size, "--data-page-size"},
        {OPTION_TYPE, settings->types, "-t"},
        {OPTION_SEPARATOR, line->output.separator, "-x"},
        {OPTION_FORMAT, line->output.format != FORMAT_TABLE, "--format"},
        {OPTION_STDIO, line->stdio, "--stdio"},
        {OPTION_LIMIT, settings->limit, "--limit"},
        {OPTION_FILTER, settings->filters->len || settings->time || settings->where, "a filter"},
        {OPTION_FILTER, settings->percentage, "--percentage"},
        {OPTION_SOURCE_DIR, settings->source_dir, "--source-dir"},
        {OPTION_KEEP_SOURCE, settings->keep_source, "--keep-source"},
        {OPTION_UNFOLD, settings->unfold, "--unfold"},
        {OPTION_UNITS, settings->in_ns, "--units ns"},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(options); at++)
        if (options[at].option & among && options[at].given)
            return options[at].name;
    return NULL;
}

/* The option that selects `views[index]`, to be freed; NULL if it was not given. */
static char *find_selector(const struct command_line *line, size_t index)
{
    const struct view *view = views[index];
    if (!line->view_options[index])
        return g_strdup(find_given(line, view->selected_by));
    return view->letter ? g_strdup_printf("-%c", view->letter)
                        : g_strconcat("--", view->option, NULL);
}

static bool check_options(const struct command_line *line, size_t index, const char *selector,
                          GError **error)
{
    g_autofree char *refused = NULL;
    for (size_t at = index + 1; views[at] && !refused; at++)
        refused = views[at]->option ? find_selector(line, at) : NULL;
    if (!refused)
        refused = g_strdup(find_given(line, ~(views[index]->selected_by | views[index]->takes)));
    return !refused || set_error(error, "%s does not go with %s; leave one out", refused, selector);
}

const struct view *view_choose(struct command_line *line, GError **error)
{
    for (size_t at = 0; views[at]; at++) {
        g_autofree char *selector = find_selector(line, at);
        if (!selector)
            continue;
        line->settings.view_argument = line->view_options[at];
        line->settings.lists_samples = views[at] == &view_dump;
        return check_options(line, at, selector, error) ? views[at] : NULL;
    }
    bool bare = !find_given(line, OPTIONS_GROUPING | OPTIONS_COLUMNS | OPTIONS_FORMAT);
    return bare && isatty(STDOUT_FILENO) ? &view_overview : &view_tables;
}
