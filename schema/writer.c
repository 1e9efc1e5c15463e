#include "schema/writer.h"

#include <stdatomic.h>
#include <string.h>

#include "schema/create.h"
#include "schema/sample_tree.h"
#include "util/text.h"

enum {
    BATCHES = 8,
    /* While another program holds the write lock: room for a million samples. */
    MOST_BATCHES = 256,
    LOCK_RETRY_US = 10000,
    RETRIES_BEFORE_NOTICE = 200,
    BATCH_SAMPLES = 4096,
    BATCH_VALUES = 1 << 15,
    FETCH_AHEAD = 32,
};

static const char *const RUN_TOTALS[] = {"cpu_ns", "probe_ns", "heap_lost_events",
                                         "heap_untracked_objects"};

struct queued_statement {
    const char *sql;
    size_t value_count;
};

/* What the producer hands over at one time. */
struct batch {
    GArray *statements; /* struct queued_statement */
    GArray *values;     /* struct sql_value, of all the statements in turn */
    GStringChunk *bytes;
    size_t sample_count;
    bool commit;
    bool last;
    struct sample_stage *stage; /* May be NULL. */
    void *samples;
};

struct writer {
    sqlite3 *db;
    GThread *thread;
    GAsyncQueue *filled;
    GAsyncQueue *empty;
    struct batch *current;      /* The producer's. */
    struct sample_stage *stage; /* Likewise. */
    size_t sample_size;         /* Likewise. */
    GStringChunk *kept_sql;     /* Likewise. */
    unsigned batch_count;       /* Likewise. */
    struct {
        int64_t latest, in_earlier_files;
    } run_totals[G_N_ELEMENTS(RUN_TOTALS)]; /* Likewise. */
    atomic_bool failed;
    atomic_bool committed;
    atomic_bool locked_out;

    /* The thread's. */
    GHashTable *prepared; /* From the address of a statement's text. */
    struct sample_rows inserting;
    struct sample_tree *tree; /* Takes the place of inserts in a draft; else NULL. */
    GError *error;
};

static struct batch *batch_create(void)
{
    struct batch *batch = g_new0(struct batch, 1);
    batch->statements = g_array_new(false, false, sizeof(struct queued_statement));
    batch->values = g_array_new(false, false, sizeof(struct sql_value));
    batch->bytes = g_string_chunk_new(4096);
    return batch;
}

static void batch_destroy(void *pointer)
{
    struct batch *batch = pointer;
    g_array_unref(batch->statements);
    g_array_unref(batch->values);
    g_string_chunk_free(batch->bytes);
    g_free(batch->samples);
    g_free(batch);
}

static void batch_clear(struct batch *batch)
{
    g_array_set_size(batch->statements, 0);
    g_array_set_size(batch->values, 0);
    g_string_chunk_clear(batch->bytes);
    batch->sample_count = 0;
    batch->commit = batch->last = false;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static sqlite3_stmt *prepare(struct writer *writer, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(writer->prepared, sql);
    if (statement)
        return statement;
    if (sqlite3_prepare_v3(writer->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL)) {
        recording_write_error(writer->db, &writer->error);
        return NULL;
    }
    g_hash_table_insert(writer->prepared, (char *)sql, statement);
    return statement;
}

static bool begin(struct writer *writer)
{
    return !sqlite3_get_autocommit(writer->db) ||
           recording_execute(writer->db, "BEGIN IMMEDIATE", &writer->error);
}

void writer_store(struct writer *writer, const char *sql, const struct sql_value *values,
                  size_t count)
{
    sqlite3_stmt *statement = writer->error ? NULL : prepare(writer, sql);
    if (!statement)
        return;
    for (size_t at = 0; at < count; at++)
        sql_bind(statement, (int)at + 1, &values[at], SQLITE_STATIC);
    if (sqlite3_step(statement) != SQLITE_DONE)
        recording_write_error(writer->db, &writer->error);
    sqlite3_reset(statement);
}

void writer_store_samples(struct writer *writer, const struct sample_row *rows, size_t count)
{
    if (!count || writer->error)
        return;
    if (writer->tree) {
        if (sample_tree_add(writer->tree, rows, count, &writer->error))
            begin(writer);
        return;
    }
    writer->inserting = (struct sample_rows){rows, rows + count};
    writer_store(writer, "INSERT INTO raw_sample SELECT NULL, * FROM " SAMPLE_ROWS, NULL, 0);
}

static void run_statements(struct writer *writer, const struct batch *batch)
{
    for (size_t at = 0, first = 0; at < batch->statements->len; at++) {
        struct queued_statement queued =
            g_array_index(batch->statements, struct queued_statement, at);
        writer_store(writer, queued.sql,
                     queued.value_count ? &g_array_index(batch->values, struct sql_value, first)
                                        : NULL,
                     queued.value_count);
        first += queued.value_count;
    }
}

/* SQLite's busy handler. It never gives up, since that would lose the rest of the recording. */
static int wait_for_lock(void *locked_out, int tries)
{
    if (locked_out)
        *(atomic_bool *)locked_out = true;
    if (tries == RETRIES_BEFORE_NOTICE)
        text_say("another program is writing to the recording; waiting for its transaction to end");
    g_usleep(LOCK_RETRY_US);
    return true;
}

static bool write_batch(struct writer *writer, const struct batch *batch)
{
    if (!begin(writer))
        return false;
    writer->locked_out = false;
    run_statements(writer, batch);
    if (!batch->stage)
        writer_store_samples(writer, batch->samples, batch->sample_count);
    else
        batch->stage->store(batch->stage, batch->samples, batch->sample_count);
    if (batch->stage && batch->commit)
        batch->stage->before_commit(batch->stage);
    if (writer->tree && batch->last && !writer->error)
        sample_tree_finish(writer->tree, &writer->error);
    if (writer->error || !batch->commit)
        return !writer->error;
    bool committed = recording_commit(writer->db, &writer->error);
    writer->committed = committed;
    return committed;
}

static void *write_batches(void *pointer)
{
    struct writer *writer = pointer;
    for (bool last = false; !last;) {
        struct batch *batch = g_async_queue_pop(writer->filled);
        if (!writer->failed && !write_batch(writer, batch)) {
            sqlite3_exec(writer->db, "ROLLBACK", NULL, NULL, NULL);
            writer->failed = true;
        }
        last = batch->last;
        batch_clear(batch);
        g_async_queue_push_front(writer->empty, batch); /* While the cache has it. */
    }
    return NULL;
}

static void attach(struct writer *writer, sqlite3 *db)
{
    writer->db = db;
    sqlite3_busy_handler(db, wait_for_lock, &writer->locked_out);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    writer->prepared = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    sample_rows_define(db, &writer->inserting);
    writer->tree = sample_tree_create(db);
}

static void detach(struct writer *writer)
{
    g_hash_table_unref(writer->prepared);
    sample_rows_undefine(writer->db);
    sample_tree_destroy(writer->tree);
    sqlite3_busy_handler(writer->db, wait_for_lock, NULL);
}

static void send_current(struct writer *writer)
{
    writer->current->stage = writer->stage;
    g_async_queue_push(writer->filled, writer->current);
}

void writer_pause(struct writer *writer)
{
    writer->current->commit = writer->current->last = true;
    send_current(writer);
    g_thread_join(writer->thread);
}

void writer_resume(struct writer *writer, sqlite3 *next)
{
    if (next) {
        detach(writer);
        attach(writer, next);
        if (writer->stage)
            writer->stage->file_begins(writer->stage);
        for (size_t at = 0; at < G_N_ELEMENTS(RUN_TOTALS); at++)
            writer->run_totals[at].in_earlier_files = writer->run_totals[at].latest;
    }
    writer->current = g_async_queue_pop(writer->empty);
    writer->thread = g_thread_new("memrec-write", write_batches, writer);
}

struct writer *writer_create(sqlite3 *db, GError **error)
{
    if (!recording_create(db, error))
        return NULL;

    struct writer *writer = g_new0(struct writer, 1);
    attach(writer, db);
    writer->batch_count = BATCHES;
    writer->sample_size = sizeof(struct sample_row);
    writer->filled = g_async_queue_new();
    writer->empty = g_async_queue_new_full(batch_destroy);
    writer->kept_sql = g_string_chunk_new(1024);
    for (int count = 0; count < BATCHES; count++)
        g_async_queue_push(writer->empty, batch_create());
    writer_resume(writer, NULL);
    return writer;
}

bool writer_finish(struct writer *writer, GError **error)
{
    writer_pause(writer);
    bool written = !writer->failed;
    if (!written)
        g_propagate_error(error, writer->error);
    detach(writer);
    if (writer->stage)
        writer->stage->destroy(writer->stage);
    g_async_queue_unref(writer->filled);
    g_async_queue_unref(writer->empty);
    g_string_chunk_free(writer->kept_sql);
    g_free(writer);
    return written;
}

static void hand_over(struct writer *writer)
{
    send_current(writer);
    while (!(writer->current = g_async_queue_timeout_pop(writer->empty, LOCK_RETRY_US / 10))) {
        if (writer->locked_out && writer->batch_count < MOST_BATCHES) {
            writer->batch_count++;
            writer->current = batch_create();
            return;
        }
    }
}

static const char *keep_text(struct batch *batch, const char *text)
{
    if (g_utf8_validate(text, -1, NULL))
        return g_string_chunk_insert(batch->bytes, text);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_string_chunk_insert(batch->bytes, valid);
}

void writer_queue(struct writer *writer, const char *sql, const struct sql_value *values,
                  size_t count)
{
    if (writer->current->values->len >= BATCH_VALUES)
        hand_over(writer);

    struct batch *batch = writer->current;
    struct queued_statement statement = {sql, count};
    g_array_append_val(batch->statements, statement);
    g_array_append_vals(batch->values, values, (guint)count);
    for (size_t at = batch->values->len - count; at < batch->values->len; at++) {
        struct sql_value *value = &g_array_index(batch->values, struct sql_value, at);
        if (value->type == SQLITE_TEXT)
            value->bytes = keep_text(batch, value->bytes);
        else if (value->type == SQLITE_BLOB)
            value->bytes = g_string_chunk_insert_len(batch->bytes, value->bytes, value->size);
    }
}

const char *writer_keep_sql(struct writer *writer, const char *sql)
{
    return g_string_chunk_insert_const(writer->kept_sql, sql);
}

void writer_set_meta(struct writer *writer, const char *key, struct sql_value value)
{
    for (size_t at = 0; at < G_N_ELEMENTS(RUN_TOTALS); at++) {
        if (value.type == SQLITE_INTEGER && !strcmp(key, RUN_TOTALS[at])) {
            writer->run_totals[at].latest = value.integer;
            value.integer -= writer->run_totals[at].in_earlier_files;
        }
    }
    WRITER_RUN(writer, "INSERT OR REPLACE INTO meta VALUES (?, ?)", sql_text(key), value);
}

void writer_adopt_stage(struct writer *writer, struct sample_stage *stage)
{
    writer->stage = stage;
    writer->sample_size = stage->item_size;
}

/* Without this, a prefetch for writing is one for reading. Old processors ignore the instruction.
 */
#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
void *
writer_add_sample(struct writer *writer)
{
    if (writer->current->sample_count == BATCH_SAMPLES)
        hand_over(writer);
    struct batch *batch = writer->current;
    const size_t size = writer->sample_size;
    if (!batch->samples)
        batch->samples = g_malloc_n(BATCH_SAMPLES, size);
    /* The other thread's core has had these lines, and takes long to give them up. */
    const char *later =
        (char *)batch->samples + (batch->sample_count + FETCH_AHEAD) % BATCH_SAMPLES * size;
    __builtin_prefetch(later, true);
    __builtin_prefetch(later + size / 2, true);
    return (char *)batch->samples + batch->sample_count++ * size;
}

void writer_commit(struct writer *writer)
{
    if (writer->locked_out)
        return; /* A later commit covers this one, with fuller batches. */
    writer->current->commit = true;
    hand_over(writer);
}

bool writer_has_committed(const struct writer *writer)
{
    return writer->committed;
}

bool writer_has_failed(const struct writer *writer)
{
    return writer->failed;
}
