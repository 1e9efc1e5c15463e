/*
 * Writes a recording from a thread of its own. One producer queues statements and samples, which
 * run in order within each kind and become visible together at a commit. The producer waits only
 * when the writer is several batches behind, or many if another program holds the lock. After the
 * first failure everything is discarded, the last commit stays, and writer_finish reports the
 * cause.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "schema/sample_rows.h"
#include "schema/sql_value.h"

/*
 * `db` is empty or an empty recording, and is the writer's until writer_finish. If it is a draft
 * (see sample_tree.h), it shows no sample until then.
 */
struct writer *writer_create(sqlite3 *db, GError **error);

/* Commits, stops the thread and frees the writer. */
bool writer_finish(struct writer *writer, GError **error);

/* Commits and stops the thread. Queue nothing until writer_resume. Not for a draft. */
void writer_pause(struct writer *writer);

/* Goes on in the recording `next`, which must have the same tables; for NULL, in the same one. */
void writer_resume(struct writer *writer, sqlite3 *next);

/* Queues one statement. `sql` must outlive the writer; the values are copied. */
void writer_queue(struct writer *writer, const char *sql, const struct sql_value *values,
                  size_t count);

/* A copy of a statement's text that lasts as long as the writer. */
const char *writer_keep_sql(struct writer *writer, const char *sql);

#define WRITER_RUN(writer, sql, ...) writer_queue(writer, sql, SQL_VALUES(__VA_ARGS__))

/* Counters that are given as totals of the whole run are stored as this file's part. */
void writer_set_meta(struct writer *writer, const char *key, struct sql_value value);

/*
 * Room for the next sample, to be filled before any other call. It is a struct sample_row, unless
 * there is a stage. Ids count up from 1.
 */
void *writer_add_sample(struct writer *writer);

/* Work that the producer leaves to the writer's thread: making rows of its own kind of samples. */
struct sample_stage {
    size_t item_size;
    /* These two may call writer_store and writer_store_samples. */
    void (*store)(struct sample_stage *self, const void *items, size_t count);
    void (*before_commit)(struct sample_stage *self);
    void (*file_begins)(struct sample_stage *self);
    void (*destroy)(struct sample_stage *self);
};

/* Once, before the first commit or sample. */
void writer_adopt_stage(struct writer *writer, struct sample_stage *stage);

/* For the stage alone. They write at once. `sql` must last as long as the stage. */
void writer_store(struct writer *writer, const char *sql, const struct sql_value *values,
                  size_t count);
void writer_store_samples(struct writer *writer, const struct sample_row *rows, size_t count);

void writer_commit(struct writer *writer);

/* Whether readers can see a commit yet. */
bool writer_has_committed(const struct writer *writer);

bool writer_has_failed(const struct writer *writer);
