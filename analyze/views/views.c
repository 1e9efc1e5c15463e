#include "analyze/views/views.h"

#include <unistd.h>

#include "util/error.h"

/* The first option given that only a grouped table uses, or NULL. */
static const char *find_grouping_option(const struct settings *settings)
{
    return settings->sort            ? "--sort"
           : settings->type_profile  ? "-T"
           : settings->order_by      ? "--order-by"
           : settings->percent_limit ? "--percent-limit"
                                     : NULL;
}

/* Likewise, for one that chooses columns. */
static const char *find_column_option(const struct settings *settings)
{
    return settings->fields           ? "-F"
           : settings->phys_data      ? "-p"
           : settings->data_page_size ? "--data-page-size"
                                      : NULL;
}

static const char *find_format_option(const struct settings *settings)
{
    return settings->output.separator                ? "-x"
           : settings->output.format != FORMAT_TABLE ? "--format"
                                                     : NULL;
}

static const struct view *unless(const struct view *view, const char *option, GError **error)
{
    if (!option)
        return view;
    set_error(error, "%s does not go with %s; leave one out", option, view->option);
    return NULL;
}

static bool asks_for_calls(const struct settings *settings)
{
    return settings->calls.trees || settings->calls.children;
}

/* For the views of regions and call chains, which choose their own columns. */
static const struct view *choose_program_view(const struct settings *settings, bool filtered,
                                              GError **error)
{
    const char *other = settings->sql           ? "--sql"
                        : settings->dump        ? "-D"
                        : settings->overview    ? "--overview"
                        : settings->tracepoints ? "--tracepoints"
                        : settings->order_by    ? "--order-by"
                                                : find_column_option(settings);
    if (settings->output.format == FORMAT_FOLDED)
        return unless(&view_folded,
                      settings->regions         ? "--regions"
                      : settings->limit         ? "--limit"
                      : settings->percent_limit ? "--percent-limit"
                                                : other,
                      error);
    if (settings->regions)
        return unless(&view_regions,
                      asks_for_calls(settings) ? view_calls.option
                      : filtered               ? "a filter"
                                               : other ?: find_grouping_option(settings),
                      error);
    return unless(&view_calls, settings->sort ? "--sort" : other, error);
}

/* The first option given that asks for a view of samples other than a grouped table, or NULL. */
static const char *find_view_option(const struct settings *settings)
{
    return settings->sql                              ? "--sql"
           : settings->dump                           ? "-D"
           : settings->overview                       ? "--overview"
           : settings->tracepoints                    ? "--tracepoints"
           : settings->regions                        ? "--regions"
           : asks_for_calls(settings)                 ? view_calls.option
           : settings->output.format == FORMAT_FOLDED ? "--format=folded"
                                                      : NULL;
}

const struct view *view_choose(const struct settings *settings, GError **error)
{
    const char *shaping = find_grouping_option(settings) ?: find_column_option(settings);
    bool filtered = settings->filters->len || settings->time || settings->where;

    const char *other_view = settings->html       ? "--html"
                             : settings->sharing  ? "--sharing"
                             : settings->layout   ? "--layout"
                             : settings->annotate ? "--annotate"
                                                  : find_view_option(settings);
    if (settings->old_inputs->len)
        return unless(&view_diff,
                      settings->hierarchy  ? "--hierarchy"
                      : settings->order_by ? "--order-by"
                      : settings->fields   ? "-F"
                                           : other_view,
                      error);
    if (settings->hierarchy)
        return unless(&view_hierarchy, other_view, error);
    if (settings->html)
        return unless(&view_html,
                      settings->sharing ? "--sharing"
                      : settings->layout ? "--layout"
                      : settings->annotate ? "--annotate"
                      : settings->stdio ? "--stdio"
                                        : find_view_option(settings) ?: shaping ?: find_format_option(settings),
                      error);
    if (settings->layout || settings->annotate)
        return unless(settings->layout ? &view_layout : &view_annotate,
                      settings->layout && settings->annotate ? "--annotate"
                      : settings->sharing                    ? "--sharing"
                      : settings->limit                      ? "--limit"
                                                             : find_view_option(settings) ?: shaping,
                      error);
    if (settings->sharing)
        return unless(&view_sharing,
                      settings->sort           ? "--sort"
                      : settings->type_profile ? "-T"
                      : settings->order_by     ? "--order-by"
                                               : find_view_option(settings) ?: find_column_option(settings),
                      error);
    if (settings->regions || asks_for_calls(settings) || settings->output.format == FORMAT_FOLDED)
        return choose_program_view(settings, filtered, error);
    if (settings->tracepoints)
        return unless(&view_tracepoints,
                      settings->sql        ? "--sql"
                      : settings->dump     ? "-D"
                      : settings->overview ? "--overview"
                                           : shaping,
                      error);
    if (settings->sql)
        return unless(&view_sql,
                      settings->dump       ? "-D"
                      : settings->overview ? "--overview"
                      : filtered           ? "a filter"
                                           : shaping,
                      error);
    if (settings->dump)
        return unless(&view_dump,
                      settings->overview ? "--overview" : find_grouping_option(settings), error);
    shaping = shaping ?: find_format_option(settings);
    if (settings->overview)
        return unless(&view_overview, shaping, error);
    bool bare = !shaping && !settings->stdio && !settings->types;
    return bare && isatty(STDOUT_FILENO) ? &view_overview : &view_report;
}

struct needs needs_samples(const struct request *request)
{
    struct query query = request_query(request);
    return (struct needs){true, query_needs_late_names(&query)};
}

struct needs needs_types(const struct request *request G_GNUC_UNUSED)
{
    return (struct needs){true, LATE_TYPES};
}
