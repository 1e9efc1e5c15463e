#include "record/run/settings/settings.h"

#include <string.h>

#include "record/run/settings/output_name.h"
#include "schema/format.h"
#include "util/error.h"

#define FIELD(name) offsetof(struct recorder_settings, name)

static const struct option_spec general_options[] = {
    {"output", 'o', "FILE", option_set_text, FIELD(output_pattern),
     "where to write (default " DEFAULT_RECORDING
     "); a file that is\nthere already is kept as FILE.old. %p is the process id,\n%h the host and "
     "%q{VAR} an environment variable"},
    {"import", 0, "FILE", option_set_text, FIELD(import),
     "convert a perf.data file; - is standard input"},
    {"resolve", 0, "FILE", option_set_text, FIELD(resolve),
     "add to a recording the names that it lacks"},
    {"keep-source", 0, NULL, option_set_flag, FIELD(names.keep_source),
     "store the source lines of hot functions in the recording"},
    {"heap", 0, NULL, option_set_flag, FIELD(heap),
     "name the allocation that each address is in (alloc_site)"},
    {"top", 0, NULL, option_set_flag, FIELD(top),
     "show the last seconds as they pass; K keeps them as the output"},
    {"check", 0, NULL, option_set_flag, FIELD(check),
     "say what this machine can measure, and what is in the way"},
    {"dry-run", 0, NULL, option_set_flag, FIELD(dry_run),
     "show the events that would be opened, and run nothing"},
    {"no-probe", 0, NULL, option_set_flag, FIELD(no_probe),
     "do not use BPF to time the timer's loads or read kernel code"},
    {"quiet", 'q', NULL, option_set_flag, FIELD(quiet), "print nothing but errors"},
    {"help", 'h', NULL, option_set_flag, FIELD(help), "show this help"},
    {"version", 'V', NULL, option_set_flag, FIELD(version), "show the version"},
    {0},
};

#define OPTION_GROUPS(settings)                                                                    \
    (const struct option_group[])                                                                  \
    {                                                                                              \
        {"What to sample", sampling_options, &(settings)->sampling},                               \
            {"Other events", event_options, &(settings)->sampling.events},                         \
            {"When to sample", control_options, &(settings)->control},                             \
            {"Whom to sample instead of the command", target_options, &(settings)->target},        \
            {"Long runs", switch_options, &(settings)->switching},                                 \
            {"Names", name_options, &(settings)->names}, {"General", general_options, (settings)}, \
            {0},                                                                                   \
    }

bool settings_only_inspect(const struct recorder_settings *settings)
{
    return settings->check || settings->dry_run || !g_strcmp0(settings->sampling.intr_regs, "?") ||
           !g_strcmp0(settings->sampling.user_regs, "?");
}

/* Mistakes that users of perf record are likely to make. */
static bool check_perf_mistakes(const struct recorder_settings *settings, GError **error)
{
    const char *word = settings->command ? settings->command[0] : "";
    if (settings->sampling.phys_data && *word && !word[strspn(word, "0123456789,")])
        return set_error(
            error, "-p records physical addresses, as in perf mem; attach with --pid %s", word);
    if (!g_strcmp0(settings->output_pattern, "-"))
        return set_error(error, "a recording is a database, and cannot go to standard output; "
                                "give -o a file name");
    return true;
}

/* The first option given that says how to sample; NULL if there is none. */
static const char *sampling_option_given(const struct sampling_request *request)
{
    const struct {
        bool given;
        const char *name;
    } options[] = {
        {request->ops, "-t"},
        {request->source, "--source"},
        {request->frequency, "-F"},
        {request->period, "-c"},
        {request->ldlat, "--ldlat"},
        {request->user_only, "-U"},
        {request->kernel_only, "-K"},
        {request->phys_data, "-p"},
        {request->data_page_size, "--data-page-size"},
        {request->code_page_size, "--code-page-size"},
        {request->cgroups, "--all-cgroups"},
        {request->intr_regs, "-I"},
        {request->user_regs, "--user-regs"},
        {request->call_graph.method, "--call-graph"},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(options); at++)
        if (options[at].given)
            return options[at].name;
    return NULL;
}

static bool check_switching(const struct recorder_settings *settings, GError **error)
{
    if (!switch_request_is_given(&settings->switching))
        return !settings->switching.most_files ||
               set_error(error,
                         "--switch-max-files limits the files of --switch-output; give that too");
    return !(settings->top || settings->import || settings->resolve) ||
           set_error(error,
                     "--switch-output does not go with --top, --import or --resolve; leave it out");
}

static bool check_job(const struct recorder_settings *settings, GError **error)
{
    bool records = settings->command || target_request_is_given(&settings->target);
    const struct event_request *events = &settings->sampling.events;
    if (events->list)
        return !settings->command ||
               set_error(error, "--list takes one pattern; leave out %s", settings->command[0]);
    if ((settings->import || settings->resolve) &&
        (events->named || events->context || control_request_pauses(&settings->control) ||
         settings->control.duration_us))
        return set_error(error, "-e, --context, --delay, --duration and --control are about live "
                                "recording; leave them out");
    if (settings->control.switches && !settings->control.switches->len &&
        !settings->control.channel)
        return set_error(error, "--delay -1 waits for an enable command; give --control too");
    if (settings->top && (settings->import || settings->resolve))
        return set_error(error, "--top shows a running target; for a file, run memrep -i FILE");
    if (settings->top && settings->names.keep_source)
        return set_error(error, "--keep-source does not go with --top; give it to memrec --resolve "
                                "for the recording that you keep");
    if (settings_only_inspect(settings))
        return !(settings->import || settings->resolve) ||
               set_error(error,
                         "--check, --dry-run and -I? are about live recording; leave out --%s",
                         settings->import ? "import" : "resolve");
    if (settings->import && settings->resolve)
        return set_error(error,
                         "--import cannot go with --resolve; an import resolves names itself");
    if ((settings->import || settings->resolve) && records)
        return set_error(error, "--%s takes one file and records nothing; leave out %s",
                         settings->import ? "import" : "resolve",
                         settings->command ? settings->command[0] : "--pid, -a, -C and -G");
    if ((settings->import || settings->resolve) && settings->heap)
        return set_error(error, "--heap watches a command as it runs; leave it out");
    const char *option = sampling_option_given(&settings->sampling);
    if ((settings->import || settings->resolve) && option)
        return set_error(error, "%s is about live recording; leave it out, and filter with memrep",
                         option);
    if (settings->resolve && settings->output_pattern)
        return set_error(error, "--resolve changes the recording in place; leave out -o");
    if (!settings->import && !settings->resolve && !records)
        return set_error(error, "nothing to record; give a command, --pid, -G or -a (see --help)");
    return check_perf_mistakes(settings, error);
}

static char *name_output(const struct recorder_settings *settings, GError **error)
{
    if (settings->output_pattern)
        return output_name_expand(settings->output_pattern, error);
    if (settings->resolve || settings->import)
        return g_strdup(settings->resolve ?: DEFAULT_RECORDING);
    return output_name_default();
}

bool settings_parse(struct recorder_settings *settings, int argc, char **argv, GError **error)
{
    *settings = (struct recorder_settings){0};
    int first_word = options_parse(OPTION_GROUPS(settings), argc, argv, error);
    if (first_word >= 0 && first_word < argc && settings->sampling.events.list) {
        /* Options may follow the pattern, which takes the place of the program's name. */
        settings->sampling.events.pattern = argv[first_word];
        argc -= first_word;
        argv += first_word;
        first_word = options_parse(OPTION_GROUPS(settings), argc, argv, error);
    }
    if (first_word < 0 || !sampling_request_settle(&settings->sampling, error))
        return false;
    settings->sampling.pauses = control_request_pauses(&settings->control);
    settings->sampling.waits = control_request_waits(&settings->control);
    settings->command = first_word < argc ? argv + first_word : NULL;
    if (!settings->help && !settings->version &&
        (!check_switching(settings, error) || !check_job(settings, error)))
        return false;
    settings->output = name_output(settings, error);
    if (!settings->output)
        return false;
    if (!settings->sampling.ops)
        settings->sampling.ops = OP_LOAD | OP_STORE;
    return true;
}

void settings_deinit(struct recorder_settings *settings)
{
    g_free(settings->output);
    target_request_deinit(&settings->target);
    event_request_deinit(&settings->sampling.events);
    control_request_deinit(&settings->control);
}

void settings_print_help(FILE *out)
{
    struct recorder_settings unused;
    fputs(
        "Usage: memrec [OPTION...] [--] COMMAND [ARGUMENT...]\n"
        "       memrec [OPTION...] --pid LIST | -G CGROUP | -a | -C LIST  [COMMAND...]\n"
        "       memrec --top [OPTION...] [COMMAND...]\n"
        "       memrec --import perf.data [-o FILE]\n"
        "       memrec --resolve FILE\n"
        "       memrec --list [PATTERN] [--arch NAME]\n\n"
        "Samples loads and stores into an SQLite file, for memrep and for SQL. With --pid, -G, -a\n"
        "or -C, recording ends at Ctrl-C or when the command does, such as `sleep 10`.\n",
        out);
    options_print_help(OPTION_GROUPS(&unused), out);
}
