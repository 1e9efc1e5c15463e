/*
 * Puts a virtual table in the place of the `samples` view, for one query. It gives columns from the
 * engine's fields, and takes over the order of GROUP BY and ORDER BY, ranges of ids, and the
 * look-ups of a join. SQLite still tests every condition, so types compare as they do in the view.
 */
#pragma once

#include "analyze/store/recording.h"

/*
 * Leaves the view where that is as quick, or where only the view can answer. Prepare `sql` after
 * this, and finalize it before samples_table_destroy, which puts the view back.
 */
struct samples_table *samples_table_create(struct recording *recording, const char *sql);
void samples_table_destroy(struct samples_table *table);
