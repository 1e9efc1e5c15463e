#include "record/sources/perfdata/perfdata.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/sources/perfdata/header.h"
#include "record/sources/perfdata/limits.h"
#include "record/sources/perfdata/replay.h"
#include "record/sources/perfdata/salvage.h"
#include "util/progress.h"

enum {
    TURN_SIZE = 64 << 10, /* How many bytes of records a part gives before another has its turn. */
    COPY_SIZE = 1 << 20,
};

/* A file with records: the one with the header or, in a directory, one of perf's threads' own. */
struct perfdata_part {
    char *path;
    int fd;
    struct perfdata_reader *reader;
    uint64_t time; /* Of its last record read. */
    bool done;
};

struct perfdata {
    GArray *parts; /* struct perfdata_part; the first has the header. */
    struct file_header header;
    struct description description;
    uint64_t total_size; /* 0 for a pipe. */
};

static struct perfdata_part *part_at(const struct perfdata *file, guint index)
{
    return &g_array_index(file->parts, struct perfdata_part, index);
}

/* Completes an error of this folder, as limits.h describes them. Returns false. */
static bool explain(const char *path, const char *place, GError *cause, GError **error)
{
    if (cause->code == 0)
        set_error(error, "%s is damaged%s: %s; copy it again or record it again", path, place,
                  cause->message);
    else if (cause->code == EFBIG)
        set_error(error,
                  "%s is past the limits of import: %s; record it again with a current perf, fewer "
                  "events and no -z",
                  path, cause->message);
    else
        set_error_code(error, cause->code, "cannot read %s: %s", path, cause->message);
    g_error_free(cause);
    return false;
}

static bool is_standard_input(const char *path)
{
    return g_str_equal(path, "-");
}

bool perfdata_recognise(const char *path)
{
    struct stat status;
    if (is_standard_input(path))
        return true;
    if (stat(path, &status) != 0)
        return false;
    if (S_ISFIFO(status.st_mode))
        return true;
    g_autofree char *data = S_ISDIR(status.st_mode) ? g_build_filename(path, "data", NULL) : NULL;
    if (!g_file_test(data ? data : path, G_FILE_TEST_IS_REGULAR))
        return false;
    int fd = open(data ? data : path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    uint8_t start[MAGIC_SIZE];
    bool found = read_fully(fd, start, MAGIC_SIZE, NULL) == MAGIC_SIZE && header_has_magic(start);
    close(fd);
    return found;
}

static const char *open_remedy(int cause)
{
    switch (cause) {
    case EACCES:
        return "perf makes its files private, so ask the owner for a copy or use sudo";
    case EMFILE:
        return "raise the limit with `ulimit -n`";
    default:
        return "check the path";
    }
}

/* Only a path that the user typed may be a pipe, so that no file in a directory can block us. */
static bool add_part(struct perfdata *file, const char *path, bool typed, GError **error)
{
    bool from_input = typed && is_standard_input(path);
    struct perfdata_part part = {.path = g_strdup(from_input ? "standard input" : path), .fd = -1};
    g_array_append_val(file->parts, part);
    struct stat status;
    bool found = (from_input ? fstat(STDIN_FILENO, &status) : stat(path, &status)) == 0;
    if (found && !S_ISREG(status.st_mode) &&
        !(typed && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))))
        return set_error(error, "%s is not a %s; give the output of `perf record`", part.path,
                         typed ? "file or a pipe" : "regular file");
    int fd = -1;
    if (found)
        fd = from_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path, O_RDONLY | O_CLOEXEC | (typed ? 0 : O_NONBLOCK));
    int cause = errno;
    if (fd < 0)
        return set_error_code(error, cause, "cannot open %s: %s; %s", part.path, g_strerror(cause),
                              open_remedy(cause));
    part_at(file, file->parts->len - 1)->fd = fd;
    file->total_size += S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    return true;
}

/* One more than the highest N of the files PATH.N; 0 if there are none. */
static uint64_t count_thread_parts(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *base = g_path_get_basename(path);
    g_autofree char *prefix = g_strconcat(base, ".", NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    guint64 count = 0, number;
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_prefix(name, prefix) &&
            g_ascii_string_to_unsigned(name + strlen(prefix), 10, 0, INT32_MAX, &number, NULL))
            count = MAX(count, number + 1);
    return count;
}

/* perf numbers its threads' files from 0, so a gap is a missing file. */
static bool add_thread_parts(struct perfdata *file, GError **error)
{
    const char *first = part_at(file, 0)->path;
    uint64_t count = count_thread_parts(first);
    if (!count)
        return set_error(error,
                         "%s has its samples in files beside it, which are missing; "
                         "copy the whole directory",
                         first);
    GError *cause = NULL;
    if (!within_limit(count, LIMIT_DIRECTORY_FILES, "data files", &cause))
        return explain(first, "", cause, error);
    for (unsigned number = 0; number < count; number++) {
        g_autofree char *path = g_strdup_printf("%s.%u", first, number);
        if (!add_part(file, path, false, error))
            return false;
    }
    return true;
}

static bool refuse_foreign(const char *path, const uint8_t *start, size_t size, GError **error)
{
    static const struct {
        const char *magic;
        const char *remedy;
    } others[] = {
        {"SQLite format 3", "it is a database, which `memrep -i` reads as it is"},
        {"\x1f\x8b", "unpack it first, with gunzip"},
        {"\xfd\x37zXZ", "unpack it first, with unxz"},
        {"\x28\xb5\x2f\xfd", "unpack it first, with unzstd"},
        {"BZh", "unpack it first, with bunzip2"},
        {"PK\x03\x04", "unpack it first, with unzip"},
        {"", "give the output of `perf record` or `perf mem record`"},
    };
    if (!size)
        return set_error(error, "%s is empty; check that `perf record` succeeded", path);
    size_t match = 0;
    while (strncmp((const char *)start, others[match].magic, strlen(others[match].magic)) != 0)
        match++;
    return set_error(error, "%s is not a perf.data file; %s", path, others[match].remedy);
}

/* The file form has its features last, so one that comes through a pipe is first copied to disk. */
static bool make_seekable(struct perfdata_part *part, const uint8_t *start, GError **error)
{
    if (lseek(part->fd, 0, SEEK_CUR) >= 0)
        return true;
    g_autofree char *name = g_build_filename(g_get_tmp_dir(), "memrec-XXXXXX", NULL);
    int copy = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, 0600);
    bool stored = copy >= 0 && unlink(name) == 0;
    g_autofree uint8_t *buffer = memcpy(g_malloc(COPY_SIZE), start, PIPE_HEADER_SIZE);
    ssize_t count = PIPE_HEADER_SIZE;
    while (stored && count > 0) {
        stored = write(copy, buffer, (size_t)count) == count;
        count = stored ? read_fully(part->fd, buffer, COPY_SIZE, error) : 0;
    }
    close(part->fd);
    part->fd = copy;
    if (!stored)
        return set_error_code(error, ENOSPC, "there is no room for a copy of it in %s; set TMPDIR",
                              g_get_tmp_dir());
    return count == 0;
}

static bool read_header(struct perfdata *file, GError **error)
{
    struct perfdata_part *part = part_at(file, 0);
    uint8_t start[PIPE_HEADER_SIZE] = {0};
    GError *cause = NULL;
    ssize_t count = read_fully(part->fd, start, sizeof(start), &cause);
    if (count >= 0 && !header_has_magic(start))
        return refuse_foreign(part->path, start, (size_t)count, error);
    if (count >= 0 && count < PIPE_HEADER_SIZE)
        set_error(&cause, "it ends before the end of its header");
    if (!cause && header_begin(&file->header, start, &cause) && !file->header.is_pipe &&
        make_seekable(part, start, &cause))
        header_read_file(&file->header, part->fd, &file->description, &cause);
    return !cause || explain(part->path, "", cause, error);
}

static void clear_part(void *item)
{
    struct perfdata_part *part = item;
    reader_destroy(part->reader);
    if (part->fd >= 0)
        close(part->fd);
    g_free(part->path);
}

struct perfdata *perfdata_open(const char *path, GError **error)
{
    struct perfdata *file = g_new0(struct perfdata, 1);
    file->parts = g_array_new(false, false, sizeof(struct perfdata_part));
    g_array_set_clear_func(file->parts, clear_part);
    description_init(&file->description);

    bool is_directory = !is_standard_input(path) && g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *data = g_build_filename(path, "data", NULL);
    if (is_directory && !g_file_test(data, G_FILE_TEST_EXISTS) && errno == ENOENT)
        set_error(error,
                  "%s is a directory, and not one from `perf record --threads`; "
                  "name the perf.data file itself",
                  path);
    else if (add_part(file, is_directory ? data : path, !is_directory, error) &&
             read_header(file, error) &&
             (!file->header.in_directory || add_thread_parts(file, error)))
        return file;
    perfdata_close(file);
    return NULL;
}

void perfdata_close(struct perfdata *file)
{
    if (!file)
        return;
    g_array_unref(file->parts);
    description_deinit(&file->description);
    g_free(file);
}

static bool is_unfinished(const struct file_header *header)
{
    return !header->is_pipe && !header->data_size;
}

static void create_readers(struct perfdata *file)
{
    const struct file_header *header = &file->header;
    for (guint index = 0; index < file->parts->len; index++) {
        struct reader_settings settings = {
            .fd = part_at(file, index)->fd,
            .size = index || !header->data_size ? READ_TO_END : header->data_size,
            .swapped = header->swapped,
            .expansion_allowance = LIMIT_EXPANSION_ALLOWANCE / file->parts->len,
        };
        if (index == 0)
            settings.offset = header->is_pipe ? PIPE_HEADER_SIZE : header->data_offset;
        part_at(file, index)->reader = reader_create(&settings);
        if (!file->description.arch && (is_unfinished(header) || header->cut_short ||
                                        file->description.damaged_features >> FEATURE_ARCH & 1))
            file->description.arch = g_strdup(salvage_arch(&settings));
    }
}

/* The header's part describes the start of the run. Then parts keep in step by time. */
static struct perfdata_part *next_part(const struct perfdata *file)
{
    struct perfdata_part *next = part_at(file, 0);
    if (!next->done)
        return next;
    for (guint index = 1; index < file->parts->len; index++) {
        struct perfdata_part *part = part_at(file, index);
        if (!part->done && (next->done || part->time < next->time))
            next = part;
    }
    return next->done ? NULL : next;
}

static bool take_turn(const struct perfdata *file, struct perfdata_part *part,
                      struct replay *replay, GError **error)
{
    GError *cause = NULL;
    for (size_t size = 0; size < TURN_SIZE;) {
        struct cursor record;
        part->done = !reader_next(part->reader, &record, &cause) ||
                     !replay_record(replay, &record, part->reader, &cause);
        if (part->done)
            break;
        size += cursor_left(&record);
    }
    part->time = replay_time(replay);
    /* Where perf or its machine died, any bytes may follow the last record. */
    if (cause && cause->code == 0 && is_unfinished(&file->header))
        g_clear_error(&cause);
    if (!cause)
        return true;
    g_autofree char *place = g_strdup_printf(" at byte %" PRIu64, reader_offset(part->reader));
    return explain(part->path, place, cause, error);
}

static bool read_parts(struct perfdata *file, struct replay *replay, struct writer *writer,
                       GError **error)
{
    struct progress progress;
    progress_begin(&progress, "Importing");
    bool good = true;
    uint64_t done = 0;
    for (struct perfdata_part *part;
         good && !writer_has_failed(writer) && (part = next_part(file));) {
        uint64_t before = reader_offset(part->reader);
        good = take_turn(file, part, replay, error);
        done += reader_offset(part->reader) - before;
        progress_update(&progress, done, file->total_size);
    }
    progress_end(&progress);
    return good;
}

static char *why_incomplete(const struct perfdata *file)
{
    if (is_unfinished(&file->header))
        return g_strdup_printf("perf did not finish writing %s", part_at(file, 0)->path);
    for (guint index = 0; index < file->parts->len; index++) {
        const struct perfdata_part *part = part_at(file, index);
        if (reader_was_cut_short(part->reader))
            return g_strdup_printf("%s is cut short after byte %" PRIu64, part->path,
                                   reader_offset(part->reader));
    }
    if (file->header.cut_short)
        return g_strdup_printf("%s is cut short after its samples", part_at(file, 0)->path);
    return NULL;
}

/* A binary that is newer than the file is not the one that was recorded. */
static void note_origin(const struct perfdata_part *part, struct pipeline *pipeline)
{
    writer_set_meta(pipeline_writer(pipeline), "imported_from", sql_text(part->path));
    struct stat status;
    if (fstat(part->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    g_autofree char *time =
        g_strdup_printf("%lld%09ld", (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    writer_set_meta(pipeline_writer(pipeline), "imported_mtime_ns", sql_text(time));
    names_learn(pipeline_names(pipeline), "imported_mtime_ns", time);
}

bool perfdata_read(struct perfdata *file, struct pipeline *pipeline, char **incomplete,
                   GError **error)
{
    create_readers(file);
    note_origin(part_at(file, 0), pipeline);
    struct replay *replay =
        replay_create(&file->description, pipeline, file->header.swapped, file->parts->len == 1);
    bool good = read_parts(file, replay, pipeline_writer(pipeline), error);
    if (good && !file->description.events->len)
        good = set_error(error,
                         "%s ends before it describes any event; check that `perf record` "
                         "succeeded",
                         part_at(file, 0)->path);
    if (good)
        replay_finish(replay);
    replay_destroy(replay);
    *incomplete = good ? why_incomplete(file) : NULL;
    return good;
}
