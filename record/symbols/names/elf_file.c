#include "record/symbols/names/elf_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>

#include "util/files.h"

struct elf_file *elf_file_create(int fd, const char *path)
{
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    g_autoptr(elf_file) file = g_new0(struct elf_file, 1);
    file->fd = fd;
    file->path = g_strdup(path);
    file->modified_ns = file_modified_ns(fd);
    file->segments = g_array_new(false, false, sizeof(GElf_Phdr));
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!gelf_getehdr(file->elf, &file->header))
        return NULL;

    GElf_Phdr segment;
    for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
        g_array_append_val(file->segments, segment);
    const void *id = NULL;
    ssize_t size = file->header.e_type == ET_CORE ? 0 : dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        file->build_id = build_id_from_bytes(id, size);
    return g_steal_pointer(&file);
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    g_array_unref(file->segments);
    g_free(file->path);
    g_free(file);
}

void elf_file_forget_sections(struct elf_file *file)
{
    elf_end(file->elf);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
}

bool elf_file_has_changed(const struct elf_file *file)
{
    return file_modified_ns(file->fd) != file->modified_ns;
}

uint32_t elf_file_crc32(const struct elf_file *file)
{
    uint8_t block[1 << 16];
    uint32_t crc = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(file->fd, block, sizeof block, at)) > 0; at += size)
        crc = lzma_crc32(block, size, crc);
    return crc;
}

bool elf_section_is_named(const char *name, const char *wanted)
{
    return name && (g_str_has_prefix(name, ".zdebug_") ? !strcmp(name + 2, wanted + 1)
                                                       : !strcmp(name, wanted));
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names))
        return NULL;
    GElf_Shdr unwanted;
    header = header ? header : &unwanted;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            elf_section_is_named(elf_strptr(file->elf, names, header->sh_name), name))
            return section;
    return NULL;
}

static const GElf_Phdr *segment_at(const struct elf_file *file, unsigned index)
{
    return &g_array_index(file->segments, GElf_Phdr, index);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type, uint32_t flags)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = segment_at(file, i);
        if (segment->p_type == type && (segment->p_flags & flags) == flags)
            return segment;
    }
    return NULL;
}

bool elf_file_is_program(const struct elf_file *file)
{
    /* Libraries that can be run, such as libc, have an interpreter too, but no DT_DEBUG. */
    Elf_Data *data = elf_getdata(elf_file_section(file, ".dynamic", NULL), NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_DEBUG)
            return true;
    return file->header.e_type == ET_EXEC;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = segment_at(file, i);
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = segment_at(file, i);
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz) {
            *offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

/* The offset alone is ambiguous: lld starts several segments in one page of the file. */
bool elf_file_load_bias(const struct elf_file *file, uint64_t start, uint64_t offset,
                        uint64_t *bias)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = segment_at(file, i);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            offset < segment->p_offset + segment->p_filesz) {
            *bias = start - offset + segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool elf_file_loads(const struct elf_file *file, uint64_t address, uint64_t size)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = segment_at(file, i);
        if (segment->p_type == PT_LOAD &&
            (address - segment->p_vaddr < segment->p_memsz || segment->p_vaddr - address < size))
            return true;
    }
    return false;
}

bool elf_file_data_bias(const struct elf_file *file, uint64_t code_start, uint64_t code_offset,
                        uint64_t start, uint64_t size, uint64_t *bias)
{
    return elf_file_load_bias(file, code_start, code_offset, bias) &&
           *bias + SAFE_MAGNITUDE < 2 * SAFE_MAGNITUDE && elf_file_loads(file, start - *bias, size);
}

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
    struct build_id id = {.size = MIN(size, BUILD_ID_MAX)};
    memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id build_id_from_text(const char *hex)
{
    struct build_id id = {0};
    for (; hex && id.size < BUILD_ID_MAX && g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]);
         hex += 2)
        id.bytes[id.size++] = g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]);
    return id;
}

char *build_id_text(const struct build_id *id)
{
    if (!id->size)
        return NULL;
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < id->size; i++)
        g_string_append_printf(text, "%02x", id->bytes[i]);
    return g_string_free(text, false);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    for (unsigned i = 0; i < BUILD_ID_MAX; i++)
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    return a->size && b->size;
}
