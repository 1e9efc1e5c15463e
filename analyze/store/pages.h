/*
 * Reads tables from the file's pages, as https://sqlite.org/fileformat2.html lays them out, in a
 * fifth of the time that SQLite's interpreter takes. It knows only what the recorder writes:
 * integers, in our own tables, in a file without a log. At anything else it stops, and leaves the
 * rest to SQLite, which also reports any damage.
 */
#pragma once

#include "analyze/store/columns.h"
#include "analyze/store/recording.h"
#include "analyze/store/sample.h"

/* For that connection's thread. The recording keeps it, and its lock keeps writers out. */
struct pages *pages_of(struct recording *recording, struct connection *connection);
void pages_destroy(struct pages *pages);

/*
 * Fills the inputs of up to `room` samples with ids from `*next_id` to before `end_id`, and moves
 * `*next_id` past them. Returns their number: 0 at the end, or where SQLite must take over.
 */
size_t pages_read_samples(struct pages *pages, unsigned inputs, uint64_t *next_id, uint64_t end_id,
                          struct sample *samples, size_t room);

/*
 * Visits the first rows of a table, with the columns whose bits are set in `columns`, and returns
 * the id at which it stopped. Another thread may set `stop` to end it early.
 */
uint64_t pages_visit(struct pages *pages, const char *table, uint32_t columns,
                     struct column_visitor visitor, const atomic_bool *stop);
