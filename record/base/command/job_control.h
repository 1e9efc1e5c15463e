/*
 * A shell watches its own child, which is memrec. So memrec stops when the command stops, and only
 * then, and the command continues when memrec does.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

/* SIGTSTP, SIGTTIN and SIGTTOU: those that stop a process unless it handles them. */
sigset_t job_control_signals(void);

/* Stops memrec by that signal, until it is continued. */
void job_control_stop_self(int number);

/* If the child has stopped, stops memrec until one of the two is continued, and then the other. */
void job_control_follow(pid_t child);
