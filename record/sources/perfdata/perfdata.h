/* Reads perf.data in its file, pipe and directory forms. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "record/pipeline/samples/pipeline.h"

/* Whether `path` is "-", a pipe, a perf.data directory, or a file that starts as perf.data does. */
bool perfdata_recognise(const char *path);

/* Checks the header, so that a file that is no perf.data is refused before any output exists. */
struct perfdata *perfdata_open(const char *path, GError **error);
void perfdata_close(struct perfdata *file);

/*
 * Pushes every record through `pipeline`, and writes what the file says of its machine. If the file
 * is cut short or unfinished this still succeeds, and `*incomplete` gets the reason, to be freed.
 */
bool perfdata_read(struct perfdata *file, struct pipeline *pipeline, char **incomplete,
                   GError **error);
