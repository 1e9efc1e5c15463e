#include "analyze/engine/scan.h"

#include <stdatomic.h>

#include "analyze/engine/condition.h"
#include "analyze/store/interactive.h"
#include "analyze/store/pages.h"
#include "util/workers.h"

enum {
    /* Workers take this many ids at a time, so a slow core does less of the work. */
    CHUNK_IDS = 1 << 15,
    CACHE_LINE_PAIR = 128,
    /* Samples are visited in batches, so that their cache misses overlap. */
    BATCH = MOST_JUDGED_AT_ONCE,
};

struct job {
    const struct scan *scan;
    struct recording *recording;
    unsigned inputs;
    char *sql;
    enum input arguments[INPUTS];
    uint32_t id_limit;
    uint32_t end_id;
    atomic_uint_fast64_t next_id;
};

struct scanner {
    _Alignas(CACHE_LINE_PAIR) struct sample batch[BATCH];
    size_t batched;
    struct job *job;
    struct connection *connection;
    struct condition *condition; /* May be NULL. */
    void *worker;
    GError *error;
};

static void visit_batch(struct scanner *scanner)
{
    const struct scan *scan = scanner->job->scan;
    struct condition *condition = scanner->condition;
    bool holds[BATCH];
    if (scan->foresee)
        scan->foresee(scanner->worker, scanner->batch, scanner->batched);
    if (scanner->error || (condition && !condition_judge(condition, scanner->batch,
                                                         scanner->batched, holds, &scanner->error)))
        scanner->batched = 0;
    for (size_t at = 0; at < scanner->batched; at++)
        if (!condition || holds[at])
            scan->visit(scanner->worker, &scanner->batch[at]);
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

static void read_by_sql(struct scanner *scanner, sqlite3_stmt *statement, uint64_t first,
                        uint64_t end)
{
    sqlite3_bind_int64(statement, 1, (int64_t)first);
    sqlite3_bind_int64(statement, 2, (int64_t)end);
    if (sqlite3_step(statement) != SQLITE_ROW && !scanner->error)
        reader_fail(scanner->connection, SQL_ON_TABLES, &scanner->error);
    sqlite3_reset(statement);
    visit_batch(scanner);
}

/* Returns the id at which it stopped. */
static uint64_t read_pages(struct scanner *scanner, struct pages *pages, uint64_t first,
                           uint64_t end)
{
    while (first < end && !scanner->error &&
           (scanner->batched = pages_read_samples(pages, scanner->job->inputs, &first, end,
                                                  scanner->batch, BATCH)))
        visit_batch(scanner);
    return first;
}

static void scan_chunks(struct scanner *scanner)
{
    struct job *job = scanner->job;
    /* A connection has one limit on steps, which must not apply to the user's condition. */
    g_autoptr(sqlite3_stmt) statement =
        reader_prepare(scanner->connection, job->scan->condition ? SQL_FROM_USER : SQL_ON_TABLES,
                       job->sql, &scanner->error);
    struct pages *pages = pages_of(job->recording, scanner->connection);
    while (!scanner->error) {
        uint64_t first = atomic_fetch_add(&job->next_id, CHUNK_IDS);
        uint64_t end = MIN(first + CHUNK_IDS, job->end_id);
        if (!recording_check_cancelled(job->recording, &scanner->error) || first >= end ||
            (job->scan->stop && *job->scan->stop))
            break;
        job->recording->reader->progress_percent = (unsigned)(100 * first / job->id_limit);
        first = read_pages(scanner, pages, first, end);
        if (first < end && !scanner->error)
            read_by_sql(scanner, statement, first, end);
    }
}

static void run_scanner(void *data)
{
    struct scanner *scanner = data;
    const struct job *job = scanner->job;
    if (job->scan->visit_tick && scanner->connection == job->recording->connection)
        scan_ticks(job->recording,
                   &(struct scan){.visit = job->scan->visit_tick,
                                  .workers = scanner->worker,
                                  .foresee = job->scan->foresee},
                   &scanner->error);
    for (size_t at = 0; at < BATCH; at++)
        sample_init(&scanner->batch[at]);
    reader_define_visit(scanner->connection, visit_row, scanner);
    if (job->scan->condition && !scanner->error)
        scanner->condition =
            condition_create(scanner->connection, job->scan->condition, &scanner->error);
    if (!scanner->error)
        scan_chunks(scanner);
    condition_destroy(scanner->condition);
    reader_define_visit(scanner->connection, NULL, NULL);
    if (job->scan->finish)
        job->scan->finish(scanner->worker);
}

static char *compose_query(struct job *job)
{
    GString *sql = g_string_new("SELECT visit(");
    size_t count = 0;
    for (enum input input = 0; input < INPUTS; input++) {
        if (job->inputs & INPUT_BIT(input)) {
            g_string_append_printf(sql, "%s%s", count ? ", " : "", sample_column_names[input]);
            job->arguments[count++] = input;
        }
    }
    g_string_append(sql, ") FROM raw_sample WHERE id >= ?1 AND id < ?2");
    return g_string_free(sql, false);
}

static bool plan(struct job *job, GError **error)
{
    const char *condition = job->scan->condition;
    if (!reader_id_limit(job->recording->reader, "raw_sample", "id", &job->id_limit, error))
        return false;
    job->end_id = MIN(job->scan->end_id ?: UINT32_MAX, job->id_limit);
    job->inputs = job->scan->inputs | (condition ? condition_inputs(condition) : 0);
    job->sql = compose_query(job);
    return true;
}

static bool end_scan(struct recording *recording, bool succeeded, GError **error)
{
    if (!recording_check_cancelled(recording, error) || !succeeded)
        return false;
    recording->reader->progress_percent = 100;
    return true;
}

bool scan_samples(struct recording *recording, const struct scan *scan, GError **error)
{
    struct job job = {.scan = scan, .recording = recording, .next_id = scan->first_id};
    if (!plan(&job, error))
        return false;

    struct scanner scanners[READER_MOST_CONNECTIONS];
    unsigned count = CLAMP(job.id_limit / CHUNK_IDS, 1, scan->worker_count);
    for (unsigned at = 0; at < count; at++)
        scanners[at] = (struct scanner){.job = &job,
                                        .connection = &recording->reader->connections[at],
                                        .worker = (char *)scan->workers + at * scan->worker_size};
    workers_run(run_scanner, scanners, sizeof(*scanners), count);

    bool failed = false;
    for (unsigned at = 0; at < count; at++) {
        if (scanners[at].error) {
            g_propagate_error(failed ? NULL : error, scanners[at].error);
            failed = true;
        }
    }
    g_free(job.sql);
    return end_scan(recording, !failed, error);
}

static const enum input TICK_INPUTS[] = {INPUT_SITE, INPUT_CONTEXT, INPUT_ADDR, INPUT_PERIOD,
                                         INPUT_CPU,  INPUT_TIME,    INPUT_FRAME};

struct tick_scanner {
    struct sample batch[BATCH];
    size_t batched;
    const struct scan *scan;
    struct reader *reader;
    uint32_t id_limit;
};

static void visit_ticks(struct tick_scanner *scanner)
{
    const struct scan *scan = scanner->scan;
    if (scan->foresee)
        scan->foresee(scan->workers, scanner->batch, scanner->batched);
    for (size_t at = 0; at < scanner->batched; at++)
        scan->visit(scan->workers, &scanner->batch[at]);
    scanner->batched = 0;
}

static void add_tick(void *data, uint32_t id, const struct column_value *values)
{
    struct tick_scanner *scanner = data;
    if (id % CHUNK_IDS == 1)
        scanner->reader->progress_percent = (unsigned)(UINT64_C(100) * id / scanner->id_limit);
    struct sample *tick = &scanner->batch[scanner->batched++];
    tick->inputs[INPUT_ID].value = id;
    for (size_t at = 0; at < G_N_ELEMENTS(TICK_INPUTS); at++)
        tick->inputs[TICK_INPUTS[at]] = (struct maybe){values[at].integer, values[at].known};
    if (scanner->batched == BATCH)
        visit_ticks(scanner);
}

bool scan_ticks(struct recording *recording, const struct scan *scan, GError **error)
{
    struct tick_scanner scanner = {.scan = scan, .reader = recording->reader};
    bool read = reader_id_limit(recording->reader, "raw_tick", "id", &scanner.id_limit, error) &&
                columns_visit(recording, SQL_ON_TABLES, "raw_tick", "id",
                              "site_id, context_id, addr, period, cpu, time_ns, frame_id",
                              (struct column_visitor){add_tick, &scanner, scanner.id_limit}, error);
    visit_ticks(&scanner);
    return end_scan(recording, read, error);
}
