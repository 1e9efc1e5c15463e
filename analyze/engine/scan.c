#include "analyze/engine/scan.h"

#include <stdatomic.h>

enum {
    /* Workers take this many ids at a time, so a slow core does less of the work. */
    CHUNK_IDS = 1 << 15,
    CACHE_LINE_PAIR = 128,
    /* Visited in a burst, away from SQLite's interpreter, samples wait for memory side by side. */
    BATCH = 64,
};

static const char *const input_columns[INPUTS] = {
    [INPUT_SITE] = "site_id",     [INPUT_LATENCY] = "latency_id",  [INPUT_CONTEXT] = "context_id",
    [INPUT_ADDR] = "addr",        [INPUT_PERIOD] = "period",       [INPUT_CPU] = "cpu",
    [INPUT_TIME] = "time_ns",     [INPUT_PHYS_ADDR] = "phys_addr", [INPUT_ID] = "id",
    [INPUT_OBJECT] = "object_id", [INPUT_FRAME] = "frame_id",
};

struct job {
    const struct scan *scan;
    char *sql;
    enum input arguments[INPUTS];
    uint32_t id_limit;
    atomic_uint_fast64_t next_id;
};

struct scanner {
    _Alignas(CACHE_LINE_PAIR) struct sample batch[BATCH];
    size_t batched;
    struct job *job;
    struct connection *connection;
    void *worker;
    GThread *thread;
    GError *error;
};

static void visit_batch(struct scanner *scanner)
{
    for (size_t at = 0; at < scanner->batched; at++)
        scanner->job->scan->visit(scanner->worker, &scanner->batch[at]);
    scanner->batched = 0;
}

static void visit_row(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct scanner *scanner = sqlite3_user_data(context);
    const struct job *job = scanner->job;
    struct sample *sample = &scanner->batch[scanner->batched++];
    for (int at = 0; at < count; at++) {
        uint64_t value = (uint64_t)sqlite3_value_int64(values[at]);
        sample->inputs[job->arguments[at]] =
            (struct maybe){value, value || sqlite3_value_type(values[at]) != SQLITE_NULL};
    }
    if (scanner->batched == BATCH)
        visit_batch(scanner);
}

static void scan_chunks(struct scanner *scanner)
{
    struct job *job = scanner->job;
    enum sql_kind kind = job->scan->condition ? SQL_FROM_USER : SQL_ON_TABLES;
    g_autoptr(sqlite3_stmt) statement =
        reader_prepare(scanner->connection, kind, job->sql, &scanner->error);
    while (statement) {
        uint64_t first = atomic_fetch_add(&job->next_id, CHUNK_IDS);
        if (first >= job->id_limit || (job->scan->stop && *job->scan->stop))
            return;
        sqlite3_bind_int64(statement, 1, (int64_t)first);
        sqlite3_bind_int64(statement, 2, (int64_t)MIN(first + CHUNK_IDS, job->id_limit));
        if (sqlite3_step(statement) != SQLITE_ROW) {
            reader_fail(scanner->connection, kind, &scanner->error);
            return;
        }
        sqlite3_reset(statement);
        visit_batch(scanner);
    }
}

static void *run_scanner(void *data)
{
    struct scanner *scanner = data;
    for (size_t at = 0; at < BATCH; at++)
        sample_init(&scanner->batch[at]);
    reader_define_visit(scanner->connection, visit_row, scanner);
    scan_chunks(scanner);
    reader_define_visit(scanner->connection, NULL, NULL);
    if (scanner->job->scan->finish)
        scanner->job->scan->finish(scanner->worker);
    return NULL;
}

static char *compose_query(const struct scan *scan, enum input *arguments)
{
    GString *sql = g_string_new("SELECT visit(");
    size_t count = 0;
    for (enum input input = 0; input < INPUTS; input++) {
        if (scan->inputs & INPUT_BIT(input)) {
            g_string_append_printf(sql, "%s%s", count ? ", " : "", input_columns[input]);
            arguments[count++] = input;
        }
    }
    g_string_append(sql, ") FROM raw_sample WHERE ");
    if (scan->condition)
        /* The newline ends any comment in the condition. */
        g_string_append_printf(sql,
                               "id IN (SELECT id FROM samples WHERE id >= ?1 AND id < ?2 "
                               "AND (%s\n))",
                               scan->condition);
    else
        g_string_append(sql, "id >= ?1 AND id < ?2");
    return g_string_free(sql, false);
}

bool scan_samples(struct recording *recording, const struct scan *scan, GError **error)
{
    struct job job = {.scan = scan};
    if (!reader_id_limit(recording->reader, "raw_sample", "id", &job.id_limit, error))
        return false;
    job.sql = compose_query(scan, job.arguments);

    struct scanner scanners[READER_MOST_CONNECTIONS];
    unsigned count = CLAMP(job.id_limit / CHUNK_IDS, 1, scan->worker_count);
    for (unsigned at = count; at--;) {
        struct scanner *scanner = &scanners[at];
        *scanner = (struct scanner){.job = &job,
                                    .connection = &recording->reader->connections[at],
                                    .worker = (char *)scan->workers + at * scan->worker_size};
        /* The chunks of a thread that cannot start go to the others. */
        if (at)
            scanner->thread = g_thread_try_new("scan", run_scanner, scanner, NULL);
        else
            run_scanner(scanner);
    }

    bool failed = false;
    for (unsigned at = 0; at < count; at++) {
        if (scanners[at].thread)
            g_thread_join(scanners[at].thread);
        if (scanners[at].error) {
            g_propagate_error(failed ? NULL : error, scanners[at].error);
            failed = true;
        }
    }
    g_free(job.sql);
    return !failed;
}
