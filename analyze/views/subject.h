/* What the views of one type or one function share: finding it by name. */
#pragma once /* Private to this folder. */

#include "analyze/model/costs.h"
#include "analyze/views/view.h"

/*
 * Returns the set of the values of `name` that `typed` stands for: written the same or, failing
 * that, the same but for case and spaces, a keyword, a compiler's suffix, template arguments and
 * scopes. Moves `summary` on to the most informative events that have samples there, and notes
 * which. `noun`, for messages, is "type" or "function".
 */
GHashTable *subject_choose(struct summary *summary, const struct attribute *name, const char *typed,
                           const char *noun, struct report *report, GError **error);

/* Adds a table whose columns have the comma-separated `names`. */
void subject_add_table(struct report *report, const char *names, table_filler *fill, void *data);

/* A summary of the request's samples, which the report owns; NULL after an error. */
struct summary *summary_for_report(struct recording *recording, const struct request *request,
                                   struct report *report, GError **error);

/* The set, to be freed, of those `names` that `typed` may mean. It does not own them. */
GHashTable *subject_match(const char *typed, const GPtrArray *names);
