/* The names of a few programs, for a warning in `meta`. */
#pragma once /* Private to this folder. */

#include "schema/writer.h"

enum {
    MOST_LISTED_NAMES = 5,
};

/* All zeros is an empty one. */
struct name_list {
    const char *names[MOST_LISTED_NAMES + 1]; /* Interned, and ended by NULL. */
};

/* Does nothing if the name is NULL or listed already, or the list is full. */
void name_list_add(struct name_list *list, const char *name);

/* Sets the key to the names, if there are any. */
void name_list_write(const struct name_list *list, struct writer *writer, const char *key);
