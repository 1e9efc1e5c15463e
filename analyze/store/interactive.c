#include "analyze/store/interactive.h"

#include <errno.h>
#include <unistd.h>

#include "util/error.h"

bool recording_refresh(struct recording *recording, GError **error)
{
    const char *path = sqlite3_db_filename(recording->connection->db, "main");
    /* An import or a merge is a temporary file without a name, which never changes. */
    if (recording_meta_number(recording, "complete") || access(path, F_OK))
        return true;
    reader_release_log(recording->reader);
    struct reader *reader = reader_open(path, recording->reader->name, error);
    struct recording *fresh = reader ? recording_open(reader, error) : NULL;
    if (!fresh)
        return false;
    fresh->time_quantum_ns = recording->time_quantum_ns;
    fresh->assumed_mhz = recording->assumed_mhz;
    struct recording stale = *recording;
    *recording = *fresh;
    *fresh = stale;
    recording_close(fresh);
    return true;
}

void recording_cancel(struct recording *recording)
{
    recording->reader->cancelled = true;
    for (unsigned at = 0; at < recording->reader->connection_count; at++)
        sqlite3_interrupt(recording->reader->connections[at].db);
}

unsigned recording_progress(const struct recording *recording)
{
    return recording->reader->progress_percent;
}

void recording_resume(struct recording *recording)
{
    recording->reader->cancelled = false;
}

bool recording_check_cancelled(const struct recording *recording, GError **error)
{
    if (!recording->reader->cancelled)
        return true;
    g_clear_error(error);
    return set_error_code(error, ECANCELED, "the query was cancelled");
}
