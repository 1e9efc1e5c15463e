#include "analyze/store/interactive.h"

#include <errno.h>

#include "util/error.h"

void recording_cancel(struct recording *recording)
{
    for (struct reader *reader = recording->reader; reader; reader = reader->spare) {
        reader->cancelled = true;
        for (unsigned at = 0; at < reader->connection_count; at++)
            sqlite3_interrupt(reader->connections[at].db);
    }
}

unsigned recording_progress(const struct recording *recording)
{
    return recording->reader->progress_percent;
}

void recording_resume(struct recording *recording)
{
    for (struct reader *reader = recording->reader; reader; reader = reader->spare)
        reader->cancelled = false;
}

bool recording_check_cancelled(const struct recording *recording, GError **error)
{
    if (!recording->reader->cancelled)
        return true;
    g_clear_error(error);
    return set_error_code(error, ECANCELED, "the query was cancelled");
}
