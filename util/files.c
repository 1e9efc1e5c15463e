#include "util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_regular(int handle)
{
    struct stat status;
    struct statfs system;
    if (fstat(handle, &status) || !S_ISREG(status.st_mode) || fstatfs(handle, &system))
        return false;
    return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
           system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

int file_open_regular(const char *path, int flags)
{
    int handle = open(path, O_PATH | O_CLOEXEC | flags);
    if (handle < 0)
        return -1;
    int fd = -1, cause = ENODEV;
    if (is_regular(handle)) {
        /* Through the handle, so that the file opened is the one that was checked. */
        g_autofree char *checked = g_strdup_printf("/proc/self/fd/%d", handle);
        fd = open(checked, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        cause = errno;
    }
    close(handle);
    errno = cause;
    return fd;
}

bool file_is_special(const char *path)
{
    int fd = file_open_regular(path, 0);
    if (fd < 0)
        return errno == ENODEV;
    close(fd);
    return false;
}

int64_t file_modified_ns(int fd)
{
    struct stat status;
    if (fstat(fd, &status))
        return 0;
    return (int64_t)((uint64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec);
}

void *file_read_at(int fd, uint64_t offset, uint64_t size)
{
    g_autofree void *bytes = g_try_malloc(size);
    if (!bytes || pread(fd, bytes, size, (off_t)offset) != (ssize_t)size)
        return NULL;
    return g_steal_pointer(&bytes);
}

int file_from_memory(const void *bytes, size_t size)
{
    int fd = memfd_create("memrec", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, bytes, size) != (ssize_t)size) {
        close(fd);
        return -1;
    }
    return fd;
}

const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
