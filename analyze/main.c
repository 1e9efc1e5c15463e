/* memrep: reports on a recording. A perf.data file, or several files, become a temporary one. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "analyze/explore.h"
#include "analyze/findings/notes.h"
#include "analyze/input_paths.h"
#include "analyze/options.h"
#include "analyze/store/comparable.h"
#include "analyze/store/merge.h"
#include "record/run/import/import.h"
#include "schema/create.h"
#include "util/error.h"
#include "util/files.h"
#include "util/text.h"

enum {
    EXIT_USAGE = 2,
    EXIT_REGRESSION = 3,
};

/* The file loses its name as soon as every connection has it open, so no kill can leave it behind.
 */
static struct reader *open_temporary(const char *name, sqlite3 **writable, GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "memrep-XXXXXX", NULL);
    int fd = g_mkstemp(path);
    if (fd < 0) {
        set_error(error, "cannot make a temporary file in %s: %s; set TMPDIR to another folder",
                  g_get_tmp_dir(), g_strerror(errno));
        return NULL;
    }
    close(fd);
    struct reader *reader = NULL;
    if (sqlite3_open_v2(path, writable, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        recording_write_error(*writable, error);
    else
        reader = reader_open(path, name, error);
    unlink(path);
    if (reader &&
        !recording_execute(*writable, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", error))
        g_clear_pointer(&reader, reader_close);
    return reader;
}

/* Ends the writing of a temporary file. Returns its reader, or NULL if it was not `written`. */
static struct reader *finish_temporary(struct reader *reader, sqlite3 *writable, bool written,
                                       GError **error)
{
    sqlite3_close(writable);
    if (written)
        return reader;
    reader_close(reader);
    if (g_error_matches(*error, MEMREC_ERROR, ENOSPC)) {
        g_clear_error(error);
        set_error(error,
                  "there is no room for a temporary file in %s; set TMPDIR to another folder",
                  g_get_tmp_dir());
    }
    return NULL;
}

static struct reader *import(const char *path, const struct import_settings *settings,
                             GError **error)
{
    struct perfdata *file = perfdata_open(path, error);
    if (!file)
        return NULL;
    sqlite3 *db = NULL;
    struct reader *reader = open_temporary(path, &db, error);
    bool written = reader && import_perfdata(file, db, settings, error);
    perfdata_close(file);
    return finish_temporary(reader, db, written, error);
}

/* The settings and needs by which the inputs are opened. */
struct opener {
    const struct request *request;
    const struct name_settings *names;
    struct needs needs;
    bool any_import;
    GPtrArray *methods; /* Of the recordings opened so far. */
};

static struct recording *take_reader(const struct opener *opener, struct reader *reader,
                                     GError **error)
{
    const struct settings *settings = opener->request->settings;
    struct recording *recording = reader ? recording_open(reader, error) : NULL;
    if (recording) {
        recording->time_quantum_ns = settings->time_quantum_ns ?: recording->time_quantum_ns;
        recording->assumed_mhz = settings->cpu_mhz;
    }
    return recording;
}

static struct recording *open_input(struct opener *opener, const char *path, bool to_merge,
                                    GError **error)
{
    bool is_import = perfdata_recognise(path);
    struct import_settings settings = {.names = opener->names,
                                       .detail = opener->needs.detail,
                                       .late_names = opener->needs.late_names};
    struct reader *reader = is_import  ? import(path, &settings, error)
                            : to_merge ? reader_open_briefly(path, path, error)
                                       : reader_open(path, path, error);
    struct recording *recording = take_reader(opener, reader, error);
    if (!recording)
        return NULL;
    opener->any_import |= is_import;
    g_autoptr(GPtrArray) gaps = findings_new();
    note_incomplete(recording, gaps);
    for (guint at = 0; at < gaps->len; at++)
        output_alert(gaps->pdata[at]);
    const char *action = opener->request->settings->old_inputs->len ? "compare" : "merge";
    if (!check_comparable(opener->methods, recording, action, error))
        g_clear_pointer(&recording, recording_close);
    return recording;
}

static bool open_each(struct opener *opener, const GPtrArray *paths, GPtrArray *recordings,
                      GError **error)
{
    for (guint at = 0; at < paths->len; at++) {
        struct recording *recording = open_input(opener, paths->pdata[at], false, error);
        if (!recording)
            return false;
        g_ptr_array_add(recordings, recording);
    }
    return true;
}

struct next_input {
    struct opener *opener;
    const char *path;
    GError *error;
};

static void *open_to_merge(void *data)
{
    struct next_input *next = data;
    return open_input(next->opener, next->path, true, &next->error);
}

/*
 * A thread opens the next input while one is copied, which for a small file takes as long. No more
 * are open, so their number is not limited by descriptors or memory.
 */
static bool merge_into(sqlite3 *db, struct opener *opener, const GPtrArray *paths, GError **error)
{
    struct merger *merger = merge_create(db, !(opener->needs.detail & DETAIL_NO_ROWS), error);
    if (!merger)
        return false;
    struct recording *recording = open_input(opener, paths->pdata[0], true, error);
    bool added = recording;
    for (guint at = 1; added && recording; at++) {
        struct next_input next = {opener, at < paths->len ? paths->pdata[at] : NULL, NULL};
        GThread *thread = next.path ? g_thread_new("memrep-open", open_to_merge, &next) : NULL;
        added = merge_add(merger, recording, error);
        recording_close(recording);
        recording = thread ? g_thread_join(thread) : NULL;
        if (next.error)
            g_propagate_error(added ? error : NULL, next.error);
        added &= !next.error;
    }
    recording_close(recording);
    return merge_finish(merger, added ? error : NULL) && added;
}

static bool open_merged(struct opener *opener, const GPtrArray *paths, GPtrArray *recordings,
                        GError **error)
{
    g_autofree char *name = input_paths_name(paths);
    sqlite3 *db = NULL;
    struct reader *reader = open_temporary(name, &db, error);
    bool written = reader && merge_into(db, opener, paths, error);
    g_ptr_array_add(recordings,
                    take_reader(opener, finish_temporary(reader, db, written, error), error));
    return recordings->pdata[0];
}

/* Opens the files of -i, and those of --diff. */
static bool open_inputs(struct opener *opener, GPtrArray *inputs, GPtrArray *old, GError **error)
{
    const struct settings *settings = opener->request->settings;
    g_autoptr(GPtrArray) paths = input_paths_distinct(settings->inputs);
    g_autoptr(GPtrArray) old_paths = input_paths_distinct(settings->old_inputs);
    g_autoptr(GPtrArray) methods = opener->methods = sampling_methods_new();
    /* The runs of a comparison are all open at once, each with a descriptor or two for each CPU. */
    if (old_paths->len)
        allow_all_descriptors();
    if ((!paths->len && !input_paths_add_default(paths, error)) ||
        !open_each(opener, old_paths, old, error) ||
        !(old->len || paths->len == 1 ? open_each : open_merged)(opener, paths, inputs, error))
        return false;
    const struct name_settings *names = opener->names;
    if (!opener->any_import && (names->buildid_dir || names->symfs || names->kallsyms ||
                                names->vmlinux || names->ranges || names->debuginfod))
        return set_error(
            error, "%s has its names already; to add more, give that option to memrec --resolve",
            (const char *)paths->pdata[0]);
    return true;
}

static bool check_request(const struct request *request, const GPtrArray *recordings,
                          GError **error)
{
    for (guint at = 0; at < recordings->len; at++)
        if (!request_check(request, recordings->pdata[at], error))
            return false;
    return true;
}

/* Leaves one recording in `inputs`, unless there are `old` ones to compare them with. */
static bool open_all(struct opener *opener, GPtrArray *inputs, GPtrArray *old, GError **error)
{
    return open_inputs(opener, inputs, old, error) &&
           check_request(opener->request, inputs, error) &&
           check_request(opener->request, old, error);
}

static int run_terminal_view(const struct command_line *line, const struct view *view,
                             const struct request *request, struct option_group names,
                             GError **error)
{
    struct opener opener = {request, names.settings, {DETAIL_ALL, LATE_CODE}, .any_import = false};
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)recording_close);
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    if (!explore_check(line, view, error))
        return EXIT_USAGE;
    if (!line->top_output && !open_all(&opener, inputs, none, error))
        return EXIT_FAILURE;
    struct recording *recording = inputs->len ? g_ptr_array_steal_index(inputs, 0) : NULL;
    return explore(line, view, names, recording, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct view *view, struct request *request,
               const struct output_settings *output_settings, const struct name_settings *names,
               GError **error)
{
    struct opener opener = {request, names, view_needs(view, request), .any_import = false};
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)recording_close);
    g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func((GDestroyNotify)recording_close);
    if (!open_all(&opener, inputs, old, error))
        return EXIT_FAILURE;

    struct report_output output;
    output_open(&output, output_settings);
    request->old_runs = old;
    request->new_runs = inputs;
    struct report *report = view_run(view, inputs->pdata[0], request, error);
    bool shown = report && output_report(&output, report, error),
         regressed = shown && report->regressed;
    report_destroy(report);
    g_ptr_array_set_size(inputs, 0);
    g_ptr_array_set_size(old, 0);
    if (!shown)
        g_string_truncate(output.buffer, 0);
    shown = output_close(&output, shown ? error : NULL) && shown && output_page(&output, error);
    g_free(output.pager);
    return !shown ? EXIT_FAILURE : regressed ? EXIT_REGRESSION : EXIT_SUCCESS;
}

static int dispatch(struct command_line *line, struct option_group name_group, GError **error)
{
    if (line->help || line->version || line->list_keys) {
        if (line->help)
            command_line_print_usage(name_group);
        else if (line->version)
            puts("memrep " MEMREC_VERSION);
        else
            request_print_names();
        return EXIT_SUCCESS;
    }
    const struct view *view = view_choose(line, error);
    if (!view)
        return EXIT_USAGE;
    struct request request;
    int status = EXIT_USAGE;
    if (request_init(&request, &line->settings, error))
        status = explore_is_wanted(line, view)
                     ? run_terminal_view(line, view, &request, name_group, error)
                     : run(view, &request, &line->output, name_group.settings, error);
    request_deinit(&request);
    return status;
}

int main(int argc, char **argv)
{
    g_set_prgname("memrep");
    signal(SIGXFSZ, SIG_IGN); /* The write fails instead, with a message. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

    g_autoptr(GError) error = NULL;
    struct command_line line;
    struct name_settings names = {0};
    struct option_group name_group = {"Names for a perf.data file", name_options, &names};
    int status = command_line_read(&line, name_group, argc, argv, &error)
                     ? dispatch(&line, name_group, &error)
                     : EXIT_USAGE;
    if (error)
        text_say("%s", error->message);
    command_line_release(&line);
    return status;
}
