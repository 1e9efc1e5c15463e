/*
 * A recording that holds only its last seconds. The recorder deletes what is older, and leaves the
 * totals as those of the whole run. A reader puts them right in a copy.
 */
#pragma once /* Private to this folder. */

#include "schema/writer.h"

void window_begin(struct writer *writer);

/* Call once a second. */
void window_advance(struct writer *writer);

/* Makes a copy of such a file into a complete recording of the seconds that it holds. */
bool window_settle(sqlite3 *copy, GError **error);
