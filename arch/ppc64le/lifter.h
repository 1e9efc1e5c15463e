/*
 * What the parts of the Power ISA 3.1 lifter share. Bits are numbered from the least significant,
 * which is the reverse of the ISA's order. Floating-point and vector registers are not followed.
 */
#pragma once /* Private to this folder. */

#include "arch/word.h"

/* r0 to r31 are the micro-op registers of those numbers. */
enum {
    POWER_SP = 1,
    POWER_CTR = 32,
    POWER_LR,
    POWER_CR0, /* To cr7. Each holds the bits below, and not the copy of summary overflow. */
};

enum {
    POWER_CR_LESS = 8,
    POWER_CR_GREATER = 4,
    POWER_CR_EQUAL = 2,
};

#define POWER_ALL_CR (UINT64_C(0xff) << POWER_CR0)
#define POWER_ALL_GPR UINT64_C(0xffffffff)

static inline unsigned power_opcode(uint32_t word)
{
    return word_field(word, 31, 26);
}

static inline unsigned power_extended_opcode(uint32_t word)
{
    return word_field(word, 10, 1);
}

/* Also RS. */
static inline unsigned power_rt(uint32_t word)
{
    return word_field(word, 25, 21);
}

static inline unsigned power_ra(uint32_t word)
{
    return word_field(word, 20, 16);
}

static inline unsigned power_ra_or_zero(uint32_t word)
{
    return power_ra(word) ? power_ra(word) : UOP_ZERO;
}

static inline unsigned power_rb(uint32_t word)
{
    return word_field(word, 15, 11);
}

/* These return false, having done nothing, if the instruction is not of their kind. */
bool power_lift_memory(struct lifted *lifted, uint32_t word);
bool power_lift_arithmetic(struct lifted *lifted, uint32_t word);

void power_lift_prefixed(struct lifted *lifted, uint32_t prefix, uint32_t suffix);
