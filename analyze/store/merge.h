/* Makes one recording of several, so that every view and every query reports them as one. */
#pragma once

#include "analyze/store/recording.h"

/* `db` is empty. Without `with_samples` it gets the totals and the names alone. */
struct merger *merge_create(sqlite3 *db, bool with_samples, GError **error);

/* Copies the recording, which may then be closed. */
bool merge_add(struct merger *merger, struct recording *recording, GError **error);

/* Completes the result and frees the merger. */
bool merge_finish(struct merger *merger, GError **error);
