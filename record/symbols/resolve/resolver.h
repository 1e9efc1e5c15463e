/* What the steps of names_resolve share. They run in one transaction. */
#pragma once /* Private to this folder. */

#include <sqlite3.h>

#include "record/symbols/dwarf/debug_info.h"
#include "record/symbols/resolve/worker.h"

struct resolver {
    sqlite3 *db;
    struct binaries *binaries;
    GPtrArray *by_id; /* The binary of each row of raw_binary; NULL at 0. */
    enum late_names wanted;
    GHashTable *statements; /* Prepared, by the address of their text. */
    GError *error; /* The first failure. After it statements do nothing and give no rows. */
};

/* Binds the values to a statement whose text lasts, and which is not in use. NULL on failure. */
sqlite3_stmt *resolver_query(struct resolver *resolver, const char *sql,
                             const struct sql_value *values, size_t count);

/* Returns whether there is another row. */
bool resolver_step(struct resolver *resolver, sqlite3_stmt *statement);

#define RESOLVER_QUERY(resolver, sql, ...) resolver_query(resolver, sql, SQL_VALUES(__VA_ARGS__))
#define RESOLVER_RUN(resolver, ...) resolver_step(resolver, RESOLVER_QUERY(resolver, __VA_ARGS__))

/* Runs a statement that has no parameters. */
void resolver_execute(struct resolver *resolver, const char *sql);

/* Keeps the connection's last error, unless there is an earlier one. */
void resolver_note_failure(struct resolver *resolver);

/* NULL for an id that has no row. */
struct binary *resolver_binary(const struct resolver *resolver, int64_t id);

/* The binaries whose ids a query gives. */
GPtrArray *resolver_binaries_in(struct resolver *resolver, const char *sql);

/* The context of a job on one binary's DWARF, in its worker process. */
struct dwarf_reader {
    struct worker *worker;
    struct binaries *binaries;
    const struct debug_info *info;
};

typedef void dwarf_job(const struct dwarf_reader *reader, void *input);

/* Runs the job if the binary has DWARF. If the job dies, that becomes the binary's problem. */
void resolver_read_dwarf(struct resolver *resolver, struct binary *binary, dwarf_job *job,
                         void *input);

/* Commits the job's statements so far, unless the file was rewritten while the job read it. */
void dwarf_reader_commit(const struct dwarf_reader *reader);
