/* Gets hold of the very file that a running process mapped, wherever its path leads by now. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "record/base/kernel/sample_clock.h"
#include "record/base/process/procfs.h"
#include "record/symbols/names/binary.h"
#include "util/files.h"
#include "util/text.h"

enum {
    MOST_ROOTS = 16,
    NEVER_MATCHES = -1, /* As a time of modification. */
};

bool process_memory_read(uint32_t pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    return process_vm_readv((pid_t)pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool process_executes(uint32_t pid, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/exe", pid);
    struct stat running, file;
    return !stat(path, &running) && !fstat(fd, &file) && is_same_file(&running, &file);
}

static char *descriptor_path(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

/* A path to the process's root directory that outlasts the process; NULL if the root is ours. */
static char *hold_root(struct binaries *binaries, uint32_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/root", pid);
    struct stat theirs, other;
    if (stat(path, &theirs) || (!stat("/", &other) && is_same_file(&theirs, &other)))
        return NULL;
    GArray *roots = binaries->roots;
    for (unsigned i = 0; i < roots->len; i++)
        if (!fstat(g_array_index(roots, int, i), &other) && is_same_file(&theirs, &other))
            return descriptor_path(g_array_index(roots, int, i));
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (roots->len == MOST_ROOTS) {
        close(g_array_index(roots, int, 0));
        g_array_remove_index(roots, 0);
    }
    g_array_append_val(roots, fd);
    return descriptor_path(fd);
}

void binary_recover_root(struct binaries *binaries, struct binary *binary)
{
    for (unsigned i = 0; i < binaries->roots->len && !binary->root; i++) {
        g_autofree char *root = descriptor_path(g_array_index(binaries->roots, int, i));
        g_autofree char *problem = NULL;
        g_autoptr(elf_file) file =
            search_binary(&binaries->search, &binary->identity, root, &problem);
        if (file && g_str_has_prefix(file->path, root))
            binary->root = g_steal_pointer(&root);
    }
}

static bool is_between(struct statx_timestamp time, int64_t from_us, int64_t to_us)
{
    double us = (double)time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000.0;
    return us > (double)from_us && us <= (double)to_us;
}

static bool is_still_mapped(const struct record *record)
{
    g_autofree char *text = text_read_file("/proc/%u/maps", record->pid);
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));) {
        struct map_record map = {0};
        if (procfs_parse_map(line, &map) && record->map.start - map.start < map.size)
            return inodes_match(map.inode, record->map.inode);
    }
    return false;
}

/*
 * Records are read a moment late. By then a new file may have taken the inode's number, or the
 * file may have been rewritten. One that is still mapped holds the code that runs, whatever its
 * time of modification says.
 */
static bool is_newer_than_record(int fd, const struct record *record)
{
    struct statx status;
    if (!record->time || statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status))
        return false;
    int64_t now_us = g_get_real_time();
    int64_t mapped_us = now_us - (int64_t)(sample_clock_ns() - record->time) / 1000;
    return (status.stx_mask & STATX_BTIME && is_between(status.stx_btime, mapped_us, now_us)) ||
           (is_between(status.stx_mtime, mapped_us, now_us) && !is_still_mapped(record));
}

static struct elf_file *open_if_mapped(const char *path, const struct record *record)
{
    const struct map_record *map = &record->map;
    g_autoptr(elf_file) file = elf_file_create(file_open_regular(path, 0), path);
    struct stat status;
    if (!file || fstat(file->fd, &status))
        return NULL;
    bool is_mapped = map->build_id.size ? build_id_equal(&map->build_id, &file->build_id)
                                        : inodes_match(status.st_ino, map->inode) &&
                                              !is_newer_than_record(file->fd, record);
    return is_mapped ? g_steal_pointer(&file) : NULL;
}

static struct elf_file *open_mapped(const struct binaries *binaries, const struct record *record)
{
    const struct map_record *map = &record->map;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup_printf("/proc/%u/root%s", record->pid, map->path));
    g_ptr_array_add(paths, g_strdup(map->path));
    g_ptr_array_add(paths, g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, record->pid,
                                           map->start, map->start + map->size));
    g_ptr_array_add(paths, g_strdup_printf("/proc/%u/exe", record->pid));
    /* A short process is gone by now, but its container is likely to be known. */
    for (unsigned i = 0; i < binaries->roots->len; i++)
        g_ptr_array_add(paths, g_strdup_printf("/proc/self/fd/%d%s",
                                               g_array_index(binaries->roots, int, i), map->path));
    struct elf_file *file = NULL;
    for (unsigned i = 0; i < paths->len && !file; i++)
        file = open_if_mapped(paths->pdata[i], record);
    return file;
}

struct binary *binaries_pin(struct binaries *binaries, struct binary *known,
                            const struct record *record)
{
    if (known && known->file && !elf_file_has_changed(known->file)) {
        binary_file(binaries, known);
        known->pid = record->pid;
        return known;
    }
    g_autofree char *root = hold_root(binaries, record->pid);
    struct elf_file *file = open_mapped(binaries, record);
    int64_t modified_ns = file ? file->modified_ns : NEVER_MATCHES;
    struct binary *binary = known;
    if (!known || known->identity.modified_ns != modified_ns) {
        const struct map_record *map = &record->map;
        binary = binaries_add(binaries, &(struct file_identity){(char *)map->path, map->build_id,
                                                                map->inode, modified_ns});
        binary->root = g_steal_pointer(&root);
    }
    binary->pid = record->pid;
    if (file)
        binary_adopt(binaries, binary, file);
    return binary;
}
