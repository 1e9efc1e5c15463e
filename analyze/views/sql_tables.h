/* The tables of --sql that hold memrep's judgments, and so are in no file. */
#pragma once /* Private to this folder. */

#include "analyze/views/view.h"

/* Works out those that `sql` names, as temporary tables of the recording's first connection. */
bool sql_tables_provide(struct recording *recording, const struct request *request, const char *sql,
                        GError **error);

/* patterns.c: a row for each access, the one that waits most first. No option selects it. */
extern const struct view view_patterns;
