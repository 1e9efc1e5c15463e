#include "analyze/output/output.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/error.h"
#include "util/text.h"

enum {
    DRAIN_AT = 1 << 16,
    USUAL_COLUMNS = 100,
    USUAL_LINES = 50,
    ROOMY_LINES = 40,
};

/* NULL if the user wants none, or the program is not installed. */
static char *find_pager(void)
{
    const char *command = g_getenv("MEMREP_PAGER") ?: g_getenv("PAGER") ?: "less";
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(command, NULL, &words, NULL) || !strcmp(words[0], "cat"))
        return NULL;
    g_autofree char *program = g_find_program_in_path(words[0]);
    return program ? g_strdup(command) : NULL;
}

static void prepare_pager(struct report_output *output)
{
    g_autofree char *pager = find_pager();
    g_autofree char *path = NULL;
    int fd = pager ? g_file_open_tmp("memrep-XXXXXX", &path, NULL) : -1;
    if (fd < 0)
        return;
    unlink(path);
    output->fd = fd;
    output->pager = g_steal_pointer(&pager);
}

void output_open(struct report_output *output, const struct output_settings *settings)
{
    struct winsize size = {0};
    bool capable = isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *output = (struct report_output){
        .settings = *settings,
        .colour = capable && !settings->no_colour && !*(g_getenv("NO_COLOR") ?: "") &&
                  settings->format == FORMAT_TABLE && !settings->separator,
        .is_terminal = capable,
        .columns = size.ws_col ?: USUAL_COLUMNS,
        .lines = size.ws_row ?: USUAL_LINES,
        .fd = STDOUT_FILENO,
        .buffer = g_string_new(NULL),
    };
    /* Writes then fail instead: a closed pipe ends the report with success, under pipefail too. */
    signal(SIGPIPE, SIG_IGN);
    if (capable && !settings->no_pager)
        prepare_pager(output);
}

static void flush(struct report_output *output)
{
    for (size_t done = 0; done < output->buffer->len && !output->failure;) {
        ssize_t written = write(output->fd, output->buffer->str + done, output->buffer->len - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            g_poll(&(GPollFD){output->fd, G_IO_OUT, 0}, 1, -1);
        else if (errno != EINTR)
            output->failure = errno;
    }
    g_string_truncate(output->buffer, 0);
}

void output_drain(struct report_output *output)
{
    if (output->buffer->len >= DRAIN_AT)
        flush(output);
}

bool output_close(struct report_output *output, GError **error)
{
    flush(output);
    g_string_free(output->buffer, true);
    if (!output->failure || output->failure == EPIPE)
        return true;
    if (output->pager)
        return set_error(error, "cannot keep the report in %s for the pager: %s; use --no-pager",
                         g_get_tmp_dir(), g_strerror(output->failure));
    return set_error(error, "cannot write the report: %s", g_strerror(output->failure));
}

bool output_page(struct report_output *output, GError **error)
{
    if (!output->pager || !lseek(output->fd, 0, SEEK_CUR))
        return true;
    /* Quit if it fits, pass colours, do not wrap, and leave the text on the screen. */
    g_setenv("LESS", "FRSX", false);
    signal(SIGPIPE, SIG_DFL);
    if (!lseek(output->fd, 0, SEEK_SET) && dup2(output->fd, STDIN_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", "eval exec \"$0\"", output->pager, NULL);
    return set_error(error, "cannot start the pager %s: %s; use --no-pager", output->pager,
                     g_strerror(errno));
}

void output_line(struct report_output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    text_append_printable(output->buffer, line);
    g_string_append_c(output->buffer, '\n');
}

bool output_screen_is_small(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_row && size.ws_row < ROOMY_LINES;
}
