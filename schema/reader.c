#include "schema/reader.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/format.h"
#include "schema/format1.h"
#include "schema/page_format.h"
#include "schema/totals.h"
#include "schema/views.h"
#include "util/error.h"

enum {
    BUSY_TIMEOUT_MS = 5000,
    MOST_SPARE_CONNECTIONS = 4,
    LONGEST_VALUE = 16 << 20,
    LONGEST_VALUE_IN_FILE_VIEW = 1024,
    /* A row takes at least a two-byte pointer, a length and an id. */
    SMALLEST_ROW = 4,
    /* raw_cpu is indexed by CPU number, and need not list every CPU. */
    SMALLEST_ID_LIMIT = 1 << 16,
};

static void restrict_connection(struct connection *connection)
{
    sqlite3 *db = connection->db;
    recording_distrust(db);
    sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
    connection->steps_left = STEPS_FOR_SCHEMA;
    recording_limit_steps(db, &connection->steps_left);
}

/*
 * A copy of an unfinished recording asks for a log that it does not have, and SQLite cannot create
 * one in a read-only folder. If nothing writes the file, it can be read without.
 */
static bool cannot_have_log(const char *path)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    if (!access(log, F_OK) || !access(folder, W_OK))
        return false;
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool wants_log = !fseek(file, READ_VERSION_AT, SEEK_SET) && fgetc(file) == VERSION_WITH_LOG;
    fclose(file);
    return wants_log;
}

static unsigned usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof(cpus), &cpus) ? g_get_num_processors()
                                                     : (unsigned)CPU_COUNT(&cpus);
}

static struct reader *open_reader(const char *path, const char *name, unsigned count, bool is_brief,
                                  GError **error)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real || access(real, R_OK)) {
        set_error_code(error, errno, "cannot open %s: %s; %s", name, g_strerror(errno),
                       errno == EACCES
                           ? "recordings are private, so read it as its owner or with sudo"
                           : "name a recording or a perf.data file with -i");
        return NULL;
    }
    if (!recording_check_files(real, error))
        return NULL;

    g_autofree char *escaped = g_uri_escape_string(real, "/", false);
    g_autofree char *uri =
        g_strconcat("file:", escaped, cannot_have_log(real) ? "?immutable=1" : "", NULL);
    struct reader *reader = g_new0(struct reader, 1);
    reader->name = g_strdup(name);
    reader->roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reader->is_brief = is_brief;
    for (unsigned left = count; left; left--) {
        struct connection *connection = &reader->connections[reader->connection_count];
        if (sqlite3_open_v2(uri, &connection->db,
                            SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL)) {
            /* Out of descriptors, fewer threads do the work. */
            if (!reader->connection_count)
                recording_read_error(connection->db, name, error);
            sqlite3_close(connection->db);
            break;
        }
        connection->reader = reader;
        restrict_connection(connection);
        /* The file's own views must not run while ours do not hide them. */
        sqlite3_db_config(connection->db, SQLITE_DBCONFIG_ENABLE_VIEW, !is_brief, NULL);
        reader->connection_count++;
    }
    if (!reader->connection_count)
        g_clear_pointer(&reader, reader_close);
    return reader;
}

struct reader *reader_open(const char *path, const char *name, GError **error)
{
    unsigned cpus = usable_cpus();
    struct reader *reader =
        open_reader(path, name, MIN(cpus, READER_MOST_CONNECTIONS), false, error);
    if (reader && cpus > 1)
        reader->spare = open_reader(path, name, MIN(cpus / 2, MOST_SPARE_CONNECTIONS), false, NULL);
    return reader;
}

struct reader *reader_open_briefly(const char *path, const char *name, GError **error)
{
    return open_reader(path, name, 1, true, error);
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    for (unsigned at = 0; at < reader->connection_count; at++)
        sqlite3_close(reader->connections[at].db);
    reader_close(reader->spare);
    g_hash_table_unref(reader->roots);
    g_free(reader->views);
    g_free(reader->name);
    g_free(reader);
}

/* SQLite looks a name up among the temporary views first, so they hide the file's own. */
static bool define_views(struct connection *connection, GError **error)
{
    const struct reader *reader = connection->reader;
    if (!reader->views || connection->has_views)
        return true;
    sqlite3_db_config(connection->db, SQLITE_DBCONFIG_ENABLE_VIEW, true, NULL);
    connection->has_views = !sqlite3_exec(connection->db, reader->views, NULL, NULL, NULL);
    return connection->has_views || recording_read_error(connection->db, reader->name, error);
}

/* In a file without a log, the first connection's lock keeps writers out. */
static void begin_spare(struct reader *reader)
{
    if (recording_read_version(reader->connections[0].db) != VERSION_WITHOUT_LOG) {
        g_clear_pointer(&reader->spare, reader_close);
        return;
    }
    g_hash_table_unref(reader->spare->roots);
    reader->spare->roots = g_hash_table_ref(reader->roots);
    reader->spare->views = g_strdup(reader->views);
    reader->spare->size = reader->size;
}

bool reader_begin(struct reader *reader, GError **error)
{
    sqlite3 *db = reader->connections[0].db;
    if (sqlite3_exec(db, "BEGIN", NULL, NULL, NULL))
        return recording_read_error(db, reader->name, error);
    if (!recording_check_format(db, reader->name, reader->roots, error))
        return false;
    g_autofree char *adapter = is_format1(db) ? format1_adapter() : NULL;
    /* A cancelled query may leave a connection with some of them defined. */
    g_autofree char *views = views_sql("CREATE TEMP VIEW IF NOT EXISTS");
    g_free(reader->views);
    reader->views = g_strconcat(views, adapter, NULL);
    if (!recording_size(db, reader->name, &reader->size, error))
        return false;
    if (reader->spare)
        begin_spare(reader);
    reader->lacks_log = recording_lacks_log(db);
    reader->connections[0].steps_left += reader->lacks_log ? STEPS_A_BYTE * reader->size : 0;
    /* A kill just after a switch of output leaves an empty file among the many. */
    return (!reader->lacks_log ||
            recording_check_without_log(db, reader->name, reader->is_brief, error)) &&
           ((reader->is_brief && !adapter) || define_views(&reader->connections[0], error));
}

bool reader_fail(const struct connection *connection, enum sql_kind kind, GError **error)
{
    int code = sqlite3_errcode(connection->db);
    if (kind == SQL_FROM_USER && (code == SQLITE_ERROR || code == SQLITE_TOOBIG))
        return set_error(error,
                         "SQL: %s; memrep --sql 'pragma table_info(samples)' lists the columns",
                         sqlite3_errmsg(connection->db));
    return recording_read_error(connection->db, connection->reader->name, error);
}

static int allow_only_plain_reads(void *data G_GNUC_UNUSED, int action,
                                  const char *first G_GNUC_UNUSED, const char *second,
                                  const char *schema G_GNUC_UNUSED, const char *view G_GNUC_UNUSED)
{
    bool allowed = action == SQLITE_SELECT || action == SQLITE_READ ||
                   (action == SQLITE_FUNCTION && !strcmp(second, "visit"));
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

/* These hold until the next statement is prepared. */
static void set_limits(struct connection *connection, enum sql_kind kind)
{
    bool confined = kind == SQL_ON_FILE_VIEW;
    connection->steps_left =
        kind == SQL_FROM_USER ? UINT64_MAX : STEPS_A_BYTE * connection->reader->size;
    sqlite3_limit(connection->db, SQLITE_LIMIT_LENGTH,
                  confined ? LONGEST_VALUE_IN_FILE_VIEW : LONGEST_VALUE);
    sqlite3_set_authorizer(connection->db, confined ? allow_only_plain_reads : NULL, NULL);
}

bool reader_recount(struct reader *reader, GError **error)
{
    static const char *const tables[] = {"raw_site", "raw_latency"};
    struct connection *connection = &reader->connections[0];
    if (!define_views(connection, error))
        return false;
    g_clear_pointer(&reader->spare, reader_close);
    g_autoptr(GString) sql = g_string_new(NULL);
    for (size_t at = 0; at < G_N_ELEMENTS(tables); at++) {
        g_hash_table_remove(reader->roots, tables[at]);
        g_string_append(sql,
                        "CREATE TEMP TABLE copy AS SELECT * FROM $T; DROP VIEW IF EXISTS temp.$T;"
                        "CREATE TEMP TABLE $T AS SELECT * FROM temp.copy; DROP TABLE temp.copy;"
                        "CREATE INDEX temp.$T_id ON $T (id);");
        g_string_replace(sql, "$T", tables[at], 0);
    }
    set_limits(connection, SQL_ON_TABLES);
    return !sqlite3_exec(connection->db, g_string_append(sql, totals_recount_sql)->str, NULL, NULL,
                         NULL) ||
           reader_fail(connection, SQL_ON_TABLES, error);
}

sqlite3_stmt *reader_prepare(struct connection *connection, enum sql_kind kind, const char *sql,
                             GError **error)
{
    if ((kind != SQL_ON_TABLES || !connection->reader->is_brief) &&
        !define_views(connection, error))
        return NULL;
    set_limits(connection, kind);

    g_autoptr(sqlite3_stmt) statement = NULL, second = NULL;
    const char *rest = NULL;
    if (sqlite3_prepare_v2(connection->db, sql, -1, &statement, &rest)) {
        if (kind == SQL_FROM_USER && strstr(sqlite3_errmsg(connection->db), "cannot modify"))
            set_error(error, "SQL: memrep only reads; change a recording with the sqlite3 shell");
        else
            reader_fail(connection, kind, error);
    } else if (!statement || sqlite3_prepare_v2(connection->db, rest, -1, &second, NULL) ||
               second) {
        set_error(error, "SQL: give exactly one statement");
    } else if (!sqlite3_stmt_readonly(statement)) {
        set_error(error, "SQL: memrep only reads; change a recording with the sqlite3 shell");
    } else {
        return g_steal_pointer(&statement);
    }
    return NULL;
}

static void end_visit(sqlite3_context *context G_GNUC_UNUSED)
{
}

void reader_define_visit(struct connection *connection, row_visitor *visitor, void *data)
{
    sqlite3_create_function(connection->db, "visit", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, data,
                            NULL, visitor, visitor ? end_visit : NULL);
}

bool reader_visit(struct connection *connection, enum sql_kind kind, const char *sql,
                  row_visitor *visitor, void *data, GError **error)
{
    reader_define_visit(connection, visitor, data);
    sqlite3_stmt *statement = reader_prepare(connection, kind, sql, error);
    bool done = statement &&
                (sqlite3_step(statement) == SQLITE_ROW || reader_fail(connection, kind, error));
    sqlite3_finalize(statement);
    reader_define_visit(connection, NULL, NULL);
    return done;
}

bool reader_id_limit(struct reader *reader, const char *table, const char *id, uint32_t *limit,
                     GError **error)
{
    struct connection *connection = &reader->connections[0];
    g_autofree char *sql = g_strdup_printf("SELECT max(%s) FROM %s", id, table);
    g_autoptr(sqlite3_stmt) statement = reader_prepare(connection, SQL_ON_TABLES, sql, error);
    if (!statement)
        return false;
    if (sqlite3_step(statement) != SQLITE_ROW)
        return reader_fail(connection, SQL_ON_TABLES, error);

    uint64_t largest = (uint64_t)MAX(sqlite3_column_int64(statement, 0), 0);
    if (largest >= CLAMP(reader->size / SMALLEST_ROW, SMALLEST_ID_LIMIT, UINT32_MAX)) {
        g_autofree char *cause =
            g_strdup_printf("%s has the impossible id %" G_GUINT64_FORMAT, table, largest);
        return recording_refuse_damaged(reader->name, cause, error);
    }
    *limit = (uint32_t)largest + 1;
    return true;
}
