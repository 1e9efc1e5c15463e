#include "record/program/heap/launch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "record/base/command/child.h"
#include "record/program/channel/ticks.h"
#include "record/program/heap/protocol.h"
#include "record/symbols/names/elf_file.h"
#include "util/error.h"
#include "util/own_library.h"

const char *heap_command(const struct settings *settings)
{
    return settings->heap && settings->command && !settings->target.pids ? *settings->command
                                                                         : NULL;
}

static char *find_library(GError **error)
{
    g_autofree char *path = own_library_find("libmemrec-heap.so", "--heap", error);
    if (!path || !strpbrk(path, " :"))
        return g_steal_pointer(&path);
    set_error(error,
              "--heap cannot use %s, since LD_PRELOAD allows no space or colon in a "
              "path; install memrec elsewhere",
              path);
    return NULL;
}

GStrv heap_environment(GError **error)
{
    g_autofree char *library = find_library(error);
    if (!library)
        return NULL;
    const char *users = g_getenv("LD_PRELOAD");
    g_autofree char *preload = g_strjoin(":", library, users && *users ? users : NULL, NULL);
    g_autofree char *pid =
        g_strdup_printf("%d%s", (int)getpid(), ticks_are_usable() ? HEAP_TICKS_SUFFIX : "");
    GStrv environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", preload, true);
    return g_environ_setenv(environment, HEAP_RECORDER_VARIABLE, pid, true);
}

char *heap_obstacle(const char *command)
{
    g_autofree char *path = g_find_program_in_path(command);
    if (!path)
        return NULL;
    if (child_changes_identity(command))
        return g_strdup_printf(
            "%s is setuid or setgid, so it ignores LD_PRELOAD; record a plain copy", command);
    g_autoptr(elf_file) file = elf_file_create(open(path, O_RDONLY | O_CLOEXEC), path);
    if (file && file->header.e_ident[EI_CLASS] != ELFCLASS64)
        return g_strdup_printf("%s is a 32-bit program; build it for 64 bits", command);
    if (file && !elf_file_segment(file, PT_INTERP, 0))
        return g_strdup_printf("%s is statically linked, so it ignores LD_PRELOAD; link it "
                               "dynamically",
                               command);
    return NULL;
}
