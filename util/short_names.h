/* Shortens names for a screen, keeping the parts that tell them apart. */
#pragma once

#include <glib.h>

/*
 * Gives each of `names` as printable text of at most `width` columns, with `ellipsis` for what is
 * left out. Template arguments go first, from the innermost out, and then the middle. Names that
 * differ stay different, as far as the width allows.
 */
GPtrArray *names_shorten(const GPtrArray *names, size_t width, const char *ellipsis);

/* The same for a name that stands alone; to be freed. */
char *name_shorten(const char *name, size_t width);
