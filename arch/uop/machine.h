/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The state on which micro-ops work: registers, flags and stores, each either known or not. */
#pragma once

#include "arch/uop/uop.h"

#define UOP_INLINE static inline __attribute__((always_inline))

/* The verifier checks a global function once, and a static one again at every call. It
 * takes any pointer argument of a global function to be possibly NULL. */
#ifdef __bpf__
#define UOP_SEPARATE __attribute__((noinline))
#else
#define UOP_SEPARATE static inline
#endif

/* Hides from the compiler what it knows of a value, so that the verifier sees its bounds tested. */
#define UOP_PIN(value) __asm__("" : "+r"(value))

enum {
    UOP_SHADOW_WORDS = 512,
    UOP_SHADOW_PROBES = 4,
    UOP_SHADOW_RANGES = 4,
};

/* An aligned 8-byte word that was stored to. The masks have all bits of a byte alike. */
struct uop_shadow_word {
    uint64_t index; /* The address / 8. */
    uint64_t value;
    uint64_t written;
    uint64_t unknown;
};

struct uop_range {
    uint64_t start;
    uint64_t end;
};

/* The stores made so far. They never reach memory, and later loads see them here. */
struct uop_shadow {
    uint32_t lost; /* A store could not be tracked, so every load is unknown. */
    uint32_t range_count;
    struct uop_range ranges[UOP_SHADOW_RANGES]; /* Of unknown bytes, whatever `words` says. */
    uint64_t occupied[UOP_SHADOW_WORDS / 64];
    struct uop_shadow_word words[UOP_SHADOW_WORDS];
};

struct uop_machine {
    uint64_t ip;
    uint64_t known; /* Bit n: registers[n] is known. */
    uint32_t flags; /* enum uop_flag */
    uint32_t known_flags;
    uint64_t registers[UOP_REGISTERS];
    uint32_t known_bytes[UOP_VECTORS]; /* Bit n: byte n of that vector is known. */
    uint64_t vectors[UOP_VECTORS][4];
    struct uop_shadow shadow;
};

enum uop_outcome {
    UOP_CONTINUES,
    UOP_JUMPED,  /* To the machine's ip. */
    UOP_STOPPED, /* At UOP_STOP, or at a branch whose way is unknown. */
};

/* Nothing is known and nothing has been stored. Cheap, and all that a new machine needs. */
UOP_INLINE void uop_reset(struct uop_machine *machine, uint64_t ip)
{
    machine->ip = ip;
    machine->known = UOP_BIT(UOP_ZERO);
    machine->flags = machine->known_flags = 0;
    __builtin_memset(machine->registers, 0, sizeof machine->registers);
    __builtin_memset(machine->known_bytes, 0, sizeof machine->known_bytes);
    machine->shadow.lost = machine->shadow.range_count = 0;
    __builtin_memset(machine->shadow.occupied, 0, sizeof machine->shadow.occupied);
}

UOP_INLINE void uop_set(struct uop_machine *machine, unsigned reg, uint64_t value)
{
    machine->registers[reg % UOP_REGISTERS] = value;
    machine->known |= UOP_BIT(reg % UOP_REGISTERS);
}

/* Returns whether the value is known. */
UOP_INLINE bool uop_get(const struct uop_machine *machine, unsigned reg, uint64_t *value)
{
    *value = machine->registers[reg % UOP_REGISTERS];
    return machine->known >> (reg % UOP_REGISTERS) & 1;
}

/* The bits of a value of 1 to 8 bytes. */
UOP_INLINE uint64_t uop_size_mask(unsigned size)
{
    return ~UINT64_C(0) >> ((64 - 8 * size) & 63);
}

/* `known` is 0 or 1. Branch-free, since branches in an interpreter are often mispredicted. */
UOP_INLINE void uop_put_result(struct uop_machine *machine, const struct uop *op, uint64_t value,
                               uint64_t known)
{
    uint64_t dst = op->dst % UOP_REGISTERS;
    machine->registers[dst] = value & uop_size_mask(op->size);
    machine->known = (machine->known & ~UOP_BIT(dst)) | known << dst;
}
