#include "record/base/command/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/base/command/job_control.h"
#include "util/error.h"

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* execvp also gives EACCES for an unsearchable folder in PATH, where a shell says not found. */
static bool is_in_path(const char *name)
{
    g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: "/bin:/usr/bin", ":", -1);
    for (GStrv folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, name, NULL);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static G_GNUC_NORETURN void hold_and_exec(int channel, char **command, char **environment)
{
    for (pid_t tracer;;) {
        if (TEMP_FAILURE_RETRY(read(channel, &tracer, sizeof(tracer))) != sizeof(tracer))
            _exit(STATUS_CANNOT_RUN);
        if (!tracer)
            break;
        prctl(PR_SET_PTRACER, (unsigned long)tracer);
        send(channel, "", 1, MSG_NOSIGNAL);
    }
    execvpe(command[0], command, environment);
    int cause = errno;
    if (cause == EACCES && !strchr(command[0], '/') && !is_in_path(command[0]))
        cause = ENOENT;
    send(channel, &cause, sizeof(cause), MSG_NOSIGNAL);
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

bool child_fork(struct child *child, char **command, char **environment, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return set_error(error, "cannot start %s: %s; check ulimit -n", command[0],
                         g_strerror(errno));
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        hold_and_exec(ends[1], command, environment);
    }
    int cause = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return set_error(error, "cannot start %s: %s; check ulimit -u", command[0],
                         g_strerror(cause));
    }
    /* If SIGCHLD came to us ignored, the kernel would throw the exit status away. */
    signal(SIGCHLD, SIG_DFL);
    *child = (struct child){.pid = pid, .name = command[0], .channel = ends[0]};
    return true;
}

static bool reap(struct child *child, int options)
{
    if (child->pid && TEMP_FAILURE_RETRY(waitpid(child->pid, &child->wait_status, options)) != 0)
        child->pid = 0;
    return !child->pid;
}

static const char *remedy(const char *name, int cause)
{
    if (cause == ENOENT && access(name, F_OK) == 0)
        return strchr(name, '/') ? "its interpreter or dynamic loader is missing"
                                 : "write ./ before a program in this folder";
    if (cause == ENOENT && !strcmp(name, "record"))
        return "memrec takes no subcommand, so leave that word out";
    return cause == ENOENT ? "check its name and PATH" : "check that it is a program you may run";
}

static ssize_t ask(const struct child *child, pid_t tracer, int *answer)
{
    /* Ctrl-Z may stop the child before its exec. memrec must then stop too, and not wait here. */
    sigset_t stopping = job_control_signals(), old;
    pthread_sigmask(SIG_UNBLOCK, &stopping, &old);
    send(child->channel, &tracer, sizeof(tracer), MSG_NOSIGNAL);
    ssize_t got = TEMP_FAILURE_RETRY(read(child->channel, answer, sizeof(*answer)));
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return got;
}

void child_allow_tracer(const struct child *child, pid_t tracer)
{
    ask(child, tracer, &(int){0});
}

bool child_release(struct child *child, GError **error)
{
    int cause = 0;
    ssize_t got = ask(child, 0, &cause);
    close(child->channel);
    child->channel = -1;
    if (got != sizeof(cause))
        return true;
    reap(child, 0);
    return set_error(error, "cannot run %s: %s; %s", child->name, g_strerror(cause),
                     remedy(child->name, cause));
}

bool child_has_ended(struct child *child)
{
    return reap(child, WNOHANG);
}

void child_abandon(struct child *child)
{
    if (!child->pid || child->channel < 0)
        return;
    close(child->channel);
    reap(child, 0);
    child->wait_status = 0;
}

bool child_changes_identity(const char *command)
{
    g_autofree char *path = g_find_program_in_path(command);
    struct stat file;
    struct statvfs mount;
    if (!path || stat(path, &file) || statvfs(path, &mount) || mount.f_flag & ST_NOSUID)
        return false;
    return (file.st_mode & S_ISUID && file.st_uid != getuid()) ||
           (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid());
}
