#include "schema/create.h"

#include <errno.h>

#include "schema/format.h"
#include "schema/totals.h"
#include "schema/views.h"
#include "util/error.h"

/* sqlite3_system_errno knows nothing of a commit that failed, but the files remember. */
static int last_errno(sqlite3 *db)
{
    int cause = 0;
    sqlite3_file *log = NULL;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log && log->pMethods && log->pMethods->xFileControl)
        log->pMethods->xFileControl(log, SQLITE_FCNTL_LAST_ERRNO, &cause);
    if (!cause)
        sqlite3_file_control(db, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause ? cause : sqlite3_system_errno(db);
}

const char *recording_write_remedy(int cause)
{
    if (cause == ENOSPC || cause == EDQUOT)
        return "free some disk space, or keep the recording elsewhere";
    if (cause == EFBIG)
        return "raise the file-size limit with ulimit -f";
    return cause == EMFILE ? "raise ulimit -n" : "choose another place with -o";
}

static bool explain(sqlite3 *db, int status, const char *message, GError **error)
{
    int code = status & 0xff, cause = 0;
    if (code == SQLITE_IOERR)
        cause = last_errno(db);
    else if (code == SQLITE_CANTOPEN)
        cause = sqlite3_system_errno(db);
    else if (code == SQLITE_FULL)
        cause = ENOSPC;
    return set_error_code(error, cause == ENOSPC || cause == EDQUOT ? ENOSPC : 0,
                          "cannot write the recording: %s; %s", cause ? g_strerror(cause) : message,
                          recording_write_remedy(cause));
}

bool recording_write_error(sqlite3 *db, GError **error)
{
    return explain(db, sqlite3_errcode(db), sqlite3_errmsg(db), error);
}

bool recording_file_error(sqlite3 *db, int status, GError **error)
{
    return explain(db, status, sqlite3_errstr(status), error);
}

bool recording_execute(sqlite3 *db, const char *sql, GError **error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || recording_write_error(db, error);
}

bool recording_commit(sqlite3 *db, GError **error)
{
    return sqlite3_get_autocommit(db) || recording_execute(db, "COMMIT", error);
}

static bool create(sqlite3 *db, bool is_whole, GError **error)
{
    if (sqlite3_table_column_metadata(db, NULL, "meta", NULL, NULL, NULL, NULL, NULL, NULL) ==
        SQLITE_OK)
        return true;
    g_autofree char *views = is_whole ? views_sql("CREATE VIEW") : NULL;
    g_autofree char *triggers = is_whole ? totals_triggers_sql() : NULL;
    g_autofree char *sql = g_strdup_printf(
        "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s %s %s"
        "INSERT INTO meta VALUES ('complete', 0), ('lost_samples', 0), ('source', NULL),"
        "    ('arch', NULL), ('cpu_mhz', NULL), ('version', '" MEMREC_VERSION "'); COMMIT",
        RECORDING_APPLICATION_ID, RECORDING_FORMAT_VERSION, schema_tables_sql, views ?: "",
        triggers ?: "");
    return recording_execute(db, sql, error);
}

bool recording_create(sqlite3 *db, GError **error)
{
    return create(db, true, error);
}

bool recording_create_tables(sqlite3 *db, GError **error)
{
    return create(db, false, error);
}
