#include "record/base/command/job_control.h"

#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <glib.h>

enum {
    WATCH_INTERVAL_MS = 20,
};

sigset_t job_control_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    sigaddset(&set, SIGTTIN);
    sigaddset(&set, SIGTTOU);
    return set;
}

void job_control_stop_self(int number)
{
    sigset_t set = job_control_signals(), old;
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, &old);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

/* `stat_fd` is a process's /proc/PID/stat. This is safe in a fork of a threaded program. */
static bool is_stopped(int stat_fd)
{
    char text[128] = "";
    const char *name_end =
        pread(stat_fd, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ')') : NULL;
    return name_end && (!strncmp(name_end, ") T", 3) || !strncmp(name_end, ") t", 3));
}

/* A stopped memrec cannot notice that the command alone was continued or killed. This process does.
 */
static pid_t start_watcher(int stat_fd)
{
    pid_t parent = getpid(), watcher = fork();
    if (watcher)
        return watcher;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent) {
        poll(NULL, 0, WATCH_INTERVAL_MS);
        if (!is_stopped(stat_fd))
            kill(parent, SIGCONT);
    }
    _exit(0);
}

/* A command that made a process group of its own, as a shell does, would have led the job. */
static void continue_child(pid_t child)
{
    bool leads_group = getpgid(child) == child;
    int terminal = leads_group ? open("/dev/tty", O_RDONLY | O_CLOEXEC) : -1;
    if (terminal >= 0) {
        if (tcgetpgrp(terminal) == getpgrp())
            tcsetpgrp(terminal, child);
        close(terminal);
    }
    kill(leads_group ? -child : child, SIGCONT);
}

void job_control_follow(pid_t child)
{
    siginfo_t change = {0};
    /* The first process of a pid namespace cannot stop itself. */
    if (waitid(P_PID, (id_t)child, &change, WSTOPPED | WNOHANG) || !change.si_pid || getpid() == 1)
        return;
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", (int)child);
    int stat_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (stat_fd < 0)
        return;
    pid_t watcher = start_watcher(stat_fd);
    if (watcher > 0) {
        job_control_stop_self(change.si_status);
        kill(watcher, SIGKILL);
        waitpid(watcher, NULL, 0);
        /* If it has run and stopped again meanwhile, the next call follows that stop. */
        change.si_pid = 0;
        waitid(P_PID, (id_t)child, &change, WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT);
        if (!change.si_pid && is_stopped(stat_fd))
            continue_child(child);
    }
    close(stat_fd);
}
