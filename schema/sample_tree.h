/*
 * Builds raw_sample's pages directly, several times as fast as SQLite inserts the rows. It is for a
 * draft: a new recording that has no journal, and that nobody reads until it is finished. The
 * connection may write other tables meanwhile, but any call here may commit its transaction.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "schema/sample_rows.h"

/* NULL if the database is no draft. */
struct sample_tree *sample_tree_create(sqlite3 *db);
void sample_tree_destroy(struct sample_tree *tree);

/* Ids count up from 1. */
bool sample_tree_add(struct sample_tree *tree, const struct sample_row *rows, size_t count,
                     GError **error);

/* Until this, the table is empty. */
bool sample_tree_finish(struct sample_tree *tree, GError **error);
