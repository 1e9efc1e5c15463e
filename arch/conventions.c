/* From the System V x86-64 psABI, AAPCS64 with its DWARF supplement, and the ELFv2 ABI. */
#include "arch/conventions.h"

#include <glib.h>

#include "arch/x86_64/uop_registers.h"

static const uint8_t x86_in_dwarf_order[] = {
    X86_AX, X86_DX,     X86_CX,     X86_BX,     X86_SI,     X86_DI,     X86_BP,     X86_SP,
    X86_R8, X86_R8 + 1, X86_R8 + 2, X86_R8 + 3, X86_R8 + 4, X86_R8 + 5, X86_R8 + 6, X86_R8 + 7,
};

static const struct conventions all[] = {
    {&x86_64_instructions, G_N_ELEMENTS(x86_in_dwarf_order), x86_in_dwarf_order, .result = X86_AX,
     .second_result = X86_DX, .pushed_by_call = 8, .own_address = UOP_SINK,
     .table_pointer = UOP_SINK,
     .preserved = 1 << X86_BX | 1 << X86_SP | 1 << X86_BP | 0xf << (X86_R8 + 4)},
    {&aarch64_instructions, 32, .result = 0, .second_result = 1, .own_address = UOP_SINK,
     .table_pointer = UOP_SINK, .preserved = 0x7ffu << 19 | 1u << 31},
    {&ppc64le_instructions, 32, .result = 3, .second_result = 4, .own_address = 12,
     .table_pointer = 2, .preserved = 1 << 1 | 1 << 2 | ~0u << 13},
};

const struct conventions *conventions_of(const struct arch *arch)
{
    for (size_t at = 0; at < G_N_ELEMENTS(all); at++)
        if (all[at].instructions == arch->instructions)
            return &all[at];
    return NULL;
}

unsigned conventions_register(const struct conventions *conventions, uint64_t dwarf_number)
{
    if (dwarf_number >= conventions->general_registers)
        return UOP_SINK;
    return conventions->from_dwarf ? conventions->from_dwarf[dwarf_number] : (unsigned)dwarf_number;
}
