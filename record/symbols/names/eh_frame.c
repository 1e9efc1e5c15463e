/* libdw splits .eh_frame into entries, but has no call that gives an entry's address range. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "record/symbols/names/elf_symbols.h"

struct frame_reader {
    const uint8_t *identity; /* e_ident */
    Elf_Data *data;
    uint64_t address; /* Of the section. */
};

/* The size of a value in this encoding; 0 for the LEB128 forms, which no toolchain uses here. */
static size_t encoded_size(const struct frame_reader *reader, uint8_t encoding)
{
    switch (encoding & 7) {
    case DW_EH_PE_absptr:
        return reader->identity[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    case DW_EH_PE_udata2:
        return 2;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t read_encoded(const struct frame_reader *reader, const uint8_t *bytes,
                             uint8_t encoding)
{
    size_t size = encoded_size(reader, encoding);
    uint64_t value = 0, sign = UINT64_C(1) << (8 * size - 1);
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[reader->identity[EI_DATA] == ELFDATA2MSB ? i : size - 1 - i];
    return encoding & DW_EH_PE_signed ? (value ^ sign) - sign : value;
}

/* How the entries under the CIE at `offset` encode addresses; DW_EH_PE_omit if unknown. */
static uint8_t address_encoding(const struct frame_reader *reader, Dwarf_Off offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (dwarf_next_cfi(reader->identity, reader->data, true, offset, &next, &entry) ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;
    const Dwarf_CIE *cie = &entry.cie;
    size_t at = 0;
    for (const char *letter = cie->augmentation; *letter; letter++) {
        if (*letter != 'R' && *letter != 'P' && *letter != 'L')
            continue;
        if (at >= cie->augmentation_data_size)
            return DW_EH_PE_omit;
        uint8_t encoding = cie->augmentation_data[at++];
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P')
            at += encoded_size(reader, encoding);
    }
    return DW_EH_PE_absptr;
}

static void add_function(const struct frame_reader *reader, const Dwarf_FDE *fde, GArray *functions)
{
    uint8_t encoding = address_encoding(reader, fde->CIE_pointer), base = encoding & 0xf0;
    size_t size = encoded_size(reader, encoding);
    if (!size || fde->end - fde->start < (ptrdiff_t)(2 * size) ||
        (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel))
        return;
    struct symbol function = {read_encoded(reader, fde->start, encoding),
                              .size = read_encoded(reader, fde->start + size, encoding)};
    if (base == DW_EH_PE_pcrel)
        function.start += reader->address + (fde->start - (const uint8_t *)reader->data->d_buf);
    if (function.size)
        g_array_append_val(functions, function);
}

GArray *eh_frame_functions(const struct elf_file *file)
{
    GArray *functions = symbols_create();
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
    if (!data || !data->d_buf)
        return functions;
    struct frame_reader reader = {file->header.e_ident, data, header.sh_addr};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; !dwarf_next_cfi(reader.identity, data, true, at, &next, &entry);
         at = next)
        if (!dwarf_cfi_cie_p(&entry))
            add_function(&reader, &entry.fde, functions);
    symbols_finish(functions);
    return functions;
}
