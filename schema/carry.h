/* What a recording hands on to the next file of the same run. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

/*
 * Gives the empty recording `next` the tables, facts and names of `previous`, under the same ids,
 * and none of its samples or totals. Nothing may be writing either.
 */
bool carry_names(sqlite3 *previous, sqlite3 *next, GError **error);
