/* Arranges for a command to load the library that reports its allocations. */
#pragma once

#include <glib.h>

/* memrec's environment, with the library first in LD_PRELOAD. NULL on error. */
GStrv heap_environment(const char *command, GError **error);

/* Why the dynamic loader will not load it into `command`, and what to do; NULL if it will. */
char *heap_obstacle(const char *command);
