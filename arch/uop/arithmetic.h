/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The interpreter's arithmetic, written without what BPF lacks: wide or signed arithmetic. */
#pragma once

#include "arch/uop/machine.h"

UOP_INLINE uint64_t sign_extend(uint64_t value, uint64_t bits)
{
    uint64_t unused = (64 - bits) & 63;
    return (uint64_t)((int64_t)(value << unused) >> unused);
}

UOP_INLINE uint64_t multiply_high(uint64_t a, uint64_t b)
{
    uint64_t a_low = (uint32_t)a, b_low = (uint32_t)b;
    uint64_t first = (a >> 32) * b_low + (a_low * b_low >> 32);
    uint64_t second = a_low * (b >> 32) + (uint32_t)first;
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

UOP_INLINE uint64_t multiply_high_signed(uint64_t a, uint64_t b)
{
    return multiply_high(a, b) - (-(a >> 63) & b) - (-(b >> 63) & a);
}

UOP_INLINE uint64_t divide_signed(uint64_t a, uint64_t b)
{
    uint64_t a_sign = -(a >> 63), b_sign = -(b >> 63), sign = a_sign ^ b_sign;
    uint64_t quotient = ((a ^ a_sign) - a_sign) / ((b ^ b_sign) - b_sign);
    return (quotient ^ sign) - sign;
}

UOP_INLINE uint64_t highest_bit_and_below(uint64_t value)
{
    for (unsigned shift = 1; shift < 64; shift *= 2)
        value |= value >> shift;
    return value;
}

/* The value is hidden from clang, which would make a count-zeros instruction that BPF lacks. */
UOP_INLINE uint64_t count_ones(uint64_t value)
{
    UOP_PIN(value);
    return __builtin_popcountll(value);
}

/* For both of these, operands are already cut to `bits`, and the caller cuts the result. */
UOP_INLINE uint64_t uop_compute_common(uint64_t code, uint64_t a, uint64_t b, uint64_t bits)
{
    uint64_t count = b & ((bits - 1) | 31);
    switch (code) {
    case UOP_SHIFT_LEFT:
        return a << count;
    case UOP_SHIFT_RIGHT:
        return a >> count;
    case UOP_SHIFT_RIGHT_SIGNED:
        return (uint64_t)((int64_t)sign_extend(a, bits) >> count);
    case UOP_ROTATE_LEFT:
        count &= bits - 1;
        return a << count | a >> ((bits - count) & 63);
    case UOP_SIGN_EXTEND:
        return sign_extend(a, b);
    default:
        return a * b;
    }
}

/* A divisor is not 0. */
UOP_SEPARATE uint64_t uop_compute(uint64_t code, uint64_t a, uint64_t b, uint64_t bits)
{
    switch (code) {
    case UOP_MULTIPLY_HIGH:
        return bits == 64 ? multiply_high(a, b) : a * b >> (bits & 63);
    case UOP_MULTIPLY_HIGH_SIGNED:
        return bits == 64 ? multiply_high_signed(a, b)
                          : sign_extend(a, bits) * sign_extend(b, bits) >> (bits & 63);
    case UOP_DIVIDE:
        return a / b;
    case UOP_DIVIDE_SIGNED:
        return divide_signed(sign_extend(a, bits), sign_extend(b, bits));
    case UOP_SWAP_BYTES:
        return __builtin_bswap64(a) >> ((64 - bits) & 63);
    case UOP_COUNT_ONES:
        return count_ones(a);
    case UOP_LEADING_ZEROS:
        return bits - count_ones(highest_bit_and_below(a));
    case UOP_TRAILING_ZEROS:
        return a ? count_ones(~a & (a - 1)) : bits;
    default:
        return a;
    }
}
