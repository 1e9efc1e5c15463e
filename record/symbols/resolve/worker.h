/*
 * Runs a job in a child process, so that a crash, an abort or a hang costs only that job. The job
 * sees a copy of our memory and must not use the database: it sends statements for us to run.
 */
#pragma once /* Private to this folder. */

#include "schema/sql_value.h"

struct worker;

struct worker_task {
    void (*job)(struct worker *worker, void *input);
    void *input;
    /* Called in this process. `sql` lasts for ever, and the values until it returns. */
    void (*execute)(void *target, const char *sql, const struct sql_value *values, size_t count);
    void *target;
    unsigned cpu_seconds;
    uint64_t memory_bytes; /* Beyond what this process has. */
};

/* False unless the job returned. What it committed has been executed either way. */
bool worker_run(const struct worker_task *task);

/* For the job. Values are NULL, integers or text. */
void worker_write(struct worker *worker, const char *sql, const struct sql_value *values,
                  size_t count);
#define WORKER_WRITE(worker, sql, ...) worker_write(worker, sql, SQL_VALUES(__VA_ARGS__))

/* Sends the statements written so far. Those that are never committed are dropped. */
void worker_commit(struct worker *worker);
