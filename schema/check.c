#include "schema/check.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/format.h"
#include "schema/format1.h"
#include "schema/page_format.h"
#include "util/error.h"

enum {
    STEPS_BETWEEN_CHECKS = 100000
};

static bool refuse_foreign(const char *name, GError **error)
{
    return set_error(error, "%s is neither a recording nor a perf.data file; memrec makes one",
                     name);
}

bool recording_refuse_damaged(const char *name, const char *cause, GError **error)
{
    return set_error(
        error, "%s is damaged (%s); copy it again, with any -wal file beside it, or record again",
        name, cause);
}

bool recording_read_error(sqlite3 *db, const char *name, GError **error)
{
    switch (sqlite3_errcode(db)) {
    case SQLITE_NOTADB:
        return refuse_foreign(name, error);
    case SQLITE_BUSY:
        return set_error(error, "%s is locked by another program; try again when it has finished",
                         name);
    case SQLITE_INTERRUPT:
        return recording_refuse_damaged(name, "reading it takes more work than its size explains",
                                        error);
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
        if (sqlite3_system_errno(db) == EMFILE)
            return set_error(error, "cannot read %s: too many open files; raise ulimit -n", name);
        return set_error(error,
                         "cannot read %s (%s); copy it to a folder that you can write, with any "
                         "-wal or -journal file beside it",
                         name, sqlite3_errmsg(db));
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
        return set_error(error, "cannot read %s: %s", name, sqlite3_errmsg(db));
    default:
        return recording_refuse_damaged(name, sqlite3_errmsg(db), error);
    }
}

static bool read_integer(sqlite3 *db, const char *name, const char *sql, int64_t *value,
                         GError **error)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) || sqlite3_step(statement) != SQLITE_ROW)
        return recording_read_error(db, name, error);
    *value = sqlite3_column_int64(statement, 0);
    return true;
}

bool recording_size(sqlite3 *db, const char *name, uint64_t *size, GError **error)
{
    int64_t pages = 0, page_size = 0;
    bool known = read_integer(db, name, "PRAGMA page_count", &pages, error) &&
                 read_integer(db, name, "PRAGMA page_size", &page_size, error);
    *size = (uint64_t)(pages * page_size);
    return known;
}

/* To roll such a journal back, SQLite would delete the file that it names. Ours name none. */
static bool names_super_journal(const char *journal)
{
    static const uint8_t magic[8] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    uint8_t tail[sizeof(magic)];
    int fd = open(journal, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool names = lseek(fd, -(off_t)sizeof(tail), SEEK_END) >= 0 &&
                 read(fd, tail, sizeof(tail)) == sizeof(tail) && !memcmp(tail, magic, sizeof(tail));
    close(fd);
    return names;
}

bool recording_check_files(const char *path, GError **error)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal"};
    for (size_t at = 0; at < G_N_ELEMENTS(suffixes); at++) {
        g_autofree char *file = g_strconcat(path, suffixes[at], NULL);
        struct stat status;
        /* SQLite would wait for ever on a pipe. */
        if (!lstat(file, &status) && !S_ISREG(status.st_mode))
            return set_error(error, "%s is not a regular file; %s", file,
                             at ? "remove it" : "name a recording or a perf.data file");
    }
    g_autofree char *journal = g_strconcat(path, "-journal", NULL);
    return !names_super_journal(journal) ||
           set_error(error, "%s is not a recording's journal; remove it", journal);
}

void recording_distrust(sqlite3 *db)
{
    const char *kept_modules[] = {"json_each", "json_tree", NULL};

    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_drop_modules(db, kept_modules);
}

static int count_steps(void *data)
{
    uint64_t *steps_left = data;
    *steps_left -= MIN(*steps_left, STEPS_BETWEEN_CHECKS);
    return !*steps_left;
}

void recording_limit_steps(sqlite3 *db, uint64_t *steps_left)
{
    sqlite3_progress_handler(db, STEPS_BETWEEN_CHECKS, count_steps, steps_left);
}

/* A row of sqlite_master. As for SQLite itself, each text ends at its first zero byte. */
struct schema_entry {
    const char *type;
    const char *name;
    const char *sql;
    const char *definition; /* Ours, of the table of that name; may be NULL. */
};

static const char REDEFINED[] = "is not defined as memrec defines it";

/* Returns what is wrong with an entry, or NULL. */
typedef const char *entry_check(sqlite3 *db, const struct schema_entry *entry);

static const char *text_at(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column) ?: "";
}

static bool has_type(const struct schema_entry *entry, const char *type)
{
    return !g_ascii_strcasecmp(entry->type, type);
}

/* Where `tables` defines the table; NULL if it does not. */
static const char *find_definition(const char *tables, const char *table)
{
    g_autofree char *lower = g_ascii_strdown(table, -1);
    g_autofree char *start = g_strconcat("CREATE TABLE ", lower, " (", NULL);
    return strstr(tables, start);
}

/* The first statement of `sql`, without comments, and with a space only between two words. */
static char *bare_statement(const char *sql)
{
    GString *bare = g_string_new(NULL);
    bool spaced = false;
    for (const char *at = sql; *at && *at != ';'; at++) {
        if (at[0] == '-' && at[1] == '-') {
            at = strchrnul(at, '\n') - 1;
        } else if (g_ascii_isspace(*at)) {
            spaced = bare->len && !strchr("(),", bare->str[bare->len - 1]);
        } else {
            if (spaced && !strchr("(),", *at))
                g_string_append_c(bare, ' ');
            g_string_append_c(bare, *at);
            spaced = false;
        }
    }
    return g_string_free(bare, false);
}

static bool is_our_table(const struct schema_entry *entry)
{
    if (!has_type(entry, "table") || !entry->definition)
        return false;
    g_autofree char *ours = bare_statement(entry->definition), *theirs = bare_statement(entry->sql);
    return !strcmp(ours, theirs);
}

static bool check_entries(sqlite3 *db, const char *name, entry_check *check, GHashTable *roots,
                          GError **error)
{
    const char *tables = is_format1(db) ? format1_tables_sql : schema_tables_sql;
    g_autoptr(sqlite3_stmt) row = NULL;
    if (sqlite3_prepare_v2(db, "SELECT type, name, sql, rootpage FROM sqlite_master", -1, &row,
                           NULL))
        return recording_read_error(db, name, error);
    int status;
    while ((status = sqlite3_step(row)) == SQLITE_ROW) {
        struct schema_entry entry = {text_at(row, 0), text_at(row, 1), text_at(row, 2),
                                     find_definition(tables, text_at(row, 1))};
        bool is_ours = is_our_table(&entry);
        if (is_ours && roots)
            g_hash_table_insert(roots, g_strdup(entry.name),
                                GINT_TO_POINTER(sqlite3_column_int(row, 3)));
        const char *problem = is_ours ? NULL : check(db, &entry);
        if (problem == REDEFINED)
            return set_error(error,
                             "cannot change %s: its table %s %s; undo that change, or keep your "
                             "own columns in a table of your own",
                             name, entry.name, problem);
        if (problem) {
            g_autofree char *cause = g_strdup_printf("%s %s", entry.name, problem);
            return recording_refuse_damaged(name, cause, error);
        }
    }
    return status == SQLITE_DONE || recording_read_error(db, name, error);
}

/* Whether a query about `name` runs, and finds nothing. */
static bool finds_nothing(sqlite3 *db, const char *sql, const char *name)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    return !sqlite3_prepare_v2(db, sql, -1, &statement, NULL) &&
           !sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC) &&
           sqlite3_step(statement) == SQLITE_DONE;
}

/* Reading a view, a virtual table or a generated column would run code that the file supplies. */
static const char *check_plain(sqlite3 *db, const struct schema_entry *entry)
{
    bool plain = has_type(entry, "table") && g_str_has_prefix(entry->sql, "CREATE TABLE ") &&
                 finds_nothing(db,
                               "SELECT 1 FROM pragma_table_xinfo(?) "
                               "WHERE hidden OR length(dflt_value) > 20",
                               entry->name);
    return plain ? NULL : "is not a plain table";
}

static const char *check_for_reading(sqlite3 *db, const struct schema_entry *entry)
{
    if (has_type(entry, "index") || has_type(entry, "trigger"))
        return NULL;
    bool is_read = entry->definition ||
                   (has_type(entry, "table") && !g_ascii_strncasecmp(entry->name, "trace_", 6));
    return is_read ? check_plain(db, entry) : NULL;
}

bool recording_check_format(sqlite3 *db, const char *name, GHashTable *roots, GError **error)
{
    int64_t application = 0, version = 0, pages = 0;
    if (!read_integer(db, name, "PRAGMA application_id", &application, error) ||
        !read_integer(db, name, "PRAGMA user_version", &version, error))
        return false;
    if (application != RECORDING_APPLICATION_ID) {
        if (read_integer(db, name, "PRAGMA page_count", &pages, NULL) && !pages)
            return set_error(error, "%s is empty; record again with memrec", name);
        return refuse_foreign(name, error);
    }
    if (version > RECORDING_FORMAT_VERSION)
        return set_error(error,
                         "%s has format version %" G_GINT64_FORMAT ", and this release "
                         "(" MEMREC_VERSION ") reads up to version %d; use a newer release",
                         name, version, RECORDING_FORMAT_VERSION);
    if (version < 1)
        return recording_refuse_damaged(name, "it has no format version", error);
    return check_entries(db, name, check_for_reading, roots, error);
}

/*
 * A write evaluates constraints and defaults, and is quick only with our keys. The user's own
 * tables are never written, and SQLite lets their indexes call only functions without side effects.
 */
static const char *check_for_writing(sqlite3 *db G_GNUC_UNUSED, const struct schema_entry *entry)
{
    bool is_written =
        has_type(entry, "table") && entry->definition && strcmp(entry->name, "raw_registers") != 0;
    return is_written ? REDEFINED : NULL;
}

/* Pages that are used twice could make a table of a small file endless. */
static bool check_pages(sqlite3 *db, const char *name, GError **error)
{
    g_autoptr(sqlite3_stmt) check = NULL;
    /* Not pragma_quick_check(1): newer SQLite takes that for the name of a table. */
    if (sqlite3_exec(db, "PRAGMA ignore_check_constraints = ON", NULL, NULL, NULL) ||
        sqlite3_prepare_v2(db, "PRAGMA quick_check(1)", -1, &check, NULL) ||
        sqlite3_step(check) != SQLITE_ROW)
        return recording_read_error(db, name, error);
    return !strcmp(text_at(check, 0), "ok") ||
           recording_refuse_damaged(name, "it fails PRAGMA quick_check", error);
}

uint8_t recording_read_version(sqlite3 *db)
{
    sqlite3_file *file = NULL;
    uint8_t version = 0;
    /* Closing a descriptor of our own would drop SQLite's locks. */
    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file->pMethods->xRead(file, &version, 1, READ_VERSION_AT) ? 0 : version;
}

bool recording_lacks_log(sqlite3 *db)
{
    struct stat log;
    return recording_read_version(db) == VERSION_WITH_LOG &&
           (stat(sqlite3_filename_wal(sqlite3_db_filename(db, "main")), &log) || !log.st_size);
}

bool recording_check_without_log(sqlite3 *db, const char *name, bool may_be_empty, GError **error)
{
    /* The first commit stores `arch`. A recorder that was killed before it had nothing to lose. */
    static const char sql[] = "SELECT NOT EXISTS (SELECT 1 FROM raw_sample) AND "
                              "(SELECT count(*) FROM meta WHERE key = 'complete' AND NOT value OR "
                              "key = 'arch' AND value NOT NULL) = 2";
    int64_t is_empty = 0;
    if (!check_pages(db, name, error) || !read_integer(db, name, sql, &is_empty, error))
        return false;
    return !is_empty || may_be_empty ||
           set_error(error,
                     "%s is unfinished and holds no samples; if it is a copy, they are in the "
                     "original's -wal file, so copy both",
                     name);
}

bool recording_check_for_writing(sqlite3 *db, const char *name, GError **error)
{
    uint64_t size = 0;
    uint64_t steps_left = STEPS_FOR_SCHEMA;
    recording_limit_steps(db, &steps_left);
    bool fit = recording_check_format(db, name, NULL, error) &&
               check_entries(db, name, check_for_writing, NULL, error) &&
               recording_size(db, name, &size, error);
    steps_left += STEPS_A_BYTE * size;
    fit = fit && (recording_lacks_log(db) ? recording_check_without_log(db, name, false, error)
                                          : check_pages(db, name, error));
    sqlite3_progress_handler(db, 0, NULL, NULL);
    return fit;
}
