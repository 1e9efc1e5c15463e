/* Where paths lead: symbolic links, and the files that we are to write. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * The path, free of links, that `path` leads to. The file need not exist. Fails at a link
 * that another user may have planted to aim us at a file of their choosing.
 */
char *follow_trusted_links(const char *path, GError **error);

/* Whether that is who runs this command, or who ran it with sudo. */
bool is_the_user(uid_t owner);

/*
 * Under sudo, gives a file that we have just created to whoever ran sudo. It takes a descriptor
 * because a path could be made to lead elsewhere. Fails on file systems without owners.
 */
bool give_to_the_user(int fd);

/* Whether both paths lead to one file that exists. */
bool is_same_file(const char *one, const char *other);
