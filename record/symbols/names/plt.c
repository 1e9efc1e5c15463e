/*
 * A PLT entry has no symbol. It jumps through a slot of the GOT, and the relocation of that slot
 * names the function. Reading the jump holds for every linker's layout, where counting entries
 * does not. POWER's linkers give their call stubs symbols.
 */
#include <string.h>

#include "record/symbols/names/elf_symbols.h"

struct plt_reader {
    const struct elf_file *file;
    const GArray *functions;
    GHashTable *targets; /* A slot's address to the name of the function that it leads to. */
    GStringChunk *names;
    GArray *entries;
};

static const char *relocation_target(const struct plt_reader *reader, const GElf_Shdr *header,
                                     const GElf_Rela *relocation)
{
    Elf *elf = reader->file->elf;
    if (!GELF_R_SYM(relocation->r_info)) {
        unsigned type = GELF_R_TYPE(relocation->r_info);
        if (type != R_X86_64_IRELATIVE && type != R_AARCH64_IRELATIVE)
            return NULL;
        const struct symbol *resolver = symbols_find(reader->functions, relocation->r_addend);
        return resolver ? resolver->name : NULL;
    }
    Elf_Scn *table = elf_getscn(elf, header->sh_link);
    GElf_Shdr table_header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &table_header) ||
        !gelf_getsym(elf_getdata(table, NULL), GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(elf, table_header.sh_link, symbol.st_name);
}

static void read_targets(struct plt_reader *reader, const char *section)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_file_section(reader->file, section, &header), NULL);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        const char *name = relocation_target(reader, &header, &relocation);
        if (name)
            g_hash_table_insert(reader->targets, GSIZE_TO_POINTER(relocation.r_offset),
                                (char *)name);
    }
}

static uint32_t word_at(const uint8_t *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return GUINT32_FROM_LE(word);
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t x86_64_slot(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = word_at(code) == 0xfa1e0ff3 ? 4 : 0;
    at += code[at] == 0xf2;
    if (at + 6 > size || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    return address + at + 6 + (int32_t)word_at(code + at + 2);
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset] */
static uint64_t aarch64_slot(const uint8_t *code, size_t size, uint64_t address)
{
    size_t at = word_at(code) == 0xd503245f ? 4 : 0;
    if (at + 8 > size)
        return 0;
    uint32_t adrp = word_at(code + at), load = word_at(code + at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return ((address + at) & ~UINT64_C(0xfff)) + pages * 4096 + (load >> 10 & 0xfff) * 8;
}

static void read_entries(struct plt_reader *reader, const char *section)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(elf_file_section(reader->file, section, &header), NULL);
    if (!data || !data->d_buf)
        return;
    bool is_x86 = reader->file->header.e_machine == EM_X86_64;
    /* Entries take 8, 16 or 24 bytes, and sh_entsize is often unset: each ends at the next. */
    for (size_t at = 0; at + 8 <= data->d_size; at += 8) {
        size_t left = data->d_size - at;
        uint64_t slot = (is_x86 ? x86_64_slot : aarch64_slot)((const uint8_t *)data->d_buf + at,
                                                              left, header.sh_addr + at);
        const char *target = g_hash_table_lookup(reader->targets, GSIZE_TO_POINTER(slot));
        if (!target)
            continue;
        g_autofree char *name = g_strdup_printf("%.*s@plt", (int)strcspn(target, "@"), target);
        struct symbol entry = {header.sh_addr + at, MIN(left, is_x86 ? 16 : 24),
                               g_string_chunk_insert(reader->names, name), .binding = STB_GLOBAL};
        g_array_append_val(reader->entries, entry);
    }
}

void plt_add_symbols(const struct elf_file *file, GArray *functions, GStringChunk *names)
{
    if (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
        return;
    g_autoptr(GHashTable) targets = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) entries = symbols_create();
    struct plt_reader reader = {file, functions, targets, names, entries};
    read_targets(&reader, ".rela.plt");
    if (elf_file_section(file, ".plt.got", NULL) || elf_file_section(file, ".iplt", NULL))
        read_targets(&reader, ".rela.dyn");
    static const char *const sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        read_entries(&reader, sections[i]);
    symbols_finish(entries);
    g_array_append_vals(functions, entries->data, entries->len);
}
