#include "record/sources/ptrace/exemptions.h"

#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "record/base/process/procfs.h"
#include "record/sources/ptrace/call.h"

/* `line` is "Uid" or "Gid", whose second number is the effective one. */
static bool has_effective_id(pid_t pid, const char *line, unsigned id)
{
    g_autofree char *ids = procfs_status((uint32_t)pid, line);
    const char *second = ids ? strchr(ids, '\t') : NULL;
    return !second || g_ascii_strtoull(second, NULL, 10) == id;
}

/* The kernel withholds them from a program whose tracer does not have them. */
static bool was_denied_privileges(pid_t pid, const char *program)
{
    struct stat file;
    struct statvfs mount;
    if (stat(program, &file) != 0)
        return false;
    bool lacks_them = (file.st_mode & S_ISUID && !has_effective_id(pid, "Uid", file.st_uid)) ||
                      (file.st_mode & S_ISGID && file.st_mode & S_IXGRP &&
                       !has_effective_id(pid, "Gid", file.st_gid)) ||
                      (geteuid() && getxattr(program, "security.capability", NULL, 0) > 0);
    if (!lacks_them || statvfs(program, &mount) != 0 || mount.f_flag & ST_NOSUID)
        return false;
    g_autofree char *renounced = procfs_status((uint32_t)pid, "NoNewPrivs");
    return g_strcmp0(renounced, "1") != 0;
}

struct tracing_signs {
    bool calls_ptrace;
    bool has_leak_sanitizer;
};

static void scan_names(const Elf_Data *names, struct tracing_signs *signs)
{
#define HAS(text) (memmem(names->d_buf, names->d_size, text, sizeof(text) - 1) != NULL)
    signs->calls_ptrace |= HAS("\0ptrace\0");
    signs->has_leak_sanitizer |= HAS("__asan_init\0") || HAS("__lsan_init\0") || HAS("liblsan.so");
#undef HAS
}

/* From the names of its dynamic symbols and libraries or, in a static program, of all symbols. */
static struct tracing_signs find_signs(const char *program)
{
    struct tracing_signs signs = {0};
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return signs;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
            continue;
        const Elf_Data *names = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
        if (names && names->d_buf)
            scan_names(names, &signs);
        if (header.sh_size > header.sh_entsize)
            break;
    }
    elf_end(elf);
    close(fd);
    return signs;
}

static bool has_leak_check_off(pid_t pid)
{
    static const char option[] = "detect_leaks=0";
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid), *environment = NULL;
    gsize size;
    return g_file_get_contents(path, &environment, &size, NULL) &&
           memmem(environment, size, option, strlen(option));
}

char *exemption_prepare(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (!path)
        return g_strdup("a program that may not be read is not sampled; if it is setuid, it runs "
                        "without its privileges");
    if (was_denied_privileges(pid, link))
        return g_strdup_printf(call_repeat_exec(pid, path)
                                   ? "%s is not sampled: under ptrace it could not gain privileges"
                                   : "warning: %s could not gain its privileges under ptrace",
                               path);
    struct tracing_signs signs = find_signs(link);
    if (signs.has_leak_sanitizer && !has_leak_check_off(pid))
        return g_strdup_printf("%s is not sampled: LeakSanitizer needs ptrace itself; set "
                               "ASAN_OPTIONS=detect_leaks=0",
                               path);
    if (signs.calls_ptrace && !signs.has_leak_sanitizer)
        return g_strdup_printf("%s and what it starts are not sampled: it uses ptrace itself",
                               path);
    return NULL;
}
