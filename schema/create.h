/* Turns an empty database into an empty recording. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

/* Does nothing if `db` is a recording already. */
bool recording_create(sqlite3 *db, GError **error);

/* Without the views and triggers, which take milliseconds and which a reader does not use. */
bool recording_create_tables(sqlite3 *db, GError **error);

/* Runs statements that return no rows. */
bool recording_execute(sqlite3 *db, const char *sql, GError **error);

/*
 * Sets `error` from the last failure on `db`, with the remedy where there is one. Its code is
 * ENOSPC for a full disk or quota. Returns false.
 */
bool recording_write_error(sqlite3 *db, GError **error);

/* The same for what a method of the database's sqlite3_file returned. */
bool recording_file_error(sqlite3 *db, int status, GError **error);

/* Ends the transaction, if there is one. */
bool recording_commit(sqlite3 *db, GError **error);

/* What to do about a write that failed with this errno. */
const char *recording_write_remedy(int cause);
