#include "record/base/command/signals.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/base/command/job_control.h"

static sigset_t caught_signals(const struct child *child)
{
    static const int numbers[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,
                                  SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t set;
    if (child->pid)
        set = job_control_signals();
    else
        sigemptyset(&set);
    for (size_t at = 0; at < G_N_ELEMENTS(numbers); at++)
        sigaddset(&set, numbers[at]);
    return set;
}

void signals_init(struct signals *signals, const struct child *child)
{
    /* A closed standard error and a file-size limit are errors to report, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t set = caught_signals(child);
    sigprocmask(SIG_BLOCK, &set, NULL);
    *signals = (struct signals){.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (child->pid)
        group_signals_init(&signals->group);
}

void signals_deinit(struct signals *signals)
{
    group_signals_deinit(&signals->group);
    close(signals->fd);
}

static bool runs_under_nohup(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static bool came_from_terminal(const struct signalfd_siginfo *signal)
{
    /* A hang-up goes to the session leader alone. */
    return signal->ssi_code == SI_KERNEL && (signal->ssi_signo != SIGHUP || getsid(0) != getpid());
}

static bool has_reached(const struct child *child, struct signals *signals,
                        const struct signalfd_siginfo *signal)
{
    bool went_to_group = group_signals_take(&signals->group, (int)signal->ssi_signo);
    return (pid_t)signal->ssi_pid == child->pid ||
           ((came_from_terminal(signal) || went_to_group) && getpgid(child->pid) == getpgrp());
}

/* Without memrec, a group that the command leads would be the job, and have the terminal. */
static void pass_on(const struct child *child, const struct signalfd_siginfo *signal)
{
    bool to_group = came_from_terminal(signal) && getpgid(child->pid) == child->pid;
    kill(to_group ? -child->pid : child->pid, (int)signal->ssi_signo);
}

bool signals_relay(struct signals *signals, const struct child *child)
{
    bool stop = false;
    sigset_t stopping = job_control_signals();
    struct signalfd_siginfo signal;
    while (read(signals->fd, &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGCHLD)
            continue;
        signals->has_asked_to_end |= signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM;
        if (!child->pid && sigismember(&stopping, (int)signal.ssi_signo))
            job_control_stop_self((int)signal.ssi_signo);
        else if (!child->pid)
            stop |= signal.ssi_signo != SIGHUP || !runs_under_nohup();
        else if (!has_reached(child, signals, &signal))
            pass_on(child, &signal);
    }
    if (child->pid)
        job_control_follow(child->pid);
    return stop;
}

int signals_imitate(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    prctl(PR_SET_DUMPABLE, 0); /* Our core must not replace the command's. */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    return 128 + number;
}
