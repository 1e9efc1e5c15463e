#include "record/symbols/names/search.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "record/symbols/names/debuginfod.h"
#include "util/files.h"

#define SYSTEM_DEBUG "/usr/lib/debug"
#define add_path(paths, ...) g_ptr_array_add(paths, g_strdup_printf(__VA_ARGS__))

void search_learn(struct file_search *search, const char *key, const char *value)
{
    struct utsname host;
    if (!value || uname(&host))
        return;
    if (!strcmp(key, "arch")) {
        search->arch = arch_find(value);
    } else if (!strcmp(key, "imported_mtime_ns")) {
        search->ended_ns = g_ascii_strtoll(value, NULL, 10);
    } else if (!strcmp(key, "hostname")) {
        search->same_host = !strcmp(value, host.nodename);
        search->other_host = !search->same_host;
    } else if (!strcmp(key, "kernel")) {
        search->same_release = !strcmp(value, host.release);
        g_strlcpy(search->release, value, sizeof search->release);
    }
}

void search_assume_this_machine(struct file_search *search)
{
    struct utsname host;
    if (uname(&host))
        return;
    search_learn(search, "hostname", host.nodename);
    search_learn(search, "kernel", host.release);
}

struct build_id search_running_kernel_id(void)
{
    g_autofree char *notes = NULL;
    size_t size = 0;
    g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL);
    for (size_t at = 0; at + sizeof(Elf32_Nhdr) <= size;) {
        const Elf32_Nhdr *note = (const void *)(notes + at);
        size_t name = at + sizeof *note, contents = name + (note->n_namesz + 3ULL) / 4 * 4;
        at = contents + (note->n_descsz + 3ULL) / 4 * 4;
        if (at <= size && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            !memcmp(notes + name, "GNU", 4))
            return build_id_from_bytes(notes + contents, note->n_descsz);
    }
    return (struct build_id){0};
}

bool search_is_running_kernel(const struct file_search *search, const struct build_id *id)
{
    if (!id->size)
        return search->same_host && search->same_release && search->arch == arch_host();
    struct build_id running = search_running_kernel_id();
    return build_id_equal(id, &running);
}

/* DIRECTORY/.build-id/ab/cdef..., then `suffix`. */
static void add_by_id(GPtrArray *paths, const char *root, const char *directory,
                      const struct build_id *id, const char *suffix)
{
    g_autofree char *hex = build_id_text(id);
    if (hex && root && directory)
        add_path(paths, "%s%s/.build-id/%.2s/%s%s", root, directory, hex, hex + 2, suffix);
}

static void add_caches(GPtrArray *paths, const struct file_search *search,
                       const struct build_id *id, const char *suffix)
{
    add_by_id(paths, "", search->settings->buildid_dir, id, suffix);
    add_by_id(paths, search->settings->symfs, "/.debug", id, suffix);
    add_by_id(paths, g_get_home_dir(), "/.debug", id, suffix);
}

GPtrArray *search_cache_paths(const struct file_search *search, const struct build_id *id,
                              const char *kind)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *suffix = g_strconcat("/", kind, NULL);
    add_caches(paths, search, id, suffix);
    add_caches(paths, search, id, ""); /* Before perf 4.8 the link led to the file itself. */
    return paths;
}

/* What `debuginfod-find` fetched earlier. */
static void add_debuginfod_cache(GPtrArray *paths, const struct build_id *id, const char *kind)
{
    g_autofree char *hex = build_id_text(id);
    if (hex)
        add_path(paths, "%s/debuginfod_client/%s/%s", g_get_user_cache_dir(), hex, kind);
}

/* If that is allowed and succeeds, makes the fetched file the only one of `paths`. */
static bool fetch_instead(const struct file_search *search, GPtrArray *paths,
                          const struct build_id *id, const char *kind)
{
    char *path = search->may_fetch ? debuginfod_fetch(id, kind) : NULL;
    if (path) {
        g_ptr_array_set_size(paths, 0);
        g_ptr_array_add(paths, path);
    }
    return path;
}

static bool suits_architecture(const struct elf_file *file, const struct arch *arch)
{
    static const struct {
        const char *prefix;
        uint16_t machines[2];
    } families[] = {
        {"x86", {EM_X86_64, EM_386}},
        {"aarch64", {EM_AARCH64, EM_ARM}},
        {"ppc", {EM_PPC64, EM_PPC}},
    };
    bool in_a_family = false;
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        bool is_member = file->header.e_machine == families[i].machines[0] ||
                         file->header.e_machine == families[i].machines[1];
        if (g_str_has_prefix(arch->name, families[i].prefix))
            return is_member;
        in_a_family |= is_member;
    }
    return !in_a_family;
}

/* Why `file` is not the one wanted; NULL if it is. */
static const char *mismatch(const struct file_search *search, const struct elf_file *file,
                            const struct file_identity *wanted)
{
    if (file->header.e_type != ET_EXEC && file->header.e_type != ET_DYN)
        return "is not a program or a library";
    /* A debug file has the binary's id, and not its layout. */
    if (!elf_file_section(file, ".text", NULL) && elf_file_section(file, ".debug_info", NULL))
        return "holds debug information alone";
    if (wanted->build_id.size)
        return build_id_equal(&file->build_id, &wanted->build_id) ? NULL : "has another build id";
    if (!suits_architecture(file, search->arch))
        return "is for another architecture";
    if (search->settings->symfs)
        return NULL; /* The user vouches for it. */

    struct stat status;
    if (search->other_host && !wanted->inode)
        return "may differ from the other machine's, whose build id was not recorded";
    if ((wanted->inode && !fstat(file->fd, &status) &&
         !inodes_match(status.st_ino, wanted->inode)) ||
        (wanted->modified_ns && wanted->modified_ns != file->modified_ns) ||
        (search->ended_ns && file->modified_ns > search->ended_ns))
        return "has been replaced, and no build id was recorded";
    return NULL;
}

/* The first of `paths` that is the wanted file. */
static struct elf_file *search_among(const struct file_search *search, const GPtrArray *paths,
                                     const struct file_identity *wanted, char **problem)
{
    g_autofree char *first = NULL;
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        int fd = file_open_regular(path, 0), cause = fd < 0 ? errno : 0;
        if (cause == ENOENT || cause == ENOTDIR || (cause && strstr(path, "/.build-id/")))
            continue;
        g_autoptr(elf_file) file = elf_file_create(fd, path);
        const char *fault = file              ? mismatch(search, file, wanted)
                            : cause == ENODEV ? "is not a regular file"
                            : cause           ? "cannot be read"
                                              : "is not an ELF file";
        if (!fault)
            return g_steal_pointer(&file);
        if (!first)
            first = g_strdup_printf("%s %s", path, fault);
    }
    *problem = first ? g_steal_pointer(&first) : g_strdup("not found");
    return NULL;
}

static struct elf_file *open_own_vdso(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_create(file_from_memory(header, size), "[vdso]");
}

static struct elf_file *search_vdso(const struct file_search *search,
                                    const struct file_identity *wanted, char **problem)
{
    g_autoptr(elf_file) own = strcmp(wanted->path, "[vdso]") ? NULL : open_own_vdso();
    if (own && (wanted->build_id.size ? build_id_equal(&own->build_id, &wanted->build_id)
                                      : search_is_running_kernel(search, &wanted->build_id)))
        return g_steal_pointer(&own);
    g_autoptr(GPtrArray) paths = search_cache_paths(search, &wanted->build_id, "vdso");
    return search_among(search, paths, wanted, problem);
}

struct elf_file *search_binary(const struct file_search *search, const struct file_identity *wanted,
                               const char *root, char **problem)
{
    if (g_str_has_prefix(wanted->path, "[vdso"))
        return search_vdso(search, wanted, problem);
    const char *symfs = search->settings->symfs;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (wanted->path[0] == '/') {
        if (symfs)
            add_path(paths, "%s%s", symfs, wanted->path);
        if (root)
            add_path(paths, "%s%s", root, wanted->path);
        if (!symfs || wanted->build_id.size)
            add_path(paths, "%s", wanted->path);
        if (symfs && wanted->build_id.size)
            add_path(paths, "%s%s", symfs, strrchr(wanted->path, '/'));
    }
    g_ptr_array_extend_and_steal(paths, search_cache_paths(search, &wanted->build_id, "elf"));
    add_by_id(paths, "", "/usr/lib", &wanted->build_id, "");
    add_debuginfod_cache(paths, &wanted->build_id, "executable");
    struct elf_file *file = search_among(search, paths, wanted, problem);
    if (file || !fetch_instead(search, paths, &wanted->build_id, "executable"))
        return file;
    g_clear_pointer(problem, g_free);
    return search_among(search, paths, wanted, problem);
}

/* The first file that has the section, and the build id or else the checksum, if that is not 0. */
static struct elf_file *first_with(const GPtrArray *paths, const struct build_id *id, uint32_t crc,
                                   const char *section)
{
    for (unsigned i = 0; i < paths->len && (id->size || crc); i++) {
        g_autoptr(elf_file) file =
            elf_file_create(file_open_regular(paths->pdata[i], 0), paths->pdata[i]);
        if (file && elf_file_section(file, section, NULL) &&
            (id->size ? build_id_equal(id, &file->build_id) : elf_file_crc32(file) == crc))
            return g_steal_pointer(&file);
    }
    return NULL;
}

static struct elf_file *find_or_fetch(const struct file_search *search, GPtrArray *paths,
                                      const struct build_id *id, uint32_t crc, const char *section)
{
    struct elf_file *file = first_with(paths, id, crc, section);
    return file || !fetch_instead(search, paths, id, "debuginfo")
               ? file
               : first_with(paths, id, crc, section);
}

struct elf_file *search_kernel_image(const struct file_search *search, const struct build_id *id,
                                     char **problem)
{
    const char *given = search->settings->vmlinux, *symfs = search->settings->symfs;
    if (given) {
        g_autoptr(elf_file) file = elf_file_create(file_open_regular(given, 0), given);
        if (file && (!id->size || build_id_equal(id, &file->build_id)))
            return g_steal_pointer(&file);
        *problem =
            g_strdup_printf("%s %s", given, file ? "has another build id" : "is not an ELF file");
        return NULL;
    }
    g_autoptr(GPtrArray) paths = search_cache_paths(search, id, "elf");
    add_by_id(paths, symfs, SYSTEM_DEBUG, id, ".debug");
    add_by_id(paths, "", SYSTEM_DEBUG, id, ".debug");
    add_debuginfod_cache(paths, id, "debuginfo");
    if (symfs)
        add_path(paths, "%s/vmlinux", symfs);
    static const char *const by_release[][2] = {
        {SYSTEM_DEBUG "/boot/vmlinux-", ""},
        {SYSTEM_DEBUG "/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(by_release); i++)
        add_path(paths, "%s%s%s%s", symfs ? symfs : "", by_release[i][0], search->release,
                 by_release[i][1]);

    struct elf_file *file = find_or_fetch(search, paths, id, 0, ".symtab");
    if (!file)
        *problem = g_strdup("not known to be the running kernel; give --kallsyms or --vmlinux");
    return file;
}

/* The places that gdb looks in, under one root. */
static void add_debug_paths(GPtrArray *paths, const char *root, const struct elf_file *file,
                            const char *path, const char *link)
{
    if (!root)
        return;
    add_by_id(paths, root, SYSTEM_DEBUG, &file->build_id, ".debug");
    g_autofree char *directory = g_path_get_dirname(path);
    if (link) {
        add_path(paths, "%s%s/%s", root, directory, link);
        add_path(paths, "%s%s/.debug/%s", root, directory, link);
        add_path(paths, "%s" SYSTEM_DEBUG "%s/%s", root, directory, link);
    }
    add_path(paths, "%s%s.debug", root, path);
    add_path(paths, "%s" SYSTEM_DEBUG "%s.debug", root, path);
    add_path(paths, "%s" SYSTEM_DEBUG "%s", root, path);
    add_path(paths, "%s%s", root, path); /* An unstripped copy. */
}

struct elf_file *search_debug_file(const struct file_search *search, const struct elf_file *file,
                                   const char *path, const char *root, const char *section)
{
    GElf_Word crc = 0;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &crc);
    const struct build_id *id = &file->build_id;
    g_autoptr(GPtrArray) paths = search_cache_paths(search, id, "debug");
    add_caches(paths, search, id, "/elf");
    add_caches(paths, search, id, ".debug");
    add_debug_paths(paths, search->settings->symfs, file, path, link);
    add_debug_paths(paths, root, file, path, link);
    add_debug_paths(paths, "", file, path, link);
    add_debuginfod_cache(paths, id, "debuginfo");
    return find_or_fetch(search, paths, id, crc, section);
}

struct elf_file *search_shared_debug_file(const struct file_search *search, const char *path,
                                          const char *root, const struct build_id *id)
{
    g_autoptr(GPtrArray) paths = search_cache_paths(search, id, "debug");
    const char *const roots[] = {"", root, search->settings->symfs};
    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
        if (roots[i])
            add_path(paths, "%s%s", roots[i], path);
        add_by_id(paths, roots[i], SYSTEM_DEBUG, id, ".debug");
    }
    add_debuginfod_cache(paths, id, "debuginfo");
    return find_or_fetch(search, paths, id, 0, ".debug_str");
}
