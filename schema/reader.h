/*
 * Opens a recording that anyone may have written, for reading alone. Nothing that the file defines
 * is run on our behalf: its tables must be plain tables, its views are hidden behind this program's
 * own, and a statement of ours that takes more steps than the file's size explains is stopped.
 *
 * The first connection sees one snapshot from reader_begin to reader_close. The others, one for
 * each further thread, may see a later one: they must read only rows that the first one has.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "schema/check.h"

enum {
    READER_MOST_CONNECTIONS = 32
};

struct connection {
    sqlite3 *db;
    const struct reader *reader;
    uint64_t steps_left; /* For the statements that run until the next is prepared. */
    bool has_views;
};

struct reader {
    char *name;        /* For messages. */
    uint64_t size;     /* In bytes, with what is still in the log; known from reader_begin. */
    GHashTable *roots; /* See recording_check_format; filled by reader_begin. */
    bool lacks_log;    /* See recording_lacks_log; known from reader_begin. */
    char *views;   /* SQL for our views, and for those that make an older format look current. */
    bool is_brief; /* See reader_open_briefly. */
    /* Shared with a thread that watches or stops the running query. */
    atomic_bool cancelled;
    atomic_uint progress_percent;
    /*
     * More connections to the same file, for a second task. From reader_begin on, NULL unless they
     * see all tables as the first connection does.
     */
    struct reader *spare;
    unsigned connection_count;
    struct connection connections[READER_MOST_CONNECTIONS];
};

/* Opens every connection and reads nothing, so the file may yet be unlinked and filled. */
struct reader *reader_open(const char *path, const char *name, GError **error);
/*
 * For one of many files whose tables are read once. It has one connection, and leaves the views
 * undefined until a statement that is not SQL_ON_TABLES needs them.
 */
struct reader *reader_open_briefly(const char *path, const char *name, GError **error);
void reader_close(struct reader *reader);

/* Checks the file and takes the snapshot. */
bool reader_begin(struct reader *reader, GError **error);

/* Hides the stored totals, on the first connection, behind those of the samples as they are. */
bool reader_recount(struct reader *reader, GError **error);

enum sql_kind {
    SQL_ON_TABLES,
    SQL_ON_VIEWS,
    /* On a view that only the file defines, which may then call no function and make no long text.
     */
    SQL_ON_FILE_VIEW,
    SQL_FROM_USER, /* May use the views, and take as long as it likes. */
};

/* Takes exactly one statement, which must not write. */
sqlite3_stmt *reader_prepare(struct connection *connection, enum sql_kind kind, const char *sql,
                             GError **error);

/* Sets `error` from the connection's last failure. Returns false. */
bool reader_fail(const struct connection *connection, enum sql_kind kind, GError **error);

typedef void row_visitor(sqlite3_context *context, int count, sqlite3_value **values);

/*
 * Defines the aggregate function visit(...), which calls `visitor` for each row: a third faster
 * than stepping through them. sqlite3_user_data gives the visitor `data`.
 */
void reader_define_visit(struct connection *connection, row_visitor *visitor, void *data);

/* Runs `sql`, which calls visit(...), to its end. */
bool reader_visit(struct connection *connection, enum sql_kind kind, const char *sql,
                  row_visitor *visitor, void *data, GError **error);

/* One more than the table's largest id, so the length of an array by id. At most the file's size.
 */
bool reader_id_limit(struct reader *reader, const char *table, const char *id, uint32_t *limit,
                     GError **error);
