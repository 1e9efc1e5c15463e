#include "record/run/control/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.h"
#include "util/text.h"

/* perf writes the NUL too, and programs that are written for it read five bytes. */
static const char ACKNOWLEDGEMENT[] = "ack\n";

/* For reading and writing, so that the other side may open and close it as it likes. */
static bool open_fifo(const char *path, int *fd, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        return set_error(error, "%s is not a FIFO; make one with mkfifo", path);
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return *fd >= 0 ||
           set_error(error, "cannot open %s: %s; make it with mkfifo", path, g_strerror(errno));
}

/* memrec's own descriptors are told from inherited ones by closing on exec. */
static bool adopt(const char *number, int wrong_mode, int *fd, GError **error)
{
    guint64 given = 0;
    if (!g_ascii_string_to_unsigned(number, 10, 0, INT32_MAX, &given, NULL) ||
        fcntl((int)given, F_GETFD) != 0 || (fcntl((int)given, F_GETFL) & O_ACCMODE) == wrong_mode)
        return set_error(error, "'%s' is not a descriptor that memrec was given for %s", number,
                         wrong_mode == O_WRONLY ? "reading" : "writing");
    *fd = fcntl((int)given, F_DUPFD_CLOEXEC, 0);
    return *fd >= 0 || set_error(error, "%s; raise ulimit -n", g_strerror(errno));
}

static bool is_one_pipe(int one, int other)
{
    struct stat a, b;
    return fstat(one, &a) == 0 && fstat(other, &b) == 0 && S_ISFIFO(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool open_ends(struct commands *commands, const char *description, GError **error)
{
    bool is_fifo = !g_ascii_strncasecmp(description, "fifo:", strlen("fifo:"));
    bool is_fd = !g_ascii_strncasecmp(description, "fd:", strlen("fd:"));
    g_auto(GStrv) ends = text_split_list(is_fifo || is_fd ? strchr(description, ':') + 1 : "");

    if (!ends[0] || g_strv_length(ends) > 2)
        return set_error(error, "expected fifo:CONTROL[,ACK] or fd:CONTROL[,ACK], not '%s'",
                         description);
    if (!(is_fifo ? open_fifo(ends[0], &commands->in, error)
                  : adopt(ends[0], O_WRONLY, &commands->in, error)))
        return false;
    if (ends[1] && !(is_fifo ? open_fifo(ends[1], &commands->ack, error)
                             : adopt(ends[1], O_RDONLY, &commands->ack, error)))
        return false;
    return !is_one_pipe(commands->in, commands->ack) ||
           set_error(error, "commands and acknowledgements need a FIFO each");
}

bool commands_open(struct commands *commands, const char *description, GError **error)
{
    *commands = (struct commands){.in = -1, .ack = -1};
    return !description || open_ends(commands, description, error) ||
           failed_after(g_prefix_error(error, "--control: "));
}

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void commands_close(struct commands *commands)
{
    close_end(&commands->in);
    close_end(&commands->ack);
}

/* An inherited descriptor is shared, so it cannot be made non-blocking. */
static bool is_ready(int fd, short events)
{
    return poll(&(struct pollfd){fd, events, 0}, 1, 0) > 0;
}

/* A command ends at a newline or a NUL or, as for perf, where the bytes run out. */
char *commands_read(struct commands *commands)
{
    size_t length = 0;
    for (char byte = 0; length < LONGEST_COMMAND && is_ready(commands->in, POLLIN);) {
        ssize_t got = read(commands->in, &byte, 1);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            close_end(&commands->in);
        if (got <= 0 || byte == '\n' || byte == '\0')
            break;
        commands->command[length++] = byte;
    }
    commands->command[length] = '\0';
    return *g_strstrip(commands->command) ? commands->command : NULL;
}

/* An acknowledgement that nobody reads must not block the control thread. */
void commands_acknowledge(const struct commands *commands)
{
    if (is_ready(commands->ack, POLLOUT) &&
        write(commands->ack, ACKNOWLEDGEMENT, sizeof(ACKNOWLEDGEMENT)) < 0)
        text_say("--control: cannot acknowledge: %s", g_strerror(errno));
}
