#include "arch/conventions.h"

const struct conventions *conventions_of(const struct arch *arch)
{
    return arch->instructions ? arch->instructions->conventions : NULL;
}

unsigned conventions_register(const struct conventions *conventions, uint64_t dwarf_number)
{
    if (dwarf_number >= conventions->general_registers)
        return UOP_SINK;
    return conventions->from_dwarf ? conventions->from_dwarf[dwarf_number] : (unsigned)dwarf_number;
}
