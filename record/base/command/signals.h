/*
 * Signals reach the command as if memrec were not there. Those from the terminal or for the whole
 * process group reach it by themselves; those sent to memrec alone are passed on.
 */
#pragma once

#include <stdbool.h>

#include "record/base/command/child.h"
#include "record/base/command/group_signals.h"

struct signals {
    int fd; /* Readable when a signal waits. */
    struct group_signals group;
    bool has_asked_to_end; /* SIGINT or SIGTERM has come, with or without a command. */
};

/* Call it after the child is forked and before any thread starts. */
void signals_init(struct signals *signals, const struct child *child);
void signals_deinit(struct signals *signals);

/*
 * Handles the waiting signals, and stops memrec for as long as the command is stopped. Returns
 * whether a signal asks a recording without a command to end.
 */
bool signals_relay(struct signals *signals, const struct child *child);

/* Ends memrec by the signal that ended the command, if one did. Else returns its exit status. */
int signals_imitate(int wait_status);
