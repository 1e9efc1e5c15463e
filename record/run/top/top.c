#include "record/run/top/top.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/run/top/window.h"
#include "util/container.h"
#include "util/error.h"
#include "util/own_library.h"
#include "util/text.h"

enum {
    STEP_US = 1000000,
    /* By then the file has a commit with samples. */
    VIEW_AFTER_US = 400000,
    LARGEST_FILE = 64 << 20,
};

struct top {
    struct companion companion;
    char *folder;
    char *path;
    GPtrArray *view_command;
    int terminal;
    int standard_error; /* The real one, if it is a terminal; else -1. */
    struct writer *writer;
    int64_t view_due_us; /* 0 once the view has been started. */
    int64_t next_step_us;
    struct child view;
    bool was_quit;
    bool can_start_again;
    bool is_full;
};

static void prepare_view_process(void *data)
{
    const struct top *top = data;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(top->terminal, STDIN_FILENO);
    dup2(top->terminal, STDOUT_FILENO);
}

static void start_view(struct top *top)
{
    g_autoptr(GError) error = NULL;
    top->view_due_us = 0;
    if (g_spawn_async(NULL, (char **)top->view_command->pdata, NULL,
                      G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN,
                      prepare_view_process, top, &top->view.pid, &error))
        return;
    text_say("%s", error->message);
    top->view.wait_status = W_EXITCODE(EXIT_FAILURE, 0);
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct top *top = CONTAINER_OF(self, struct top, companion);
    if (!top->writer)
        top->view_due_us = g_get_monotonic_time() + VIEW_AFTER_US;
    top->writer = pipeline_writer(pipeline);
    top->next_step_us = g_get_monotonic_time() + STEP_US;
    window_begin(top->writer);
}

/* Samples go, but the names of all the code and processes that they were in stay. */
static void end_if_full(struct top *top)
{
    struct stat status;
    if (!top->can_start_again || top->is_full || stat(top->path, &status) ||
        status.st_size < LARGEST_FILE)
        return;
    top->is_full = true;
    kill(getpid(), SIGTERM);
}

static void after_round(struct companion *self, uint64_t settled_time G_GNUC_UNUSED)
{
    struct top *top = CONTAINER_OF(self, struct top, companion);
    int64_t now_us = g_get_monotonic_time();
    if (now_us >= top->next_step_us) {
        top->next_step_us = MAX(top->next_step_us + STEP_US, now_us);
        window_advance(top->writer);
        end_if_full(top);
    }
    if (top->view_due_us && now_us >= top->view_due_us && writer_has_committed(top->writer))
        start_view(top);
    /* It reaches the command, or ends a recording that has none. */
    if (!top->view_due_us && !top->was_quit && child_has_ended(&top->view)) {
        top->was_quit = true;
        kill(getpid(), SIGTERM);
    }
}

static void replace_if_terminal(int fd, int replacement)
{
    if (isatty(fd))
        dup2(replacement, fd);
}

static bool prepare(struct top *top, const struct recorder_settings *settings, GError **error)
{
    if (top->terminal < 0 || tcgetpgrp(top->terminal) != getpgrp())
        return set_error(error, "--top needs a terminal, in the foreground; with ssh add -t");
    char *viewer = own_library_find("memrep", "--top", error);
    if (!viewer || !(top->folder = g_dir_make_tmp("memrec-top-XXXXXX", error))) {
        g_free(viewer);
        return false;
    }
    top->can_start_again = !settings->command && !settings->control.duration_us &&
                           !control_request_pauses(&settings->control);
    top->path = g_build_filename(top->folder, "live.db", NULL);
    g_ptr_array_add(top->view_command, viewer);
    g_ptr_array_add(top->view_command, g_strdup("--tui"));
    g_ptr_array_add(top->view_command, g_strconcat("--input=", top->path, NULL));
    g_ptr_array_add(top->view_command, g_strconcat("--top-output=", settings->output, NULL));
    options_spell_texts((struct option_group){NULL, name_options, (void *)&settings->names},
                        top->view_command);
    g_ptr_array_add(top->view_command, NULL);

    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    top->standard_error = isatty(STDERR_FILENO) ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        replace_if_terminal(fd, null);
    close(null);
    return true;
}

struct top *top_create(const struct recorder_settings *settings, GError **error)
{
    struct top *top = g_new(struct top, 1);
    *top = (struct top){{.started = started, .after_round = after_round},
                        .view_command = g_ptr_array_new_with_free_func(g_free),
                        .terminal = open("/dev/tty", O_RDWR | O_CLOEXEC),
                        .standard_error = -1};
    if (!prepare(top, settings, error))
        g_clear_pointer(&top, top_destroy);
    return top;
}

void top_hold_messages(struct top *top)
{
    int held = top->standard_error >= 0 ? memfd_create("messages", MFD_CLOEXEC) : -1;
    if (held < 0)
        return;
    dup2(held, STDERR_FILENO);
    close(held);
}

const char *top_path(const struct top *top)
{
    return top->path;
}

struct companion *top_companion(struct top *top)
{
    return &top->companion;
}

bool top_starts_again(struct top *top, struct signals *signals)
{
    bool again = top->is_full && !top->was_quit;
    top->is_full = false;
    signals->has_asked_to_end &= !again;
    return again;
}

static bool was_told_to_end(int wait_status)
{
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    return number == SIGINT || number == SIGTERM || number == SIGHUP;
}

bool top_finish(struct top *top, struct signals *signals, struct child *command, bool has_failed)
{
    bool dismiss = has_failed || signals->has_asked_to_end;
    if (top->was_quit && WIFSIGNALED(command->wait_status) &&
        WTERMSIG(command->wait_status) == SIGTERM)
        command->wait_status = 0;
    if (top->view_due_us && !dismiss)
        start_view(top);
    while (!child_has_ended(&top->view)) {
        if (dismiss)
            kill(top->view.pid, SIGTERM);
        poll(&(struct pollfd){signals->fd, POLLIN, 0}, 1, -1);
        dismiss = signals_relay(signals, &(struct child){0});
    }
    return !top->view.wait_status || was_told_to_end(top->view.wait_status);
}

static void release_messages(const struct top *top)
{
    char buffer[BUFSIZ];
    ssize_t length = 0;
    for (off_t at = 0; (length = pread(STDERR_FILENO, buffer, sizeof(buffer), at)) > 0;
         at += length)
        if (write(top->standard_error, buffer, (size_t)length) != length)
            break;
    dup2(top->standard_error, STDERR_FILENO);
    close(top->standard_error);
}

static void remove_folder(const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        unlink(path);
    }
    rmdir(folder);
}

void top_destroy(struct top *top)
{
    if (!top)
        return;
    if (top->standard_error >= 0)
        release_messages(top);
    if (top->folder)
        remove_folder(top->folder);
    if (top->terminal >= 0)
        close(top->terminal);
    g_ptr_array_unref(top->view_command);
    g_free(top->folder);
    g_free(top->path);
    g_free(top);
}
