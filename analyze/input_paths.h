/* The files that memrep is to read. The arrays borrow their paths. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Each file once, without the SQLite logs that a wildcard catches beside a live recording. */
GPtrArray *input_paths_distinct(const GPtrArray *given);

/* Fails, with a pointer to other files in the folder, if there is no default recording. */
bool input_paths_add_default(GPtrArray *paths, GError **error);

/* What messages call the files together. To be freed. */
char *input_paths_name(const GPtrArray *paths);
