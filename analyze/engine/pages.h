/*
 * Reads raw_sample from the file's pages, as https://sqlite.org/fileformat2.html lays them out, in
 * a fifth of the time that SQLite's interpreter takes. It knows only what the recorder writes: rows
 * of integers in a file without a log. At anything else it stops, and leaves the rest to SQLite,
 * which also reports any damage.
 */
#pragma once

#include "analyze/engine/field.h"

struct page_layout {
    uint32_t root; /* 0 if the table is SQLite's alone to read. */
    uint32_t page_size;
};

/* Holds until the reader is closed: the first connection's lock keeps writers out. */
bool page_layout_find(struct reader *reader, struct page_layout *layout, GError **error);

/* For one thread, with that thread's connection. */
struct pages *pages_create(struct connection *connection, struct page_layout layout,
                           unsigned inputs);
void pages_destroy(struct pages *pages);

/*
 * Fills the inputs of up to `room` samples with ids from `*next_id` to before `end_id`, and moves
 * `*next_id` past them. Returns their number: 0 at the end, or where SQLite must take over.
 */
size_t pages_read(struct pages *pages, uint64_t *next_id, uint64_t end_id, struct sample *samples,
                  size_t room);
