/* The libraries that come with the commands. */
#pragma once

#include <glib.h>

/*
 * The path of the one with that file name, to be freed. One that another user could have put there
 * is refused. `purpose` is for the message.
 */
char *own_library_find(const char *name, const char *purpose, GError **error);
