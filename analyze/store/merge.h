/* Makes one recording of several, so that every view and every query reports them as one. */
#pragma once

#include "analyze/store/recording.h"

/* `db` is empty. Without `with_samples` it gets the totals and the names alone. */
bool merge_recordings(const GPtrArray *recordings, bool with_samples, sqlite3 *db, GError **error);
