/* What memrec says when it is done. */
#pragma once

#include <glib.h>
#include <sqlite3.h>

/* The lines, from the recording itself: warnings, then samples, losses, source and what to type. */
GPtrArray *summary_lines(sqlite3 *db, const char *path);
