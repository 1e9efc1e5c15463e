/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The interpreter's vector operations, eight bytes at a time. Each byte is known or not. */
#pragma once

#include "arch/uop/aes.h"

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* All ones in the bytes whose top bit is set. */
UOP_INLINE uint64_t spread_top_bits(uint64_t lane)
{
    return (lane >> 7 & EVERY_BYTE(1)) * 0xff;
}

UOP_INLINE uint64_t nonzero_bytes(uint64_t lane)
{
    return spread_top_bits(((lane & EVERY_BYTE(0x7f)) + EVERY_BYTE(0x7f)) | lane);
}

/* `b` is the other vector's lane, or a register's value, or eight bits of a mask. */
UOP_SEPARATE uint64_t uop_compute_lane(uint64_t operation, uint64_t a, uint64_t b)
{
    /* With the top bits forced, no borrow crosses from one byte to the next. */
    uint64_t low_difference = (a | EVERY_BYTE(0x80)) - (b & EVERY_BYTE(0x7f));
    switch (operation) {
    case VECTOR_OR:
        return a | b;
    case VECTOR_AND:
        return a & b;
    case VECTOR_XOR:
        return a ^ b;
    case VECTOR_AND_NOT:
        return ~a & b;
    case VECTOR_EQUAL_BYTES:
        return ~nonzero_bytes(a ^ b);
    case VECTOR_MINIMUM_BYTES:
        return a ^ ((a ^ b) & spread_top_bits((a & ~b) | (~(a ^ b) & low_difference)));
    case VECTOR_SUBTRACT_BYTES:
        return low_difference ^ (~(a ^ b) & EVERY_BYTE(0x80));
    case VECTOR_ADD_BYTES:
        return ((a & EVERY_BYTE(0x7f)) + (b & EVERY_BYTE(0x7f))) ^ ((a ^ b) & EVERY_BYTE(0x80));
    case VECTOR_GREATER_BYTES:
        return spread_top_bits((~a & b) | (~(a ^ b) & low_difference)) & nonzero_bytes(a ^ b);
    case VECTOR_ADD_LANES:
        return a + b;
    case VECTOR_FILL:
        return b;
    default:
        return a & nonzero_bytes(EVERY_BYTE(b & 0xff) & UINT64_C(0x8040201008040201));
    }
}

UOP_INLINE uint64_t vector_number(uint64_t number)
{
    UOP_PIN(number);
    return number < UOP_VECTORS ? number : 0;
}

UOP_INLINE void run_vector_operation(struct uop_machine *machine, const struct uop *op)
{
    uint64_t dst = vector_number(op->dst), a = vector_number(op->a), b = vector_number(op->b);
    uint64_t operation = op->imm, scalar;
    uint32_t scalar_known = -(uint32_t)uop_get(machine, op->b, &scalar);
    uint32_t span = op->size == 32 ? UINT32_MAX : 0xffff, known = machine->known_bytes[a];

    if (operation == VECTOR_FORGET_ALL) {
        uint32_t kept = op->size ? span : 0;
        for (unsigned i = 0; i < UOP_ARCH_VECTORS; i++)
            machine->known_bytes[i] &= kept;
        return;
    }
    if (operation < VECTOR_FILL)
        known &= machine->known_bytes[b];
    else if (operation == VECTOR_FILL)
        known = scalar_known;
    else if (operation == VECTOR_MASK_TO_ZERO)
        known = (known | ~scalar) & scalar_known;
    else if (operation == VECTOR_MASK_TO_UNKNOWN)
        known &= scalar & scalar_known;
    else
        known = 0;
    if (operation == VECTOR_ADD_LANES && (known & span) != span)
        known = 0;
    machine->known_bytes[dst] = (machine->known_bytes[dst] & ~span) | (known & span);

    for (unsigned lane = 0; known && lane < 4 && lane < op->size / 8; lane++) {
        uint64_t second = operation < VECTOR_FILL    ? machine->vectors[b][lane]
                          : operation == VECTOR_FILL ? scalar
                                                     : scalar >> lane * 8;
        machine->vectors[dst][lane] =
            uop_compute_lane(operation, machine->vectors[a][lane], second);
    }
}

/* The operations in which a byte of the result depends on other lanes. */
UOP_SEPARATE int run_across_lanes(struct uop_machine *machine, const struct uop *op)
{
    if (!machine || !op)
        return 0;
    uint64_t dst = vector_number(op->dst), a = vector_number(op->a), b = vector_number(op->b);
    const uint8_t *source = (const uint8_t *)machine->vectors[a];
    uint64_t lanes[2] = {0, 0};
    uint32_t source_known = machine->known_bytes[a], known = machine->known_bytes[b] & 0xffff;
    if (op->imm == VECTOR_AES_ROUND) {
        for (unsigned column = 0; column < 4; column++)
            lanes[column / 2] |= (uint64_t)aes_column(source, column) << column % 2 * 32;
        lanes[0] ^= machine->vectors[b][0];
        lanes[1] ^= machine->vectors[b][1];
        known = (known & source_known) == 0xffff ? known : 0;
    } else {
        for (unsigned i = 0; i < 16; i++) {
            uint64_t choice = ((const uint8_t *)machine->vectors[b])[i];
            UOP_PIN(choice);
            uint64_t kept = (choice >> 7) - 1;
            UOP_PIN(kept);
            lanes[i / 8] |= (source[choice % 16] & kept) << i % 8 * 8;
            known &= ~((~source_known >> choice % 16 & kept & 1) << i);
        }
    }
    machine->vectors[dst][0] = lanes[0];
    machine->vectors[dst][1] = lanes[1];
    machine->known_bytes[dst] = (machine->known_bytes[dst] & ~0xffffU) | known;
    return 0;
}

UOP_SEPARATE int uop_run_vector(struct uop_machine *machine, const struct uop *op)
{
    if (!machine || !op)
        return 0;
    uint64_t lane = op->imm % 4, value = 0;
    uint64_t vector = vector_number(op->code == UOP_SET_LANE ? op->dst : op->a);
    uint64_t unknown = (uint32_t)~machine->known_bytes[vector];
    if (op->code == UOP_GET_LANE) {
        unknown = unknown >> lane * 8 & (UOP_BIT(op->size & 63) - 1);
        uop_put_result(machine, op, machine->vectors[vector][lane], !unknown);
    } else if (op->code == UOP_GET_SIGNS) {
        uint64_t wanted = UOP_BIT(op->imm & 63) - 1;
        for (lane = 0; lane < 4; lane++) {
            uint64_t tops = machine->vectors[vector][lane] & EVERY_BYTE(0x80);
            value |= tops * UINT64_C(0x0002040810204081) >> 56 << lane * 8;
        }
        uop_put_result(machine, op, value & wanted, !(unknown & wanted));
    } else if (op->code == UOP_SET_LANE) {
        uint32_t known = -(uint32_t)uop_get(machine, op->a, &value), span = 0xffU << lane * 8;
        machine->vectors[vector][lane] = value & uop_size_mask(op->size);
        machine->known_bytes[vector] = (~unknown & ~span) | (known & span);
    } else if (op->imm >= VECTOR_SHUFFLE_BYTES) {
        run_across_lanes(machine, op);
    } else {
        run_vector_operation(machine, op);
    }
    return 0;
}
