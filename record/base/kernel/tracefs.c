#include "record/base/kernel/tracefs.h"

#include <errno.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "util/error.h"
#include "util/text.h"

struct tracefs {
    char *events; /* The folder. */
    int mount_fd; /* Of our own mount; else -1. */
};

/* The mount lasts as long as its descriptor. glibc wraps these calls only from 2.36. */
static int mount_detached(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int fd = syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0
                 ? (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)
                 : -1;
    close(context);
    return fd;
}

static struct tracefs *tracefs_at(char *events, int mount_fd)
{
    return g_memdup2(&(struct tracefs){events, mount_fd}, sizeof(struct tracefs));
}

struct tracefs *tracefs_open(GError **error)
{
    g_autofree char *usual = g_strconcat(kernel_root(), "/sys/kernel/tracing/events", NULL);
    if (access(usual, R_OK | X_OK) == 0)
        return tracefs_at(g_steal_pointer(&usual), -1);
    bool is_closed = errno == EACCES;

    /* The tests' fake kernel has only the tracepoints under its own root. */
    int fd = *kernel_root() ? -1 : mount_detached();
    if (fd >= 0)
        return tracefs_at(g_strdup_printf("/proc/self/fd/%d/events", fd), fd);
    if (is_closed)
        set_error(error, "this user may not read /sys/kernel/tracing; run as root");
    else
        set_error(error, "tracefs is not mounted; run as root or, in a container, first run: "
                         "mount -t tracefs tracefs /sys/kernel/tracing");
    return NULL;
}

void tracefs_close(struct tracefs *tracefs)
{
    if (!tracefs)
        return;
    if (tracefs->mount_fd >= 0)
        close(tracefs->mount_fd);
    g_free(tracefs->events);
    g_free(tracefs);
}

static bool matches(const char *pattern, const char *name)
{
    g_autofree char *lower_pattern = g_ascii_strdown(pattern, -1);
    g_autofree char *lower_name = g_ascii_strdown(name, -1);
    return text_matches(lower_pattern, lower_name);
}

static void find_in_system(const struct tracefs *tracefs, const char *system, const char *pattern,
                           GPtrArray *found)
{
    g_autofree char *path = g_build_filename(tracefs->events, system, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!matches(pattern, name))
            continue;
        /* Only those with an id can be opened by perf_event_open. */
        g_autofree char *id = g_build_filename(path, name, "id", NULL);
        if (access(id, F_OK) == 0)
            g_ptr_array_add(found, g_strconcat(system, ":", name, NULL));
    }
}

GPtrArray *tracefs_find(const struct tracefs *tracefs, const char *system, const char *name)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) folder = g_dir_open(tracefs->events, 0, NULL);
    for (const char *entry; folder && (entry = g_dir_read_name(folder));)
        if (matches(system, entry))
            find_in_system(tracefs, entry, name, found);
    g_ptr_array_sort(found, text_compare_pointed);
    return found;
}

char *tracefs_format(const struct tracefs *tracefs, const char *tracepoint)
{
    g_autofree char *folder = g_strdelimit(g_strdup(tracepoint), ":", '/');
    return text_read_file("%s/%s/format", tracefs->events, folder);
}
