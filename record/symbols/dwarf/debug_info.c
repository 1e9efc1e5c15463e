#include "record/symbols/dwarf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "record/symbols/dwarf/split_unit.h"
#include "util/files.h"

/* libdw unpacks every compressed section that it knows at once, wanted or not. */
static void hide_unused_sections(Elf *elf)
{
    static const char *const unused[] = {
        ".debug_frame",    ".debug_macro",    ".debug_macinfo",
        ".debug_pubnames", ".debug_pubtypes", NULL,
    };
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         !elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && header.sh_flags & SHF_COMPRESSED && g_strv_contains(unused, name)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

/*
 * Call once libdw has unpacked the sections. A separate debug file still has the code sections'
 * headers.
 */
static void survey_sections(struct debug_info *info)
{
    size_t names;
    GElf_Shdr header;
    info->code_start = UINT64_MAX;
    for (Elf_Scn *section = NULL;
         !elf_getshdrstrndx(info->elf, &names) && (section = elf_nextscn(info->elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_flags & SHF_EXECINSTR && header.sh_addr) {
            info->code_start = MIN(info->code_start, header.sh_addr);
            info->code_end = MAX(info->code_end, header.sh_addr + header.sh_size);
        }
        if (elf_section_is_named(elf_strptr(info->elf, names, header.sh_name), ".debug_line"))
            info->line_section = elf_getdata(section, NULL);
    }
}

static struct debug_info *open_file(const struct elf_file *file)
{
    if (!file)
        return NULL;
    struct debug_info *info = g_new0(struct debug_info, 1);
    info->line_tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    info->file = file;
    info->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    if (info->elf) {
        hide_unused_sections(info->elf);
        info->dwarf = dwarf_begin_elf(info->elf, DWARF_C_READ, NULL);
    }
    if (info->dwarf)
        survey_sections(info);
    else
        g_clear_pointer(&info, debug_info_close);
    return info;
}

/* Where libdw looks for a file that `file` names. */
static char *beside(const struct elf_file *file, const char *name)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    g_autofree char *directory = g_path_get_dirname(path ? path : file->path);
    return name[0] == '/' ? g_strdup(name) : g_build_filename(directory, name, NULL);
}

struct debug_info *debug_info_open(struct binaries *binaries, struct binary *binary)
{
    struct debug_info *info = open_file(binary_debug_file(binaries, binary));
    if (!info)
        return NULL;
    info->binary = binary;
    binary->is_held = true;
    const char *name;
    const void *id_bytes;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id_bytes);
    if (id_size <= 0)
        return info;

    struct build_id id = build_id_from_bytes(id_bytes, id_size);
    g_autofree char *path = beside(info->file, name);
    info->shared_file = search_shared_debug_file(&binaries->search, path, binary->root, &id);
    info->shared = open_file(info->shared_file);
    if (info->shared)
        dwarf_setalt(info->dwarf, info->shared->dwarf);
    else if (g_file_test(path, G_FILE_TEST_EXISTS))
        g_clear_pointer(&info, debug_info_close); /* libdw would take it, without any check. */
    return info;
}

static void close_file(struct debug_info *info)
{
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    g_hash_table_unref(info->line_tables);
    g_free(info);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    if (info->binary)
        info->binary->is_held = false;
    if (info->shared)
        close_file(info->shared);
    elf_file_destroy(info->shared_file);
    close_file(info);
}

bool debug_info_is_intact(const struct debug_info *info)
{
    return !elf_file_has_changed(info->file) &&
           !(info->shared_file && elf_file_has_changed(info->shared_file));
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

bool debug_info_unit_root(const struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *root)
{
    const char *name = text_attribute(unit, DW_AT_dwo_name);
    name = name ? name : text_attribute(unit, DW_AT_GNU_dwo_name);
    *root = *unit;
    if (!name)
        return true;
    const char *directory = text_attribute(unit, DW_AT_comp_dir);
    g_autofree char *as_compiled = g_build_filename(directory ? directory : ".", name, NULL);
    g_autofree char *first = beside(info->file, name), *second = beside(info->file, as_compiled);
    return !file_is_special(first) && !file_is_special(second) &&
           split_unit_find(info, unit, name, (const char *[]){first, second, NULL}, root);
}

bool debug_info_next_root(const struct debug_info *info, Dwarf_CU **unit, Dwarf_Die *root)
{
    Dwarf_Die entry;
    while (!dwarf_get_units(info->dwarf, *unit, unit, NULL, NULL, &entry, NULL))
        if (entry.addr && debug_info_unit_root(info, &entry, root))
            return true;
    return false;
}

char *source_line_name(const char *file, int line)
{
    if (!file || line <= 0)
        return NULL;
    return g_strdup_printf("%s:%d", path_last_part(file), line);
}

const char *unit_file_name(Dwarf_Die *unit, uint64_t number)
{
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrcfiles(unit, &files, &count))
        return NULL;
    /* `perf inject` defines its files among the lines, which a newer libdw reads only if asked. */
    if (number >= count &&
        (dwarf_getsrclines(unit, &lines, &count) || dwarf_getsrcfiles(unit, &files, NULL)))
        return NULL;
    return dwarf_filesrc(files, number, NULL, NULL);
}

const char *entry_declaring_file(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &number) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    return unit_file_name(&unit, number);
}
