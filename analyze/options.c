#include "analyze/options.h"

#include <string.h>

#include "schema/format.h"
#include "util/error.h"
#include "util/text.h"

static bool extend_list(void *field, const char *value, GError **error)
{
    GString **list = field;
    if (!value[strspn(value, ", \t+")])
        return set_error(error, "the list is empty; memrep --list-keys shows the names");
    if (*list)
        g_string_append_printf(*list, ",%s", value + (*value == '+'));
    else
        *list = g_string_new(value + strspn(value, " \t"));
    return true;
}

static bool add_path(void *field, const char *value, GError **error G_GNUC_UNUSED)
{
    g_ptr_array_add(*(GPtrArray **)field, (char *)value);
    return true;
}

static bool add_condition(void *field, const char *value, GError **error)
{
    GString **condition = field;
    if (!value[strspn(value, " \t\r\n")])
        return set_error(error, "the condition is empty");
    if (*condition)
        g_string_append_printf(g_string_prepend(*condition, "("), "\n) AND (%s\n)", value);
    else
        *condition = g_string_new(value);
    return true;
}

static bool add_time_spans(void *field, const char *value, GError **error)
{
    GString **spans = field;
    if (!value[strspn(value, " \t")])
        return set_error(error, "the value is empty");
    *spans = *spans ? g_string_append(g_string_append_c(*spans, ' '), value) : g_string_new(value);
    return true;
}

static bool select_view(void *field, const char *value, GError **error)
{
    *(const char **)field = "";
    return !value || option_set_text(field, value, error);
}

static bool add_filter(void *field, const char *start, const char *value)
{
    g_ptr_array_add(*(GPtrArray **)field, g_strconcat(start, value, NULL));
    return true;
}

/* -S a -S b is -S a,b: no sample could pass both. */
static bool extend_filter(void *field, const char *start, const char *value)
{
    GPtrArray *filters = *(GPtrArray **)field;
    for (guint at = 0; at < filters->len; at++) {
        if (g_str_has_prefix(filters->pdata[at], start)) {
            g_autofree char *earlier = filters->pdata[at];
            filters->pdata[at] = g_strconcat(earlier, ", ", value, NULL);
            return true;
        }
    }
    return add_filter(field, start, value);
}

/* An option that is short for --filter with this start. */
#define FILTER_SETTER(function, start, add)                                            \
    static bool function(void *field, const char *value, GError **error G_GNUC_UNUSED) \
    {                                                                                  \
        return add(field, start, value ?: "");                                         \
    }

FILTER_SETTER(set_filter, "", add_filter)
FILTER_SETTER(set_event, "event=", extend_filter)
FILTER_SETTER(set_comms, "comm=", extend_filter)
FILTER_SETTER(set_pids, "pid=", extend_filter)
FILTER_SETTER(set_tids, "tid=", extend_filter)
FILTER_SETTER(set_cpus, "cpu=", extend_filter)
FILTER_SETTER(set_dsos, "dso=", extend_filter)
FILTER_SETTER(set_symbols, "sym=", extend_filter)
FILTER_SETTER(set_regions, "region=", extend_filter)
FILTER_SETTER(set_weights, "weight=", extend_filter)
FILTER_SETTER(set_min_weight, "weight>=", add_filter)
FILTER_SETTER(set_max_weight, "weight<=", add_filter)
FILTER_SETTER(set_hide_unresolved, "sym!=N/A", add_filter)

static bool set_types(void *field, const char *value, GError **error)
{
    static const char *const names[] = {"load", "store", NULL};
    g_auto(GStrv) types = text_split_list(value);
    for (GStrv type = types; *type; type++) {
        int choice = option_choose(*type, names, error);
        if (choice < 0)
            return false;
        *(unsigned *)field |= choice ? OP_STORE : OP_LOAD;
    }
    return types[0] || set_error(error, "the list is empty; choose from load, store");
}

static bool set_op(void *field, const char *value, GError **error)
{
    unsigned ops = 0;
    return set_types(&ops, value, error) && extend_filter(field, "op=", value);
}

static bool set_format(void *field, const char *value, GError **error)
{
    int choice =
        option_choose(value, (const char *const[]){"table", "csv", "json", "folded", NULL}, error);
    *(enum format *)field = (enum format)MAX(choice, 0);
    return choice >= 0;
}

static bool set_percentage(void *field, const char *value, GError **error)
{
    int choice = option_choose(value, (const char *const[]){"relative", "absolute", NULL}, error);
    *(enum percentage *)field = choice ? PERCENTAGE_ABSOLUTE : PERCENTAGE_RELATIVE;
    return choice >= 0;
}

static bool set_separator(void *field, const char *value, GError **error)
{
    if (strchr(value, '.'))
        return set_error(error, "a point replaces the separator within a name, so choose another");
    return option_set_text(field, strcmp(value, "\\t") ? value : "\t", error);
}

static bool set_percent(void *field, const char *value, GError **error)
{
    char *end = NULL;
    double percent = *(double *)field = g_ascii_strtod(value, &end);
    if (end == value || end[strspn(end, "% ")] || !(percent >= 0 && percent <= G_MAXFLOAT))
        return set_error(error, "expected a percentage, such as 10, not '%s'", value);
    return true;
}

static bool set_percent_limit(void *field, const char *value, GError **error)
{
    return (set_percent(field, value, NULL) && *(double *)field <= 100) ||
           set_error(error, "expected a percentage from 0 to 100, not '%s'", value);
}

static bool set_time_quantum(void *field, const char *value, GError **error)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    char *unit = NULL;
    double ns = g_ascii_strtod(value, &unit);
    int choice = *unit ? option_choose(unit, units, NULL) : 0;
    for (int step = 0; step < choice; step++)
        ns *= 1000;
    if (choice < 0 || !(ns >= 1 && ns < (double)INT64_MAX))
        return set_error(error, "expected a time in s, ms, us or ns, such as 10ms, not '%s'",
                         value);
    *(uint64_t *)field = (uint64_t)(ns + 0.5);
    return true;
}

static bool set_units(void *field, const char *value, GError **error)
{
    int choice = option_choose(value, (const char *const[]){"cycles", "ns", NULL}, error);
    *(bool *)field = choice == 1;
    return choice >= 0;
}

static bool set_mhz(void *field, const char *value, GError **error)
{
    char *end = NULL;
    double mhz = *(double *)field = g_ascii_strtod(value, &end);
    /* The bounds catch a figure in GHz or kHz. */
    return (!end[strspn(end, " ")] && mhz >= 10 && mhz <= 1e5) ||
           set_error(error, "expected megahertz, such as 3500, not '%s'", value);
}

#define IN_LINE(member) offsetof(struct command_line, member)
#define AT(member) IN_LINE(settings.member)

static const struct option_spec report_options[] = {
    {"input", 'i', REPEATABLE("FILE"), add_path, AT(inputs),
     "a recording or a perf.data file (default " DEFAULT_RECORDING
     ");\nseveral are reported as one"},
    {"sort", 's', REPEATABLE("KEYS"), extend_list, AT(sort),
     "group by these keys, such as sym,dso; +KEYS adds to the default"},
    {"fields", 'F', REPEATABLE("NAMES"), extend_list, AT(fields),
     "show these columns; +NAMES adds to the usual ones:\n+mean,p99 gives two of the weight's "
     "statistics"},
    {"order-by", 0, REPEATABLE("NAMES"), extend_list, AT(order_by),
     "order rows by these columns, each with :asc or :desc if wanted"},
    {"hierarchy", 'H', NULL, option_set_flag, AT(hierarchy),
     "nest the rows of each key under those of the key before"},
    {"limit", 0, "N", option_set_positive, AT(limit), "show the first N rows of each event"},
    {"percent-limit", 0, "PERCENT", set_percent_limit, AT(percent_limit),
     "leave out rows with less Overhead"},
    {"time-quantum", 0, "TIME", set_time_quantum, AT(time_quantum_ns),
     "the step of --sort=time (default 100ms)"},
    {"units", 0, "cycles|ns", set_units, AT(in_ns), "the unit of weights (default cycles)"},
    {"source-dir", 0, "DIR", option_set_directory, AT(source_dir),
     "where the source files are, if they have moved"},
    {"keep-source", 0, NULL, option_set_flag, AT(keep_source),
     "with --html, put the hot functions' source text in the page"},
    {"unfold", 0, NULL, option_set_flag, AT(unfold), "with --annotate, show cold instructions too"},
    {"cpu-mhz", 0, "MHZ", set_mhz, AT(cpu_mhz), "for --units ns, in place of the recorded average"},
    {"type", 't', REPEATABLE("load,store"), set_types, AT(types),
     "take perf's default keys for that type; --op filters"},
    {"type-profile", 'T', NULL, option_set_flag, AT(type_profile), "group by the data's type"},
    {"phys-data", 'p', NULL, option_set_flag, AT(phys_data), "add physical addresses"},
    {"data-page-size", 0, NULL, option_set_flag, AT(data_page_size), "add the data's page sizes"},
    {0},
};

static const struct option_spec diff_options[] = {
    {"diff", 0, REPEATABLE("OLD"), add_path, AT(old_inputs),
     "compare with this earlier file, by function or by --sort;\nrepeat it, and -i, for repeated "
     "runs"},
    {"fail-above", 0, "PERCENT", set_percent, AT(fail_above),
     "exit with 3 if the cost grew by more than this, beyond noise"},
    {"noise", 0, "PERCENT", set_percent, AT(noise), "the variation between runs to allow for"},
    {0},
};

static const struct option_spec filter_options[] = {
    {"op", 0, REPEATABLE("load,store"), set_op, AT(list_filters), "only loads, or only stores"},
    {"event", 'e', REPEATABLE("NAMES"), set_event, AT(list_filters),
     "only these events; * and ? work in any name"},
    {"comms", 'c', REPEATABLE("NAMES"), set_comms, AT(list_filters), "only these commands"},
    {"pid", 0, REPEATABLE("LIST"), set_pids, AT(list_filters), "only these processes"},
    {"tid", 0, REPEATABLE("LIST"), set_tids, AT(list_filters), "only these threads"},
    {"cpu", 'C', REPEATABLE("LIST"), set_cpus, AT(list_filters), "only these CPUs, such as 0,2-5"},
    {"dsos", 'd', REPEATABLE("NAMES"), set_dsos, AT(list_filters), "only code in these binaries"},
    {"symbols", 'S', REPEATABLE("NAMES"), set_symbols, AT(list_filters), "only these functions"},
    {"sym", 0, REPEATABLE("NAMES"), set_symbols, AT(list_filters), NULL},
    {"hide-unresolved", 'U', NULL, set_hide_unresolved, AT(filters), "only code that has a name"},
    {"region", 0, REPEATABLE("NAMES"), set_regions, AT(list_filters),
     "only samples whose innermost region is one of these"},
    {"time", 0, REPEATABLE("START,STOP"), add_time_spans, AT(time),
     "only these seconds; +0.5,+2 counts from the first sample"},
    {"weight", 0, REPEATABLE("RANGES"), set_weights, AT(list_filters),
     "only these weights, such as 30-99 or 200-"},
    {"min-weight", 0, "N", set_min_weight, AT(filters), "only weights of at least N"},
    {"max-weight", 0, "N", set_max_weight, AT(filters), "only weights of at most N"},
    {"filter", 0, REPEATABLE("KEY=LIST"), set_filter, AT(filters),
     "test any key, with =, !=, <, <=, > or >=: 'mem=*RAM*'"},
    {"where", 0, REPEATABLE("SQL"), add_condition, AT(where), "a condition on the `samples` view"},
    {"percentage", 0, "HOW", set_percentage, AT(percentage),
     "Overhead is `relative` to what passes the filters, or `absolute`"},
    {0},
};

static const struct option_spec output_options[] = {
    {"tui", 0, NULL, option_set_flag, IN_LINE(tui),
     "explore in the terminal view (the default on a terminal)"},
    {"top-output", 0, "FILE", option_set_text, IN_LINE(top_output), NULL},
    {"stdio", 0, NULL, option_set_flag, IN_LINE(stdio),
     "perf's default table (the default in a pipe)"},
    {"children", 0, NULL, option_set_flag, AT(calls.children),
     "each function's cost with that of all that it calls"},
    {"call-graph", 'g', REPEATABLE("[ORDER]"), call_graph_set_view, AT(calls),
     "the same with trees: of what it calls (caller, the default) or\nof what calls it (callee); "
     "add ,PERCENT for the least branch"},
    {"no-children", 0, NULL, option_set_flag, AT(calls.no_children),
     "with -g: rank by a function's own cost, and show its callers"},
    {"format", 0, "FORMAT", set_format, IN_LINE(output.format),
     "table, csv, json, or folded stacks for a flame graph"},
    {"field-separator", 'x', "TEXT", set_separator, IN_LINE(output.separator),
     "put this between a table's cells, and no padding"},
    {"quiet", 'q', NULL, option_set_flag, IN_LINE(output.quiet), "no header and no notes"},
    {"no-pager", 0, NULL, option_set_flag, IN_LINE(output.no_pager), "do not page on a terminal"},
    {"no-color", 0, NULL, option_set_flag, IN_LINE(output.no_colour), "no colour on a terminal"},
    {"force", 'f', NULL, option_set_flag, IN_LINE(ignored), NULL},
    {"verbose", 'v', NULL, option_set_flag, IN_LINE(ignored), NULL},
    {"show-nr-samples", 'n', NULL, option_set_flag, IN_LINE(ignored), NULL},
    {"list-keys", 0, NULL, option_set_flag, IN_LINE(list_keys), "list the keys and fields"},
    {"help", 'h', NULL, option_set_flag, IN_LINE(help), "show this text"},
    {"version", 'V', NULL, option_set_flag, IN_LINE(version), "show the version"},
    {0},
};

static void list_view_options(struct option_spec specs[MOST_VIEWS])
{
    for (size_t at = 0; views[at]; at++)
        if (views[at]->option)
            *specs++ = (struct option_spec){views[at]->option,
                                            views[at]->letter,
                                            views[at]->value,
                                            select_view,
                                            IN_LINE(view_options) + at * sizeof(char *),
                                            views[at]->help};
    *specs = (struct option_spec){0};
}

#define OPTION_GROUPS(line, view_specs, more)                                      \
    (const struct option_group[])                                                  \
    {                                                                              \
        {"Views", view_specs, line}, {"Report", report_options, line},             \
            {"Comparison", diff_options, line}, {"Filters", filter_options, line}, \
            {"Output", output_options, line}, more,                                \
        {                                                                          \
            0                                                                      \
        }                                                                          \
    }

/* A word that is no option is a file, or the optional value of -g, as in perf. */
static bool take_word(void *context, const char *previous, char *word, GError **error)
{
    struct settings *settings = context;
    if ((!strcmp(previous, "-g") || !strcmp(previous, "--call-graph")) &&
        !g_file_test(word, G_FILE_TEST_IS_REGULAR))
        return call_graph_set_view(&settings->calls, word, error);
    g_ptr_array_add(settings->inputs, word);
    return g_file_test(word, G_FILE_TEST_EXISTS) ||
           set_error(error, "'%s' is neither a file nor an option's value; see memrep --help",
                     word);
}

bool command_line_read(struct command_line *line, struct option_group more, int argc, char **argv,
                       GError **error)
{
    *line =
        (struct command_line){.settings = {.inputs = g_ptr_array_new(),
                                           .old_inputs = g_ptr_array_new(),
                                           .fail_above = -1,
                                           .noise = -1,
                                           .list_filters = g_ptr_array_new_with_free_func(g_free),
                                           .filters = g_ptr_array_new_with_free_func(g_free)}};
    struct settings *settings = &line->settings;
    struct option_spec view_specs[MOST_VIEWS];
    list_view_options(view_specs);
    if (!options_parse_mixed(OPTION_GROUPS(line, view_specs, more), argc, argv, take_word, settings,
                             error))
        return false;
    if (line->output.separator && line->output.format != FORMAT_TABLE)
        return set_error(error, "-x is for text tables; leave out -x or --format");
    if (!settings->old_inputs->len && (settings->fail_above >= 0 || settings->noise >= 0))
        return set_error(error, "%s needs an earlier run; add --diff OLD",
                         settings->noise >= 0 ? "--noise" : "--fail-above");
    if (settings->cpu_mhz && !settings->in_ns)
        return set_error(error, "--cpu-mhz only converts cycles to nanoseconds; add --units ns");
    if (settings->calls.children && settings->calls.no_children)
        return set_error(error, "--children does not go with --no-children; leave one out");
    for (guint at = settings->list_filters->len; at--;)
        g_ptr_array_insert(settings->filters, 0, g_strdup(settings->list_filters->pdata[at]));
    /* A pager would replace the exit status with its own. */
    line->output.no_pager |= settings->fail_above >= 0;
    settings->shape = line->output.format != FORMAT_TABLE ? SHAPE_DATA
                      : line->output.separator            ? SHAPE_SEPARATED
                                                          : SHAPE_ALIGNED;
    settings->quiet = line->output.quiet;
    settings->small_screen = output_screen_is_small();
    return true;
}

void command_line_release(struct command_line *line)
{
    struct settings *settings = &line->settings;
    GString *lists[] = {settings->sort, settings->fields, settings->order_by, settings->where,
                        settings->time};
    for (size_t at = 0; at < G_N_ELEMENTS(lists); at++)
        if (lists[at])
            g_string_free(lists[at], true);
    g_ptr_array_unref(settings->filters);
    g_ptr_array_unref(settings->list_filters);
    g_ptr_array_unref(settings->old_inputs);
    g_ptr_array_unref(settings->inputs);
}

void command_line_print_usage(struct option_group more)
{
    puts("Usage: memrep [FILE...] [--sort KEYS] [OPTION...]\n"
         "Says how much time waits for memory, where and why, from a recording or a perf.data "
         "file.\n"
         "\n"
         "  memrep                                     explore, or with --overview one screen\n"
         "  memrep --sort=sym,dso -F +mean,p99         functions, with their latencies\n"
         "  memrep --sort=data_sym,mem --op=load       variables, and what served them\n"
         "  memrep --sql 'select * from by_symbol'");
    struct option_spec view_specs[MOST_VIEWS];
    list_view_options(view_specs);
    options_print_help(OPTION_GROUPS(NULL, view_specs, more), stdout);
}
