/* Names what is too slow to name while samples arrive: source lines, types and code. */
#pragma once

#include "record/symbols/names/names.h"

/*
 * The slow part of naming, on a recording that nothing else writes: source lines, and whatever
 * earlier attempts could not name. It can be run again once more files are at hand.
 * `*warning` names a binary that was not found for its source lines, or is NULL.
 */
bool names_resolve(sqlite3 *db, const struct name_settings *settings, char **warning,
                   GError **error);

/* The same for a recording just written, with what names_take_binaries gave. */
bool names_finish(sqlite3 *db, struct binaries *binaries, enum late_names wanted, GError **error);

/* Appends messages about the binaries that left a notable share of the cost without names. */
void names_list_missing(sqlite3 *db, const char *recording, GPtrArray *lines);
