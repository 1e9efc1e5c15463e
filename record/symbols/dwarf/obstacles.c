#include "record/symbols/dwarf/obstacles.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include "schema/problems.h"

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack. */
    FIRST_WITH_ZSTD = 189,
    FIRST_WITH_PACKAGES = 191,
};

/* NULL unless the running elfutils is older than version 0.`needed`. */
static char *describe_old_libdw(const char *form, unsigned needed)
{
    const char *version = dwfl_version(NULL);
    if (!g_str_has_prefix(version, "0.") || g_ascii_strtoull(version + 2, NULL, 10) >= needed)
        return NULL;
    return g_strdup_printf(DWARF_PROBLEM "is %s, which needs libdw 0.%u, and this is %s; "
                                         "run memrec --resolve with a newer one, as in the tarball",
                           form, needed, version);
}

static bool first_split_unit_is_missing(const struct debug_info *info)
{
    Dwarf_Die entry, root;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         !dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &entry, NULL);)
        if (type == DW_UT_skeleton)
            return !debug_info_unit_root(info, &entry, &root);
    return false;
}

char *dwarf_obstacle(const struct elf_file *file, const struct debug_info *info)
{
    Elf_Scn *units = elf_file_section(file, ".debug_info", NULL);
    GElf_Chdr packed;
    if (units && gelf_getchdr(units, &packed) && packed.ch_type == COMPRESSED_BY_ZSTD)
        return describe_old_libdw("compressed with zstd", FIRST_WITH_ZSTD);
    if (!info || !elf_file_section(file, ".debug_addr", NULL) || !first_split_unit_is_missing(info))
        return NULL;
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    g_autofree char *package = g_strconcat(path ?: file->path, ".dwp", NULL);
    char *too_old = g_file_test(package, G_FILE_TEST_EXISTS)
                        ? describe_old_libdw("in a .dwp file", FIRST_WITH_PACKAGES)
                        : NULL;
    return too_old
               ?: g_strdup(DWARF_PROBLEM "is split, and its .dwo or .dwp files were not found; "
                                         "put them back, and run memrec --resolve");
}
