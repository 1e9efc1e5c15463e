/* The viewer's own copy of what memrec --top is recording. It stands still, and can take names. */
#pragma once

#include "record/symbols/names/names.h"

/* The copy goes beside `live_path`, in the folder that memrec removes. */
struct top_snapshot *top_snapshot_create(const char *live_path, const struct name_settings *names);
void top_snapshot_destroy(struct top_snapshot *snapshot);

/*
 * Returns the path of a complete recording, or NULL. It is copied afresh if `newest`, and has
 * source lines, types and code if `with_late_names`. Nothing may have the earlier one open.
 */
const char *top_snapshot_prepare(struct top_snapshot *snapshot, bool newest, bool with_late_names,
                                 GError **error);

/* Whether recording had ended when the copy was made. */
bool top_snapshot_is_last(const struct top_snapshot *snapshot);

/* Saves the copy, with all its names, as memrec saves any recording. */
bool top_snapshot_keep(struct top_snapshot *snapshot, const char *path, GError **error);
