#include "schema/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "schema/check.h"
#include "schema/create.h"
#include "schema/flat.h"
#include "schema/format1.h"
#include "schema/views.h"
#include "util/error.h"
#include "util/links.h"

enum {
    READER_PATIENCE_MS = 500
};

/* SQLite keeps these beside a database. With any other database they would corrupt it. */
static const char *const SIDE_FILES[] = {"-wal", "-shm", "-journal"};

struct output {
    char *shown; /* The path as the user gave it. */
    char *path;  /* With no link in it. */
    char *draft;
    int fd; /* Holds the lock. It outlives `db`, since closing it would drop SQLite's locks. */
    sqlite3 *db;
    bool published;
};

static bool refuse(const struct output *output, int cause, GError **error)
{
    return set_error(error, "cannot write %s: %s; %s", output->shown, g_strerror(cause),
                     recording_write_remedy(cause));
}

static bool refuse_busy(const struct output *output, GError **error)
{
    return set_error(error,
                     "another memrec is writing %s; wait for it or choose another file, "
                     "such as one with %%p in its name",
                     output->shown);
}

/* SQLite's own locks lie a gigabyte into the file, so the first byte is free for ours. */
static struct flock first_byte(void)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
}

static bool take_lock(int fd)
{
    struct flock lock = first_byte();
    return fcntl(fd, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static bool is_locked(const char *path)
{
    struct flock lock = first_byte();
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return locked;
}

static bool names_file(const char *path, int fd)
{
    struct stat named, opened;
    return lstat(path, &named) == 0 && fstat(fd, &opened) == 0 && named.st_ino == opened.st_ino &&
           named.st_dev == opened.st_dev;
}

static bool locate(struct output *output, GError **error)
{
    g_autofree char *path = follow_trusted_links(output->shown, error);
    if (!path)
        return false;
    struct stat status;
    if (g_str_has_suffix(output->shown, "/") ||
        (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return set_error(error, "%s is not a regular file; give a file name", output->shown);

    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real_folder = realpath(folder, NULL);
    if (!real_folder)
        return refuse(output, errno, error);
    output->path = g_build_filename(real_folder, name, NULL);
    output->draft = g_strdup_printf("%s/.%s.draft", real_folder, name);
    return true;
}

/* Returns the descriptor that holds the new draft's lock, or -1. */
static int claim_draft(const struct output *output, GError **error)
{
    if (is_locked(output->draft)) {
        refuse_busy(output, error);
        return -1;
    }
    unlink(output->draft); /* A killed recorder may have left one. */
    int fd = open(output->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        refuse(output, errno, error);
        return -1;
    }
    if (!take_lock(fd) || !names_file(output->draft, fd)) {
        close(fd);
        refuse_busy(output, error);
        return -1;
    }
    return fd;
}

static bool open_database(const char *path, const char *pragmas, sqlite3 **db, GError **error)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, db, flags, NULL) != SQLITE_OK)
        return recording_write_error(*db, error);
    sqlite3_busy_timeout(*db, READER_PATIENCE_MS);
    return recording_execute(*db, pragmas, error);
}

static bool open_untrusted(const char *path, sqlite3 **db, GError **error)
{
    if (!recording_check_files(path, error) || !open_database(path, "", db, error))
        return false;
    recording_distrust(*db);
    return true;
}

static void close_database(struct output *output)
{
    sqlite3_close(g_steal_pointer(&output->db));
}

static struct output *output_new(const char *path)
{
    struct output *output = g_new0(struct output, 1);
    output->shown = g_strdup(path);
    output->fd = -1;
    return output;
}

static bool start_draft(struct output *output, GError **error)
{
    if (!locate(output, error))
        return false;
    output->fd = claim_draft(output, error);
    if (output->fd < 0)
        return false;
    if (is_locked(output->path))
        return refuse_busy(output, error);
    /* From the start, so that it can be read meanwhile or after a kill. SQLite's logs follow suit.
     */
    give_to_the_user(output->fd);
    return open_database(
               output->draft,
               "PRAGMA page_size = 8192; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
               &output->db, error) &&
           recording_create(output->db, error);
}

struct output *output_create(const char *path, GError **error)
{
    struct output *output = output_new(path);
    if (!start_draft(output, error))
        g_clear_pointer(&output, output_destroy);
    return output;
}

static bool leave_log(struct output *output, GError **error);

static bool reopen(struct output *output, GError **error)
{
    if (!locate(output, error))
        return false;
    output->published = true;
    output->fd = open(output->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (output->fd < 0)
        return set_error(error, "cannot change %s: %s; give a recording that you may write",
                         output->shown, g_strerror(errno));
    /* It names the files whose code and source are copied into it, where its owner can read them.
     */
    struct stat status;
    if (fstat(output->fd, &status) != 0 || (status.st_uid != 0 && !is_the_user(status.st_uid)))
        return set_error(error,
                         "%s belongs to another user; resolve it as that user, or a copy of it",
                         output->shown);
    if (!take_lock(output->fd))
        return refuse_busy(output, error);
    if (!open_untrusted(output->path, &output->db, error) ||
        !recording_check_for_writing(output->db, output->shown, error))
        return false;
    /* A kill would leave a rollback journal, which readers cannot play back. They can read a log.
     */
    sqlite3_exec(output->db, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
    if (!recording_execute(output->db, "PRAGMA journal_mode = WAL", error))
        return false;
    if (!(is_format1(output->db) ? format1_upgrade : flat_invalidate)(output->db, error)) {
        leave_log(output, NULL);
        return false;
    }
    g_autofree char *views = views_sql("CREATE TEMP VIEW");
    return !sqlite3_exec(output->db, views, NULL, NULL, NULL) ||
           recording_read_error(output->db, output->shown, error);
}

struct output *output_reopen(const char *path, GError **error)
{
    struct output *output = output_new(path);
    if (!reopen(output, error))
        g_clear_pointer(&output, output_destroy);
    return output;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    close_database(output);
    if (output->fd >= 0) {
        if (names_file(output->draft, output->fd))
            unlink(output->draft);
        close(output->fd);
    }
    g_free(output->shown);
    g_free(output->path);
    g_free(output->draft);
    g_free(output);
}

sqlite3 *output_db(const struct output *output)
{
    return output->db;
}

const char *output_draft_path(const struct output *output)
{
    return output->draft;
}

const char *output_name(const struct output *output)
{
    return output->shown;
}

uint64_t output_size(const struct output *output)
{
    struct stat status;
    return fstat(output->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

void output_exchange(struct output *one, struct output *other)
{
    struct output first = *one;
    *one = *other;
    *other = first;
}

static void remove_side_files(const char *path)
{
    for (size_t at = 0; at < G_N_ELEMENTS(SIDE_FILES); at++) {
        g_autofree char *side = g_strconcat(path, SIDE_FILES[at], NULL);
        unlink(side);
    }
}

void output_delete(const char *path)
{
    unlink(path);
    remove_side_files(path);
}

/* A killed recorder leaves its last commits in the log. */
static void fold_log_in(const char *path)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    struct stat status;
    if (lstat(log, &status) != 0 || !is_the_user(status.st_uid))
        return;
    sqlite3 *db = NULL;
    if (open_untrusted(path, &db, NULL))
        recording_execute(db, "PRAGMA journal_mode = MEMORY", NULL);
    sqlite3_close(db);
}

static bool retire_predecessor(const struct output *output, GError **error)
{
    if (access(output->path, F_OK) != 0)
        return true;
    g_autofree char *old = g_strconcat(output->path, ".old", NULL);
    fold_log_in(output->path);
    if (rename(output->path, old) != 0)
        return set_error(error, "cannot keep %s as %s.old: %s; choose another file with -o",
                         output->shown, output->shown, g_strerror(errno));
    remove_side_files(old);
    /* What could not be folded in goes with its database. */
    for (size_t at = 0; at < G_N_ELEMENTS(SIDE_FILES); at++) {
        g_autofree char *from = g_strconcat(output->path, SIDE_FILES[at], NULL);
        g_autofree char *to = g_strconcat(old, SIDE_FILES[at], NULL);
        rename(from, to);
    }
    return true;
}

static bool publish(struct output *output, GError **error)
{
    close_database(output);
    if (!names_file(output->draft, output->fd))
        return refuse(output, ENOENT, error);
    if (!retire_predecessor(output, error))
        return false;
    remove_side_files(output->path);
    if (rename(output->draft, output->path) != 0)
        return refuse(output, errno, error);
    output->published = true;
    return true;
}

bool output_publish_live(struct output *output, GError **error)
{
    /* Set on the draft, the mode needs no rollback journal, which a kill could leave behind. */
    return recording_execute(output->db, "PRAGMA journal_mode = WAL", error) &&
           publish(output, error) &&
           /* Each commit goes on into the main file, which may be copied without its log. */
           open_database(output->path, "PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 1",
                         &output->db, error);
}

bool output_has_vanished(const struct output *output)
{
    struct stat status;
    return fstat(output->fd, &status) == 0 && status.st_nlink == 0;
}

static bool sync_file(const struct output *output, GError **error)
{
    return fsync(output->fd) == 0 || errno == EINVAL || refuse(output, errno, error);
}

/* Makes the file's name last too. A folder that cannot be opened or synced is no failure. */
static void sync_folder(const struct output *output)
{
    g_autofree char *folder = g_path_get_dirname(output->path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

/* A reader that stays keeps the file in WAL mode, so a plain copy takes over its name. */
static bool replace_by_copy(struct output *output, GError **error)
{
    int fd = claim_draft(output, error);
    if (fd < 0)
        return false;
    char *vacuum = sqlite3_mprintf("VACUUM INTO %Q", output->draft);
    bool copied = recording_execute(output->db, vacuum, error);
    sqlite3_free(vacuum);
    close_database(output);
    struct stat original;
    if (fstat(output->fd, &original) == 0 && original.st_uid != geteuid())
        give_to_the_user(fd);
    close(output->fd);
    output->fd = fd;
    if (!copied || !sync_file(output, error))
        return false;
    remove_side_files(output->path);
    return rename(output->draft, output->path) == 0 || refuse(output, errno, error);
}

/* A full disk may have no room for the log's index, which a sole user can keep in memory. */
static bool leave_log_without_index(struct output *output, GError **error)
{
    close_database(output);
    if (!open_untrusted(output->path, &output->db, error) ||
        !recording_execute(output->db,
                           "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY", error))
        return false;
    remove_side_files(output->path);
    return true;
}

static bool leave_log(struct output *output, GError **error)
{
    sqlite3_busy_timeout(output->db, READER_PATIENCE_MS);
    /* MEMORY leaves WAL mode as DELETE does, and writes no journal file on the way. */
    int result = sqlite3_exec(output->db, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
    if (result == SQLITE_BUSY)
        return replace_by_copy(output, error);
    if (result != SQLITE_OK && !leave_log_without_index(output, error))
        return false;
    close_database(output);
    return sync_file(output, error);
}

bool output_finish(struct output *output, GError **error)
{
    /* A draft has had no journal, and could not take a failure back. */
    if (!output->published)
        sqlite3_exec(output->db, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL);
    flat_store(output->db);
    if (output->published ? !leave_log(output, error)
                          : !sync_file(output, error) || !publish(output, error))
        return false;
    sync_folder(output);
    return true;
}
