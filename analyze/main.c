/* memrep: reports on a recording, or on a perf.data file by way of a temporary one. */
#include <errno.h>
#include <unistd.h>

#include "analyze/notes.h"
#include "analyze/views/views.h"
#include "record/import.h"
#include "schema/create.h"
#include "schema/format.h"
#include "util/error.h"
#include "util/text.h"

enum {
    EXIT_USAGE = 2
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
    return reader;
}

static struct reader *import(const char *path, const struct import_settings *settings,
                             GError **error)
{
    struct perfdata *file = perfdata_open(path, error);
    if (!file)
        return NULL;
    sqlite3 *db = NULL;
    struct reader *reader = open_temporary(path, &db, error);
    if (reader &&
        !(recording_execute(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", error) &&
          import_perfdata(file, db, settings, error)))
        g_clear_pointer(&reader, reader_close);
    sqlite3_close(db);
    perfdata_close(file);
    return reader;
}

static struct reader *open_input(const char *path, const struct name_settings *names,
                                 struct needs needs, GError **error)
{
    if (!path && access(DEFAULT_RECORDING, F_OK)) {
        set_error(error, "there is no " DEFAULT_RECORDING " here; %s",
                  access("perf.data", F_OK) ? "record with memrec COMMAND, or name a file with -i"
                                            : "to read perf's file, run memrep -i perf.data");
        return NULL;
    }
    path = path ?: DEFAULT_RECORDING;
    if (perfdata_recognise(path))
        return import(path,
                      &(struct import_settings){.names = names,
                                                .totals_only = !needs.samples,
                                                .late_names = needs.late_names},
                      error);
    if (memcmp(names, &(struct name_settings){0}, sizeof(*names)) != 0) {
        set_error(error,
                  "%s has its names already; to add more, give that option to memrec --resolve",
                  path);
        return NULL;
    }
    return reader_open(path, path, error);
}

static bool run(const struct view *view, const struct request *request,
                const struct name_settings *names, GError **error)
{
    const struct settings *settings = request->settings;
    struct reader *reader = open_input(settings->input, names, view->needs(request), error);
    struct recording *recording = reader ? recording_open(reader, error) : NULL;
    if (!recording)
        return false;
    recording->time_quantum_ns = settings->time_quantum_ns ?: recording->time_quantum_ns;
    recording->assumed_mhz = settings->cpu_mhz;
    warn_if_incomplete(recording);

    struct output output;
    output_open(&output, &settings->output);
    bool shown =
        request_check(request, recording, error) && view->show(recording, request, &output, error);
    recording_close(recording);
    if (!shown)
        g_string_truncate(output.buffer, 0);
    shown = output_close(&output, shown ? error : NULL) && shown && output_page(&output, error);
    g_free(output.pager);
    return shown;
}

static int dispatch(const struct settings *settings, struct option_group name_group, GError **error)
{
    if (settings->help || settings->version || settings->list_keys) {
        if (settings->help)
            settings_print_usage(name_group);
        else if (settings->version)
            puts("memrep " MEMREC_VERSION);
        else
            request_print_names();
        return EXIT_SUCCESS;
    }
    const struct view *view = view_choose(settings, error);
    if (!view)
        return EXIT_USAGE;
    if (settings->in_ns && !view->takes_units) {
        set_error(error, "--units ns does not go with %s; leave one out", view->option);
        return EXIT_USAGE;
    }
    struct request request;
    int status = !request_init(&request, settings, error)          ? EXIT_USAGE
                 : run(view, &request, name_group.settings, error) ? EXIT_SUCCESS
                                                                   : EXIT_FAILURE;
    request_deinit(&request);
    return status;
}

int main(int argc, char **argv)
{
    g_set_prgname("memrep");
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

    g_autoptr(GError) error = NULL;
    struct settings settings;
    struct name_settings names = {0};
    struct option_group name_group = {"Names for a perf.data file", name_options, &names};
    int status = settings_read(&settings, name_group, argc, argv, &error)
                     ? dispatch(&settings, name_group, &error)
                     : EXIT_USAGE;
    if (error)
        text_say("%s", error->message);
    settings_release(&settings);
    return status;
}
