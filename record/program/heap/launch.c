#include "record/program/heap/launch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "record/base/command/child.h"
#include "record/program/channel/ticks.h"
#include "record/program/heap/protocol.h"
#include "record/symbols/names/go_table.h"
#include "util/error.h"
#include "util/own_library.h"

static char *find_library(const char *name, GError **error)
{
    g_autofree char *path = own_library_find(name, "--heap", error);
    if (!path || !strpbrk(path, " :"))
        return g_steal_pointer(&path);
    set_error(error,
              "--heap cannot use %s, since LD_PRELOAD allows no space or colon in a "
              "path; install memrec elsewhere",
              path);
    return NULL;
}

static bool links_allocator(const char *command)
{
    g_autofree char *path = g_find_program_in_path(command);
    g_autoptr(elf_file) file =
        path ? elf_file_create(open(path, O_RDONLY | O_CLOEXEC), path) : NULL;
    GElf_Shdr header;
    Elf_Scn *section = file ? elf_file_section(file, ".dynamic", &header) : NULL;
    Elf_Data *entries = section ? elf_getdata(section, NULL) : NULL;
    GElf_Dyn entry;
    for (int at = 0; entries && gelf_getdyn(entries, at, &entry); at++) {
        const char *needed = entry.d_tag == DT_NEEDED
                                 ? elf_strptr(file->elf, header.sh_link, entry.d_un.d_val)
                                 : NULL;
        if (needed && heap_names_allocator(needed))
            return true;
    }
    return false;
}

GStrv heap_environment(const char *command, GError **error)
{
    const char *users = g_getenv("LD_PRELOAD") ?: "";
    g_autofree char *library = find_library(HEAP_LIBRARY, error);
    if (!library)
        return NULL;
    g_autoptr(GString) preload = g_string_new(library);
    if (heap_names_allocator(users) || links_allocator(command)) {
        g_autofree char *operators = find_library(HEAP_NEW_LIBRARY, error);
        if (!operators)
            return NULL;
        g_string_append_printf(preload, ":%s", operators);
    }
    if (*users)
        g_string_append_printf(preload, ":%s", users);
    g_autofree char *pid =
        g_strdup_printf("%d%s", (int)getpid(), ticks_are_usable() ? HEAP_TICKS_SUFFIX : "");
    GStrv environment = g_environ_setenv(g_get_environ(), "LD_PRELOAD", preload->str, true);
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
    if (file && elf_file_is_go(file) && !elf_file_segment(file, PT_INTERP, 0))
        return g_strdup_printf("%s is a Go program, and Go's allocator cannot be watched; "
                               "`memrep --sort=data_type` says what its objects are",
                               command);
    if (file && !elf_file_segment(file, PT_INTERP, 0))
        return g_strdup_printf("%s is statically linked, so it ignores LD_PRELOAD; link it "
                               "dynamically",
                               command);
    return NULL;
}
