#include "analyze/explore.h"

#include <sys/stat.h>
#include <unistd.h>

#include "analyze/output/tui/tui.h"
#include "record/run/top/snapshot.h"
#include "schema/format.h"
#include "util/container.h"
#include "util/error.h"

extern const struct view view_overview;

struct explorer {
    struct tui_host host;
    const struct settings *settings;
    const char *path;            /* NULL if the recording cannot change. */
    struct recording *recording; /* With a `path`, only while it is acquired. */
    int64_t file_state;
    struct top_snapshot *snapshot; /* Only for memrec --top. */
};

static bool names_no_view(const struct command_line *line, const struct view *view)
{
    return view == &view_overview && !line->settings.view_argument;
}

bool explore_is_wanted(const struct command_line *line, const struct view *view)
{
    bool asks_for_text = line->output.no_pager || line->output.quiet || line->settings.limit;
    return line->tui || (names_no_view(line, view) && !asks_for_text &&
                         tcgetpgrp(STDIN_FILENO) == getpgrp() && tui_check_terminal(NULL));
}

bool explore_check(const struct command_line *line, const struct view *view, GError **error)
{
    const struct settings *settings = &line->settings;
    const struct {
        bool given;
        const char *name;
    } options[] = {
        {line->stdio, "--stdio"},
        {settings->shape != SHAPE_ALIGNED, "--format or -x"},
        {settings->old_inputs->len, "--diff"},
        {settings->hierarchy, "--hierarchy"},
        {settings->limit, "--limit"},
        {line->output.quiet, "--quiet"},
        {settings->type_profile || settings->types || settings->phys_data ||
             settings->data_page_size,
         "-T, -t, -p or --data-page-size (--sort takes any keys)"},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(options); at++)
        if (options[at].given)
            return set_error(error, "%s does not go with --tui; leave one out", options[at].name);
    if (!tui_check_terminal(error))
        return false;
    return names_no_view(line, view) || tui_shows(view) ||
           set_error(error, "--%s does not go with --tui; leave one out", view->option);
}

static bool run_line(struct command_line *line, struct recording *recording, report_reader *read,
                     void *data, GError **error)
{
    const struct view *view = view_choose(line, error);
    if (!view)
        return false;
    struct request request;
    struct report *report = NULL;
    bool done = request_init(&request, &line->settings, error) &&
                request_check(&request, recording, error) &&
                (report = view_run(view, recording, &request, error)) && read(report, data, error);
    report_destroy(report);
    request_deinit(&request);
    return done;
}

static bool run(struct recording *recording, const GPtrArray *options, report_reader *read,
                void *data, GError **error)
{
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    g_ptr_array_add(words, "memrep");
    g_ptr_array_extend(words, (GPtrArray *)options, NULL, NULL);
    g_ptr_array_add(words, NULL);
    struct command_line line;
    bool done = command_line_read(&line, (struct option_group){0}, (int)words->len - 1,
                                  (char **)words->pdata, error) &&
                run_line(&line, recording, read, data, error);
    command_line_release(&line);
    return done;
}

/* A number that changes with each commit. */
static int64_t read_file_state(const char *path)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    uint64_t state = 0;
    for (int at = 0; at < 2; at++) {
        struct stat status;
        if (!stat(at ? log : path, &status) && status.st_size)
            state += (uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    }
    return (int64_t)state;
}

static bool has_changed(struct tui_host *host)
{
    const struct explorer *explorer = CONTAINER_OF(host, struct explorer, host);
    return !explorer->path || read_file_state(explorer->path) != explorer->file_state;
}

static struct recording *acquire(struct tui_host *host, unsigned needs, GError **error)
{
    struct explorer *explorer = CONTAINER_OF(host, struct explorer, host);
    if (!explorer->path)
        return explorer->recording;
    const char *path = explorer->path, *name = explorer->snapshot ? "the last seconds" : path;
    if (needs & SNAPSHOT_NEWEST)
        explorer->file_state = read_file_state(path);
    if (explorer->snapshot &&
        !(path = top_snapshot_prepare(explorer->snapshot, needs & SNAPSHOT_NEWEST,
                                      needs & SNAPSHOT_LATE_NAMES, error)))
        return NULL;
    struct reader *reader = reader_open(path, name, error);
    struct recording *recording = reader ? recording_open(reader, error) : NULL;
    if (!recording)
        return NULL;
    recording->time_quantum_ns = explorer->settings->time_quantum_ns ?: recording->time_quantum_ns;
    recording->assumed_mhz = explorer->settings->cpu_mhz;
    host->is_live = explorer->snapshot ? !top_snapshot_is_last(explorer->snapshot)
                                       : !recording_meta_number(recording, "complete");
    if (!host->is_live && !explorer->snapshot)
        explorer->path = NULL;
    return explorer->recording = recording;
}

/* While a reader is open, the recorder can neither reuse its log nor leave one plain file. */
static void release(struct tui_host *host)
{
    struct explorer *explorer = CONTAINER_OF(host, struct explorer, host);
    if (explorer->path)
        g_clear_pointer(&explorer->recording, recording_close);
}

static bool keep(struct tui_host *host, GError **error)
{
    return top_snapshot_keep(CONTAINER_OF(host, struct explorer, host)->snapshot, host->keep_path,
                             error);
}

static GPtrArray *spell_inputs(const struct command_line *line, struct option_group names)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    for (guint at = 0; at < line->settings.inputs->len; at++) {
        g_ptr_array_add(words, g_strdup("-i"));
        g_ptr_array_add(words, g_strdup(line->top_output ?: line->settings.inputs->pdata[at]));
    }
    if (!line->top_output)
        options_spell_texts(names, words);
    return words;
}

bool explore(const struct command_line *line, const struct view *view, struct option_group names,
             struct recording *recording, GError **error)
{
    const GPtrArray *inputs = line->settings.inputs;
    const char *path = inputs->len ? inputs->pdata[0] : DEFAULT_RECORDING;
    g_autoptr(GPtrArray) input_options = spell_inputs(line, names);
    struct explorer explorer = {
        {acquire, release, run, has_changed, .input_options = input_options,
         .no_colour = line->output.no_colour || *(g_getenv("NO_COLOR") ?: "")},
        &line->settings,
        .recording = recording};
    /* An import or a merge is a temporary file that has lost its name. */
    if (!recording || (!recording_meta_number(recording, "complete") &&
                       !access(sqlite3_db_filename(recording->connection->db, "main"), F_OK)))
        explorer.path = path;
    if (line->top_output) {
        explorer.snapshot = top_snapshot_create(path, names.settings);
        explorer.host.keep = keep;
        explorer.host.keep_path = line->top_output;
    }
    release(&explorer.host);
    bool shown =
        tui_run(&explorer.host, names_no_view(line, view) ? NULL : view, &line->settings, error);
    recording_close(explorer.recording);
    top_snapshot_destroy(explorer.snapshot);
    return shown;
}
