/*
 * The life of an output file. A recording starts as a hidden draft beside its final name, which
 * proves that the place can be written and keeps other recorders away. Publishing gives it the
 * name, and keeps the file that had it as NAME.old. A draft that is never published leaves no
 * trace.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

/* Creates the draft, as an empty recording of mode 0600 that belongs to the user. */
struct output *output_create(const char *path, GError **error);
void output_destroy(struct output *output);

/* The connection is replaced by output_publish_live, and closed by output_finish. */
sqlite3 *output_db(const struct output *output);

const char *output_draft_path(const struct output *output);

/* The path as it was given, and the bytes written so far. */
const char *output_name(const struct output *output);
uint64_t output_size(const struct output *output);

/* Makes each stand for the other's file. */
void output_exchange(struct output *one, struct output *other);

/* Deletes a recording, with any log beside it. */
void output_delete(const char *path);

/* Publishes now and goes on in WAL mode: each commit survives a kill and can be read at once. */
bool output_publish_live(struct output *output, GError **error);

/* Whether the published file has since been deleted. */
bool output_has_vanished(const struct output *output);

/* Leaves one plain, published file, synced to its disk. */
bool output_finish(struct output *output, GError **error);

/* Opens anyone's recording to add to it, unless a recorder is still writing it. Finish it after. */
struct output *output_reopen(const char *path, GError **error);
