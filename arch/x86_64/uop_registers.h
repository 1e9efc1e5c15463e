/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where x86's registers and flags are in a micro-op machine. */
#pragma once

#include "arch/uop/machine.h"

/* In the order of the instruction encoding, which is not perf's. */
enum x86_register {
    X86_AX,
    X86_CX,
    X86_DX,
    X86_BX,
    X86_SP,
    X86_BP,
    X86_SI,
    X86_DI,
    X86_R8, /* To r15. */
    X86_FS_BASE = 16,
    X86_GS_BASE,
    X86_K0, /* To k7. */
};

/* Turns rflags into enum uop_flag. */
UOP_INLINE unsigned x86_uop_flags(uint64_t rflags)
{
    return (rflags & 1) * UOP_CARRY | (rflags >> 6 & 1) * UOP_IS_ZERO |
           (rflags >> 7 & 1) * UOP_SIGN | (rflags >> 11 & 1) * UOP_OVERFLOW;
}

UOP_INLINE void x86_set_flags(struct uop_machine *machine, uint64_t rflags)
{
    machine->flags = x86_uop_flags(rflags);
    machine->known_flags = UOP_ALL_FLAGS;
}
