/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The one interpreter of micro-ops. It has no side effects: stores go to the machine's shadow, and
 * memory is read only through uop_read, which the including file defines. It is compiled twice:
 * natively by arch/uop/lifted.c, and for the kernel by the latency probe.
 */
#pragma once

#include "arch/uop/arithmetic.h"
#include "arch/uop/shadow.h"
#include "arch/uop/vectors.h"

/*
 * Called for each load whose address is known. Gives the bytes, little-endian, and returns whether
 * it could. No value is wanted of a load that is wider than 8 bytes.
 */
UOP_INLINE bool uop_read(struct uop_machine *machine, const struct uop *op, uint64_t address,
                         uint64_t *value, void *context);

/* Returns whether the condition is decided, and in `holds`, how. */
UOP_INLINE bool test_condition(const struct uop_machine *machine, unsigned condition, bool *holds)
{
    /* For each pair of conditions, a nibble of the flags that it needs. */
    const uint32_t needs = UOP_OVERFLOW | UOP_CARRY << 4 | UOP_IS_ZERO << 8 |
                           (UOP_CARRY | UOP_IS_ZERO) << 12 | UOP_SIGN << 16 |
                           (UOP_SIGN | UOP_OVERFLOW) << 24 |
                           (uint32_t)(UOP_SIGN | UOP_OVERFLOW | UOP_IS_ZERO) << 28;
    uint32_t pair = condition / 2 % 8, flags = machine->flags;
    uint32_t carry = flags & 1, zero = flags >> 1 & 1, sign = flags >> 2 & 1;
    uint32_t overflow = flags >> 3 & 1, less = sign ^ overflow;
    uint32_t truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                      less << 6 | (less | zero) << 7;
    uint32_t needed = needs >> pair * 4 & UOP_ALL_FLAGS;
    *holds = (truths >> pair ^ condition) & 1;
    return needed && !(needed & ~machine->known_flags);
}

UOP_INLINE void run_arithmetic(struct uop_machine *machine, const struct uop *op, uint64_t a,
                               uint64_t b, uint64_t known)
{
    uint64_t mask = uop_size_mask(op->size), top = (op->size * 8 - 1) & 63;
    uint64_t result, carries = 0, overflows = 0, carry_in = 0;
    unsigned code = op->code;
    a &= mask;
    b &= mask;
    if (code == UOP_ADD_CARRY || code == UOP_SUB_BORROW) {
        carry_in = machine->flags & UOP_CARRY;
        known &= machine->known_flags & UOP_CARRY;
        code = code == UOP_ADD_CARRY ? UOP_ADD : UOP_SUB;
    }
    if (code == UOP_SUB) {
        result = a - b - carry_in;
        carries = (~a & b) | (~(a ^ b) & result);
        overflows = (a ^ b) & (a ^ result);
    } else if (code == UOP_ADD) {
        result = a + b + carry_in;
        carries = (a & b) | ((a ^ b) & ~result);
        overflows = ~(a ^ b) & (a ^ result);
    } else if (code == UOP_AND) {
        result = a & b;
    } else if (code == UOP_OR) {
        result = a | b;
    } else if (code == UOP_XOR) {
        result = a ^ b;
    } else if (code <= UOP_MULTIPLY) {
        result = uop_compute_common(code, a, b, top + 1);
    } else if (code == UOP_KEEP_IF_ZERO ? b != 0
                                        : (code == UOP_DIVIDE || code == UOP_DIVIDE_SIGNED) && !b) {
        result = known = 0;
    } else {
        result = uop_compute(code, a, b, top + 1);
    }
    result &= mask;
    uop_put_result(machine, op, result, known);

    uint32_t set = op->flags & UOP_ALL_FLAGS, changed = set | op->flags >> 4;
    uint32_t is_zero = ~(result | -result) >> 63;
    uint32_t flags = (carries >> top & 1) | is_zero << 1 | (result >> top & 1) << 2 |
                     (overflows >> top & 1) << 3;
    machine->flags = (machine->flags & ~set) | (flags & set);
    machine->known_flags = (machine->known_flags & ~changed) | (set & -(uint32_t)known);
}

UOP_INLINE void run_load(struct uop_machine *machine, const struct uop *op, uint64_t address,
                         uint64_t known, void *context)
{
    struct shadow_bytes bytes = {0, UINT64_MAX};
    if (known) {
        if (uop_read(machine, op, address, &bytes.value, context))
            bytes.unknown = 0;
        if (op->size > 8)
            bytes.unknown = UINT64_MAX;
        else if (shadow_may_overlay(&machine->shadow, address, op->size))
            shadow_overlay(&machine->shadow, address, op->size, &bytes);
    }
    uop_put_result(machine, op, bytes.value, !(bytes.unknown & uop_size_mask(op->size)));
}

UOP_INLINE void run_store(struct uop_machine *machine, const struct uop *op, uint64_t address,
                          uint64_t known)
{
    uint64_t value;
    uint64_t unknown = (uint64_t)uop_get(machine, op->dst, &value) - 1;
    if (!known)
        machine->shadow.lost = true;
    else if (op->size <= 8)
        shadow_write(&machine->shadow, address, op->size, value, unknown);
    else
        shadow_clobber(&machine->shadow, address, op->size);
}

UOP_INLINE enum uop_outcome run_branch(struct uop_machine *machine, bool known, bool taken,
                                       uint64_t target)
{
    if (!known)
        return UOP_STOPPED;
    if (!taken)
        return UOP_CONTINUES;
    machine->ip = target;
    return UOP_JUMPED;
}

/* All but the commonest micro-ops, apart so that the verifier checks them only once. */
UOP_SEPARATE int run_uncommon(struct uop_machine *machine, const struct uop *op)
{
    if (!machine || !op)
        return UOP_STOPPED;
    uint64_t a, b;
    uint64_t a_known = uop_get(machine, op->a, &a), b_known = uop_get(machine, op->b, &b);
    bool holds, decided;
    switch (op->code) {
    case UOP_BRANCH_ZERO:
    case UOP_BRANCH_NONZERO:
        holds = !(a & uop_size_mask(op->size)) == (op->code == UOP_BRANCH_ZERO);
        return run_branch(machine, a_known, holds, op->imm);
    case UOP_SELECT:
        decided = test_condition(machine, op->condition, &holds);
        uop_put_result(machine, op, holds ? b + op->imm : a, decided & (holds ? b_known : a_known));
        return UOP_CONTINUES;
    case UOP_FORGET:
        machine->known &= ~op->imm | UOP_BIT(UOP_ZERO);
        machine->known_flags &= ~(uint32_t)op->flags;
        return UOP_CONTINUES;
    case UOP_CLOBBER:
        if (a_known & b_known)
            shadow_clobber(&machine->shadow, a, b);
        else
            machine->shadow.lost = true;
        return UOP_CONTINUES;
    default:
        return UOP_STOPPED;
    }
}

/* Runs one micro-op. Only a jump changes the machine's ip. */
UOP_INLINE enum uop_outcome uop_step(struct uop_machine *machine, const struct uop *op,
                                     void *context)
{
    uint64_t a, b;
    uint64_t a_known = uop_get(machine, op->a, &a), known = a_known & uop_get(machine, op->b, &b);
    unsigned code = op->code;

    if (code >= UOP_ADD) {
        run_arithmetic(machine, op, a, b + op->imm, known);
    } else if (code <= UOP_STORE) {
        uint64_t address = a + (b << (op->shift & 63)) + op->imm;
        if (code == UOP_ADDRESS)
            uop_put_result(machine, op, address, known);
        else if (code == UOP_LOAD)
            run_load(machine, op, address, known, context);
        else
            run_store(machine, op, address, known);
    } else if (code == UOP_BRANCH) {
        bool holds, decided = test_condition(machine, op->condition, &holds);
        return run_branch(machine, decided, holds, op->imm);
    } else if (code == UOP_JUMP) {
        return run_branch(machine, a_known, true, a + op->imm);
    } else if (code >= UOP_GET_LANE) {
        uop_run_vector(machine, op);
    } else {
        return run_uncommon(machine, op);
    }
    return UOP_CONTINUES;
}
