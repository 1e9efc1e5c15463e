/* Arranges for a command to load the library that reports its allocations. */
#pragma once

#include "record/settings.h"

/* The command that is to load it; NULL if none is. Beside --pid, a command only sets the time. */
const char *heap_command(const struct settings *settings);

/* memrec's environment, with the library first in LD_PRELOAD. NULL on error. */
GStrv heap_environment(GError **error);

/* Why the dynamic loader will not load it into `command`, and what to do; NULL if it will. */
char *heap_obstacle(const char *command);
