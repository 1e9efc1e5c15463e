/*
 * Keys that are a column of a view with a row for each sample: reg:sier, sier_type, or any column
 * of `samples`. The views themselves say which there are, so a new column needs no code here.
 */
#pragma once

#include "analyze/engine/keys.h"
#include "schema/columns.h"

/* A table, and after it its parents. */
struct table_path {
    struct table tables[4];
};

/* Whether a column of `samples` depends on one table alone. If so, `to` leads there. */
bool column_tables(const struct public_column *column, struct table_path *to);

/* Returns NULL if `name` is no such key; otherwise free the key with g_free. */
struct key *column_key_create(const char *name);

/* Adds their names, to be freed, apart from the registers'. */
void column_keys_list(GPtrArray *names);

/* Refuses a key of column_key_create that needs registers which the recording lacks. */
bool column_key_check(const struct key *key, struct recording *recording, GError **error);
