/*
 * Signals reach the command as if memrec were not there. Those from the terminal go to the whole
 * foreground group already; those that a process sends to memrec are passed on.
 */
#pragma once

#include <stdbool.h>

#include "record/live/child.h"

/* Call it before any thread starts. Returns a descriptor that is readable when a signal waits. */
int signals_catch(void);

/* Handles the waiting signals. Returns whether one asks a recording without a command to stop. */
bool signals_relay(int fd, const struct child *child);

/* Ends memrec by the signal that ended the command, if one did. Else returns its exit status. */
int signals_imitate(int wait_status);
