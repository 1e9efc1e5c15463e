/*
 * Evaluates --where. One statement runs for the whole scan, on the columns of `samples` that the
 * condition names, and is fed the samples that the scan has read. Most conditions depend only on a
 * few ids, such as the site's: SQLite then evaluates each combination of them once.
 */
#pragma once

#include "analyze/engine/field.h"

enum {
    MOST_JUDGED_AT_ONCE = 64
};

/* The inputs that the samples must have. */
unsigned condition_inputs(const char *sql);

/* For one thread, and one at a time on a connection. */
struct condition *condition_create(struct connection *connection, const char *sql, GError **error);
void condition_destroy(struct condition *condition);

/* Says for each sample whether the condition holds. */
bool condition_judge(struct condition *condition, const struct sample *samples, size_t count,
                     bool *holds, GError **error);
