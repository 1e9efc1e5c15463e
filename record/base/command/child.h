/* The profiled command, held just before its exec while the events are opened on it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct child {
    pid_t pid; /* 0 if there is none, or once it has been waited for. */
    const char *name;
    int channel;     /* Takes a tracer's pid, or 0 to exec; gives the errno of a failed exec. */
    int wait_status; /* Once it has ended. */
};

/*
 * Call it before changing signals or limits and before starting threads: the command inherits
 * what memrec was given.
 */
bool child_fork(struct child *child, char **command, char **environment, GError **error);

/* Before its release. Under Yama, only a process's ancestors may trace it unless it agrees. */
void child_allow_tracer(const struct child *child, pid_t tracer);

/* Lets it exec. On failure wait_status holds what a shell would give: 126 or 127. */
bool child_release(struct child *child, GError **error);

/* Whether it has ended. Does not wait. */
bool child_has_ended(struct child *child);

/* Ends a child that was never released. */
void child_abandon(struct child *child);

/* Whether the command is setuid or setgid to someone else. */
bool child_changes_identity(const char *command);
