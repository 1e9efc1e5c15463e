/*
 * Copies every table of recordings into one, renumbering ids on the way. A column called `id`
 * numbers its own table and one called X_id points into raw_X, apart from those in `links`.
 */
#pragma once /* Private to this folder. */

#include "analyze/store/recording.h"
#include "schema/writer.h"

/* `db` is an empty recording, which has no writer yet. */
struct copier *copier_create(sqlite3 *db, bool with_samples);
void copier_destroy(struct copier *copier);

bool copier_add(struct copier *copier, struct writer *writer, struct recording *from,
                GError **error);

/* The highest id that the table had before the latest recording was added. */
uint64_t copier_earlier_ids(struct copier *copier, const char *table);

/* Whether the result has it. */
bool copier_has_column(const struct copier *copier, const char *table, const char *column);
