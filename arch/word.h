/* What the lifters of instruction sets with 32-bit words share. Bit 0 is the least significant. */
#pragma once

#include <string.h>

#include "arch/uop/lifted.h"

static inline uint32_t word_read(const uint8_t *code)
{
    return code[0] | code[1] << 8 | code[2] << 16 | (uint32_t)code[3] << 24;
}

static inline unsigned word_field(uint32_t word, unsigned high, unsigned low)
{
    return word << (31 - high) >> (31 - high + low);
}

/* Sign-extended to 64 bits. */
static inline uint64_t word_signed(uint32_t word, unsigned high, unsigned low)
{
    return (uint64_t)(int64_t)((int32_t)(word << (31 - high)) >> (31 - high + low));
}

static inline bool word_bit(uint32_t word, unsigned bit)
{
    return word >> bit & 1;
}

static inline void lifted_begin(struct lifted *lifted, uint64_t address)
{
    memset(lifted, 0, offsetof(struct lifted, uops));
    lifted->address = address;
    lifted->length = 4;
    lifted->understood = true;
}

/* dst = a + imm */
static inline void lifted_move(struct lifted *lifted, unsigned dst, unsigned a, uint64_t imm)
{
    lifted_emit(lifted, UOP_ADDRESS, 8, dst, a, UOP_ZERO, imm);
}

static inline void lifted_forget(struct lifted *lifted, uint64_t registers, unsigned flags)
{
    lifted_emit(lifted, UOP_FORGET, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, registers)->flags = flags;
}

/* For an instruction whose results are not worked out: name all that it might change. */
static inline void lifted_give_up(struct lifted *lifted, uint64_t registers, unsigned flags)
{
    lifted->understood = false;
    lifted_forget(lifted, registers, flags);
}

static inline void lifted_stop(struct lifted *lifted, enum lifted_flow flow)
{
    lifted->flow = flow;
    lifted_emit(lifted, UOP_STOP, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, 0);
}

/* Adds an access at base + displacement, which the caller may go on to describe. */
static inline struct lifted_access *lifted_add_access(struct lifted *lifted, enum access_op op,
                                                      unsigned size, unsigned base,
                                                      uint64_t displacement)
{
    struct lifted_access *access = &lifted->accesses[lifted->access_count++];
    *access = (struct lifted_access){.displacement = displacement,
                                     .size = size,
                                     .base = base,
                                     .index = UOP_ZERO,
                                     .segment = UOP_ZERO,
                                     .op = op,
                                     .writes = op == OP_STORE};
    return access;
}

/* Makes so many bytes unknown, from the address in a register; all of memory if `size` is 0. */
static inline void lifted_clobber(struct lifted *lifted, unsigned address, unsigned size)
{
    if (size)
        lifted_move(lifted, UOP_T5, UOP_ZERO, size);
    else
        lifted_forget(lifted, UOP_BIT(UOP_T5), 0);
    lifted_emit(lifted, UOP_CLOBBER, 8, UOP_SINK, address, UOP_T5, 0);
}
