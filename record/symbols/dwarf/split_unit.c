/*
 * libdw reads a .dwo file that has one section of each name, and no others with DWARF. But clang's
 * -gsplit-dwarf=single leaves those sections in the object file, beside the skeleton's, and gcc
 * gives each type unit a .debug_info.dwo of its own. Such a file is repacked in memory.
 */
#include "record/symbols/dwarf/split_unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "util/files.h"

/* The contents of the .dwo sections by name; NULL if libdw can read the file itself. */
static GHashTable *join_sections(const struct elf_file *file)
{
    g_autoptr(GHashTable) joined =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_byte_array_unref);
    unsigned unit_sections = 0;
    size_t names;
    GElf_Shdr header;
    for (int pass = 0; pass < 2 && !elf_getshdrstrndx(file->elf, &names); pass++) {
        if (pass && unit_sections < 2)
            return NULL;
        for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
            const char *name = gelf_getshdr(section, &header)
                                   ? elf_strptr(file->elf, names, header.sh_name)
                                   : NULL;
            unit_sections += name && g_str_has_prefix(name, ".debug_info");
            if (!pass || !name || !g_str_has_suffix(name, ".dwo"))
                continue;
            if (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
                return NULL;
            const Elf_Data *data = elf_getdata(section, NULL);
            if (!g_hash_table_contains(joined, name))
                g_hash_table_insert(joined, (char *)name, g_byte_array_new());
            if (data && data->d_buf)
                g_byte_array_append(g_hash_table_lookup(joined, name), data->d_buf, data->d_size);
        }
    }
    return g_steal_pointer(&joined);
}

static Elf_Data *add_section(Elf *elf, GString *names, const char *name, uint32_t type)
{
    Elf_Scn *section = elf_newscn(elf);
    gelf_update_shdr(section, &(GElf_Shdr){.sh_name = names->len, .sh_type = type});
    g_string_append_len(names, name, (gssize)strlen(name) + 1);
    return elf_newdata(section);
}

/* A descriptor for an ELF file of these sections alone, or -1. */
static int write_sections(const struct elf_file *file, GHashTable *sections)
{
    int fd = memfd_create("split unit", MFD_CLOEXEC);
    g_autoptr(Elf) elf = elf_begin(fd, ELF_C_WRITE, NULL);
    g_autoptr(GString) names = g_string_new_len("", 1);
    bool is_written = elf && gelf_newehdr(elf, file->header.e_ident[EI_CLASS]);
    GHashTableIter each;
    g_hash_table_iter_init(&each, sections);
    for (void *name, *bytes; is_written && g_hash_table_iter_next(&each, &name, &bytes);) {
        Elf_Data *data = add_section(elf, names, name, SHT_PROGBITS);
        data->d_buf = ((GByteArray *)bytes)->data;
        data->d_size = ((GByteArray *)bytes)->len;
        data->d_align = 1;
    }
    if (is_written) {
        Elf_Data *data = add_section(elf, names, ".shstrtab", SHT_STRTAB);
        data->d_buf = names->str;
        data->d_size = names->len;
        data->d_align = 1;
        GElf_Ehdr header = file->header;
        header.e_phnum = 0;
        header.e_shstrndx = g_hash_table_size(sections) + 1;
        is_written = gelf_update_ehdr(elf, &header) && elf_update(elf, ELF_C_WRITE) > 0;
    }
    if (!is_written && fd >= 0)
        close(fd);
    return is_written ? fd : -1;
}

static int repack(const char *const *paths)
{
    for (; *paths; paths++) {
        g_autoptr(elf_file) file = elf_file_create(file_open_regular(*paths, 0), *paths);
        g_autoptr(GHashTable) sections = file ? join_sections(file) : NULL;
        if (file)
            return sections ? write_sections(file, sections) : -1;
    }
    return -1;
}

static Elf_Scn *section_holding(Elf *elf, const char *text)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         !elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data =
            name && g_str_has_suffix(name, "debug_str") ? elf_getdata(section, NULL) : NULL;
        if (data && (uintptr_t)text - (uintptr_t)data->d_buf < data->d_size)
            return section;
    }
    return NULL;
}

static bool ask_libdw(Dwarf_Die *skeleton, Dwarf_Die *root)
{
    return !dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, root, NULL, NULL, NULL) && root->addr;
}

/*
 * libdw has no call that takes the file, and opens the one that the skeleton names. So for that one
 * call it gets a copy of the strings, in which the name is that of the repacked file.
 */
bool split_unit_find(const struct debug_info *info, Dwarf_Die *skeleton, const char *name,
                     const char *const *paths, Dwarf_Die *root)
{
    Elf_Scn *section = section_holding(info->elf, name);
    int fd = section ? repack(paths) : -1;
    if (fd < 0)
        return ask_libdw(skeleton, root);
    /* Which of the two libdw reads depends on its version. */
    Elf_Data *strings = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL) ?: strings;
    const Elf_Data original = *strings, original_raw = *raw;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(GString) copy = g_string_new_len(original.d_buf, (gssize)original.d_size);
    g_string_overwrite_len(copy, name - (const char *)original.d_buf, path,
                           (gssize)strlen(path) + 1);
    strings->d_buf = raw->d_buf = copy->str;
    strings->d_size = raw->d_size = copy->len;
    bool found = ask_libdw(skeleton, root);
    *strings = original;
    *raw = original_raw;
    close(fd);
    return found;
}
