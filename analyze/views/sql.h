/* A table from an SQL query. */
#pragma once /* Private to this folder. */

#include "analyze/views/view.h"

/* The table has at most `limit` rows; 0 for all. */
bool add_sql_table(struct recording *recording, const char *sql, uint64_t limit,
                   struct report *report, GError **error);
