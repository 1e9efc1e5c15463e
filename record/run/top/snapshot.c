#include "record/run/top/snapshot.h"

#include <unistd.h>

#include "record/run/top/window.h"
#include "record/symbols/resolve/resolve.h"
#include "schema/create.h"
#include "schema/output.h"
#include "schema/sql_value.h"

enum {
    BUSY_MS = 5000
};

struct top_snapshot {
    const char *live_path;
    char *path;
    const struct name_settings *names;
    sqlite3 *db; /* The copy; NULL until there is one. */
    bool has_late_names;
    bool is_last;
};

struct top_snapshot *top_snapshot_create(const char *live_path, const struct name_settings *names)
{
    struct top_snapshot *snapshot = g_new(struct top_snapshot, 1);
    *snapshot =
        (struct top_snapshot){live_path, g_strconcat(live_path, ".shown", NULL), .names = names};
    return snapshot;
}

static void discard(struct top_snapshot *snapshot)
{
    g_clear_pointer(&snapshot->db, sqlite3_close);
    unlink(snapshot->path);
    snapshot->has_late_names = false;
}

void top_snapshot_destroy(struct top_snapshot *snapshot)
{
    if (!snapshot)
        return;
    discard(snapshot);
    g_free(snapshot->path);
    g_free(snapshot);
}

/* `*db` is to be closed also after a failure. */
static bool open_own(const char *path, sqlite3 **db, GError **error)
{
    if (sqlite3_open_v2(path, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        return recording_write_error(*db, error);
    sqlite3_busy_timeout(*db, BUSY_MS);
    sqlite3_db_config(*db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    return recording_execute(*db, "PRAGMA synchronous = OFF", error);
}

static bool take(struct top_snapshot *snapshot, GError **error)
{
    discard(snapshot);
    sqlite3 *live = NULL;
    char *copy = sqlite3_mprintf("VACUUM INTO %Q", snapshot->path);
    bool taken =
        open_own(snapshot->live_path, &live, error) && recording_execute(live, copy, error);
    sqlite3_free(copy);
    sqlite3_close(live);
    taken = taken && open_own(snapshot->path, &snapshot->db, error) &&
            recording_execute(snapshot->db, "PRAGMA journal_mode = MEMORY", error);
    g_autofree char *complete =
        taken ? sql_ask(snapshot->db, "SELECT value FROM meta WHERE key = 'complete'") : NULL;
    snapshot->is_last = !g_strcmp0(complete, "1");
    if (taken && window_settle(snapshot->db, error))
        return true;
    discard(snapshot);
    return false;
}

const char *top_snapshot_prepare(struct top_snapshot *snapshot, bool newest, bool with_late_names,
                                 GError **error)
{
    g_autofree char *warning = NULL;
    if ((newest || !snapshot->db) && !take(snapshot, error))
        return NULL;
    if (with_late_names && !snapshot->has_late_names &&
        !names_resolve(snapshot->db, snapshot->names, &warning, error))
        return NULL;
    snapshot->has_late_names |= with_late_names;
    return snapshot->path;
}

bool top_snapshot_is_last(const struct top_snapshot *snapshot)
{
    return snapshot->is_last;
}

static bool copy_into(sqlite3 *to, sqlite3 *from, GError **error)
{
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    return status == SQLITE_DONE || recording_write_error(to, error);
}

bool top_snapshot_keep(struct top_snapshot *snapshot, const char *path, GError **error)
{
    if (!top_snapshot_prepare(snapshot, false, true, error))
        return false;
    struct output *output = output_create(path, error);
    bool kept = output && recording_commit(output_db(output), error) &&
                copy_into(output_db(output), snapshot->db, error) && output_finish(output, error);
    output_destroy(output);
    return kept;
}
