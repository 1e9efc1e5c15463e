#include "schema/create.h"

#include <errno.h>

#include "schema/format.h"
#include "util/error.h"

bool recording_write_error(sqlite3 *db, GError **error)
{
    int code = sqlite3_errcode(db) & 0xff, cause = 0;
    if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
        cause = sqlite3_system_errno(db);

    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT)
        return set_error(error, "cannot write the recording: the disk is full; free some space or "
                                "choose another place with -o");
    if (cause == EFBIG)
        return set_error(error, "cannot write the recording: it has reached the file-size limit; "
                                "raise it with ulimit -f");
    return set_error(error, "cannot write the recording: %s; choose another place with -o",
                     cause ? g_strerror(cause) : sqlite3_errmsg(db));
}

bool recording_execute(sqlite3 *db, const char *sql, GError **error)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || recording_write_error(db, error);
}

bool recording_create(sqlite3 *db, GError **error)
{
    if (sqlite3_table_column_metadata(db, NULL, "meta", NULL, NULL, NULL, NULL, NULL, NULL) ==
        SQLITE_OK)
        return true;
    g_autofree char *sql = g_strdup_printf(
        "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s %s"
        "INSERT INTO meta VALUES ('complete', 0), ('lost_samples', 0), ('source', NULL),"
        "    ('arch', NULL), ('cpu_mhz', NULL), ('version', '" MEMREC_VERSION "'); COMMIT",
        RECORDING_APPLICATION_ID, RECORDING_FORMAT_VERSION, schema_tables_sql, schema_views_sql);
    return recording_execute(db, sql, error);
}
