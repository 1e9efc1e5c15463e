#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

const struct name_settings fuzz_names = {.buildid_dir = "/nonexistent", .symfs = "/nonexistent"};

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static int fd;
    static char *path;
    if (!path) {
        fd = memfd_create("input", MFD_CLOEXEC);
        path = g_strdup_printf("/proc/self/fd/%d", fd);
    }
    if (ftruncate(fd, 0) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        g_error("cannot store the input");
    return path;
}
