/*
 * Tells a signal that was sent to the whole process group, which the command has had already, from
 * one sent to memrec alone. The kernel does not say which it was. So an idle process in the group
 * blocks the same signals: if one is pending there too, it went to the group. That process is
 * `cat`, and not a fork of memrec, which `pkill memrec` would also hit.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct group_signals {
    pid_t pid; /* The idle process; 0 if it could not be started. */
    int input; /* It ends when this closes, however memrec does. */
};

void group_signals_init(struct group_signals *group);
void group_signals_deinit(struct group_signals *group);

/* Whether the group was sent that signal since the last call that returned true. */
bool group_signals_take(struct group_signals *group, int number);
