#include "record/sources/ptrace/medium.h"

#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum {
    MEMORY_DEVICES = 1,
    DEV_ZERO = 5,
    DEV_URANDOM = 9,
};

enum medium medium_of(const struct system_call *call, unsigned index)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/fd/%d", call->tid, (int)call->arguments[index]);
    struct stat file;
    if (stat(path, &file) != 0)
        return MEDIUM_OTHER;
    if (S_ISCHR(file.st_mode) && major(file.st_rdev) != MEMORY_DEVICES)
        return MEDIUM_TERMINAL;
    if (S_ISCHR(file.st_mode) && minor(file.st_rdev) >= DEV_ZERO &&
        minor(file.st_rdev) <= DEV_URANDOM)
        return MEDIUM_ENDLESS;
    if (!S_ISSOCK(file.st_mode))
        return S_ISFIFO(file.st_mode) ? MEDIUM_PIPE : MEDIUM_OTHER;
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
    return strstr(protocol, "TCP")      ? MEDIUM_TCP
           : strstr(protocol, "STREAM") ? MEDIUM_LOCAL_STREAM
                                        : MEDIUM_DATAGRAMS;
}
