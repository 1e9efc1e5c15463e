/*
 * Stores, in a finished recording, what the `samples` view would otherwise derive for each row.
 * The tables (flat.sql) are a cache for other SQL clients: memrep neither reads nor merges them.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

/* After a failure, as on a full disk, the recording is as it was: right, and slower to query. */
void flat_store(sqlite3 *db);

/* Makes the view derive its columns again. Call it before any change with triggers off. */
bool flat_invalidate(sqlite3 *db, GError **error);
