#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/base/command/signals.h"
#include "record/program/heap/launch.h"
#include "record/run/import/import.h"
#include "record/run/inspect/inspect.h"
#include "record/run/recorder/recorder.h"
#include "record/run/rotation/rotation.h"
#include "record/run/top/top.h"
#include "record/sources/events/list.h"
#include "record/summary.h"
#include "record/symbols/resolve/resolve.h"
#include "schema/create.h"
#include "util/error.h"
#include "util/links.h"
#include "util/progress.h"
#include "util/text.h"

enum {
    EXIT_USAGE = 2
};

/* The draft of an import, for the signal handler. */
static const char *volatile draft_to_remove;

static int fail(const GError *error)
{
    text_say("%s", error->message);
    return EXIT_FAILURE;
}

static bool finish(const struct recorder_settings *settings, struct output *output, GError **error)
{
    g_autoptr(GPtrArray) lines = summary_lines(output_db(output), output_name(output));
    if (!output_finish(output, error))
        return false;
    for (guint at = 0; at < lines->len && !settings->quiet; at++)
        text_say("%s", (const char *)lines->pdata[at]);
    return true;
}

static void remove_draft_and_die(int number)
{
    if (draft_to_remove)
        unlink(draft_to_remove);
    signal(number, SIG_DFL);
    raise(number);
}

static void remove_draft_on_signals(const struct output *output)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    draft_to_remove = output_draft_path(output);
    for (size_t at = 0; at < G_N_ELEMENTS(numbers); at++)
        if (signal(numbers[at], remove_draft_and_die) == SIG_IGN)
            signal(numbers[at], SIG_IGN);
}

static bool import(const struct recorder_settings *settings, GError **error)
{
    if (is_same_file(settings->import, settings->output))
        return set_error(error, "%s is the file to import; give -o another name", settings->output);
    struct perfdata *file = perfdata_open(settings->import, error);
    if (!file)
        return false;

    struct output *output = output_create(settings->output, error);
    if (output)
        remove_draft_on_signals(output);
    struct import_settings how = {.names = &settings->names, .late_names = LATE_CODE};
    bool imported = output && import_perfdata(file, output_db(output), &how, error) &&
                    finish(settings, output, error);
    draft_to_remove = NULL;
    output_destroy(output);
    perfdata_close(file);
    return imported;
}

static bool resolve(const struct recorder_settings *settings, GError **error)
{
    struct output *output = output_reopen(settings->resolve, error);
    if (!output)
        return false;
    g_autofree char *warning = NULL;
    bool resolved = names_resolve(output_db(output), &settings->names, &warning, error);
    if (warning && !settings->quiet)
        text_say("%s", warning);
    if (resolved)
        resolved = finish(settings, output, error);
    else
        output_finish(output, NULL);
    output_destroy(output);
    return resolved;
}

/* If the recording fails, the command runs on, as it would without memrec. */
static void wait_for_command(struct child *child, struct signals *signals)
{
    child_abandon(child);
    while (!child_has_ended(child)) {
        poll(&(struct pollfd){signals->fd, POLLIN, 0}, 1, -1);
        signals_relay(signals, child);
    }
}

static bool fork_command(struct child *child, const struct recorder_settings *settings,
                         GError **error)
{
    const char *heap_command = recorder_heap_command(settings);
    g_auto(GStrv) environment =
        heap_command ? heap_environment(heap_command, error) : g_get_environ();
    return !*error && child_fork(child, settings->command, environment, error);
}

/* The view of --top adds names to its own copy, and needs no summary. */
static void finish_live(const struct recorder_settings *settings, struct output *output,
                        struct binaries *binaries, GError **error)
{
    /* Finish the file even if resolving names fails, so that the samples are kept. */
    bool named = settings->top || names_finish(output_db(output), binaries, LATE_CODE, error);
    GError **first_error = named ? error : NULL;
    if (recording_execute(output_db(output), "REPLACE INTO meta VALUES ('complete', 1)",
                          first_error) &&
        !settings->top)
        finish(settings, output, first_error);
}

/* Returns whether --top goes on in a new file. */
static bool record_once(const struct recorder_settings *settings, struct child *child,
                        struct signals *signals, struct top *top, GError **error)
{
    struct output *output = NULL;
    struct companion *keeper = top ? top_companion(top) : NULL;
    if (switch_request_is_given(&settings->switching))
        keeper = rotation_create(settings, &output, error);
    else
        output = output_create(top ? top_path(top) : settings->output, error);
    struct binaries *binaries = NULL;
    bool recorded =
        output && record_live(settings, child, signals, output, keeper, &binaries, error);
    bool again = recorded && top && top_starts_again(top, signals);
    if (recorded && !again)
        finish_live(settings, output, binaries, error);
    binaries_destroy(binaries);
    output_destroy(output);
    return again;
}

/* Returns the exit status: the command's own, unless that is 0 and the recording failed. */
static int record(const struct recorder_settings *settings)
{
    g_autoptr(GError) error = NULL;
    struct child child = {0};
    struct top *top = settings->top ? top_create(settings, &error) : NULL;
    if (error || (settings->command && !fork_command(&child, settings, &error))) {
        top_destroy(top);
        return fail(error);
    }
    if (top)
        top_hold_messages(top);

    struct signals signals;
    signals_init(&signals, &child);
    while (record_once(settings, &child, &signals, top, &error))
        continue;
    bool was_shown = !top || top_finish(top, &signals, &child, error);
    top_destroy(top);
    int status = error ? fail(error) : was_shown ? EXIT_SUCCESS : EXIT_FAILURE;
    wait_for_command(&child, &signals);
    signals_deinit(&signals);
    return child.wait_status ? signals_imitate(child.wait_status) : status;
}

/* If a standard stream is closed, a file of ours would take its number and get our messages. */
static void occupy_standard_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static int run(const struct recorder_settings *settings)
{
    if (settings->help) {
        settings_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (settings->version) {
        puts("memrec " MEMREC_VERSION);
        return EXIT_SUCCESS;
    }
    if (settings->quiet)
        progress_silence();
    g_autoptr(GError) error = NULL;
    if (settings->sampling.events.list)
        return events_list(&settings->sampling.events, stdout, &error) ? EXIT_SUCCESS : fail(error);
    if (settings_only_inspect(settings))
        return inspect(settings, stdout, &error) ? EXIT_SUCCESS : fail(error);
    if (!settings->import && !settings->resolve)
        return record(settings);

    signal(SIGXFSZ, SIG_IGN);
    bool done = settings->import ? import(settings, &error) : resolve(settings, &error);
    return done ? EXIT_SUCCESS : fail(error);
}

int main(int argc, char **argv)
{
    g_set_prgname("memrec");
    occupy_standard_streams();
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

    g_autoptr(GError) error = NULL;
    struct recorder_settings settings;
    int status = EXIT_USAGE;
    if (settings_parse(&settings, argc, argv, &error))
        status = run(&settings);
    else
        fail(error);
    settings_deinit(&settings);
    return status;
}
