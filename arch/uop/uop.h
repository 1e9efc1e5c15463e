/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Micro-ops: the small instruction set into which machine code is lifted, so that one interpreter
 * can run ahead of a program. Freestanding: the latency probe compiles this for the kernel.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each architecture numbers its own registers from 0. */
enum uop_register {
    UOP_ARCH_REGISTERS = 56,
    UOP_T0 = UOP_ARCH_REGISTERS, /* Temporaries, which mean nothing between instructions. */
    UOP_T1,
    UOP_T2,
    UOP_T3,
    UOP_T4,
    UOP_T5,
    UOP_SINK, /* Takes a result that nothing reads. */
    UOP_ZERO, /* Always 0, and never a destination. */
    UOP_REGISTERS,
};

/* Vectors of 32 bytes, in four 8-byte lanes, are numbered apart from registers. */
enum uop_vector {
    UOP_ARCH_VECTORS = 32,
    UOP_V0 = UOP_ARCH_VECTORS, /* Temporaries. */
    UOP_V1,
    UOP_VECTORS,
};

/* Enough for the copies that compilers make through vectors, string functions and hash tables. */
enum uop_vector_operation {
    VECTOR_OR,
    VECTOR_AND,
    VECTOR_XOR,
    VECTOR_AND_NOT, /* ~a & b */
    VECTOR_EQUAL_BYTES,
    VECTOR_MINIMUM_BYTES,
    VECTOR_SUBTRACT_BYTES,
    VECTOR_ADD_BYTES,
    VECTOR_GREATER_BYTES, /* Signed. */
    VECTOR_ADD_LANES,
    VECTOR_FILL,            /* Every lane is register b. */
    VECTOR_MASK_TO_ZERO,    /* Keeps the bytes of a whose bits are set in register b. */
    VECTOR_MASK_TO_UNKNOWN, /* Likewise. */
    VECTOR_FORGET,
    VECTOR_FORGET_ALL,    /* Every vector becomes unknown from byte `size` on. */
    VECTOR_SHUFFLE_BYTES, /* 16 bytes. Each byte of b picks one of a, or 0 if its top bit is set. */
    VECTOR_AES_ROUND,     /* 16 bytes. Encrypts a by one round, with b as the key. */
};

#define UOP_BIT(reg) (UINT64_C(1) << (reg))

/* After a subtraction, carry means borrow, as on x86. Arm's C flag is its inverse. */
enum uop_flag {
    UOP_CARRY = 1,
    UOP_IS_ZERO = 2,
    UOP_SIGN = 4,
    UOP_OVERFLOW = 8,
    UOP_ALL_FLAGS = 15,
};

/* Bit 0 negates. The order is that of x86's condition codes. */
enum uop_condition {
    UOP_IF_OVERFLOW,
    UOP_IF_NO_OVERFLOW,
    UOP_IF_BELOW,
    UOP_IF_NOT_BELOW,
    UOP_IF_EQUAL,
    UOP_IF_NOT_EQUAL,
    UOP_IF_NOT_ABOVE,
    UOP_IF_ABOVE,
    UOP_IF_NEGATIVE,
    UOP_IF_NOT_NEGATIVE,
    UOP_IF_UNKNOWN, /* Depends on something that is not modelled. */
    UOP_IF_NOT_UNKNOWN,
    UOP_IF_LESS,
    UOP_IF_NOT_LESS,
    UOP_IF_NOT_GREATER,
    UOP_IF_GREATER,
};

/*
 * Below, `a` and `b` are those registers' values, B is b + imm, and ADDRESS is
 * a + (b << shift) + imm. Operands are cut to `size` bytes and results are zero-extended from it.
 * A result is known if all of its operands are.
 */
enum uop_code {
    UOP_ADDRESS,        /* dst = ADDRESS. Also moves registers and constants. */
    UOP_LOAD,           /* dst = the bytes at ADDRESS, little-endian; unknown if more than 8. */
    UOP_STORE,          /* The bytes at ADDRESS = register dst; unknown if more than 8. */
    UOP_BRANCH,         /* If `condition` holds, go to imm. */
    UOP_JUMP,           /* Go to a + imm. */
    UOP_BRANCH_ZERO,    /* If a is 0, go to imm. */
    UOP_BRANCH_NONZERO, /* If a is not 0, go to imm. */
    UOP_SELECT,         /* dst = `condition` ? B : a. */
    UOP_FORGET,         /* The registers in the mask imm, and the `flags`, become unknown. */
    UOP_CLOBBER,        /* The b bytes from address a become unknown. */
    UOP_STOP,           /* What follows cannot be predicted: a system call, a trap. */

    UOP_GET_LANE,  /* dst = lane imm of vector a. */
    UOP_GET_SIGNS, /* dst = the top bits of the first imm bytes of vector a. */
    UOP_SET_LANE,  /* Lane imm of vector dst = a. */
    UOP_VECTOR,    /* The first `size` bytes of vector dst = vector a OP vector b; imm is OP. */

    /*
     * dst = a OP B. The `flags` are set from the operation, and those in `flags >> 4` become
     * unknown. Only additions and subtractions can set carry and overflow: the rest clear them.
     */
    UOP_ADD,
    UOP_SUB,
    UOP_AND,
    UOP_OR,
    UOP_XOR,
    UOP_ADD_CARRY,
    UOP_SUB_BORROW,
    UOP_SHIFT_LEFT, /* Counts are taken modulo 64 if size is 8, else modulo 32. */
    UOP_SHIFT_RIGHT,
    UOP_SHIFT_RIGHT_SIGNED,
    UOP_ROTATE_LEFT,
    UOP_SIGN_EXTEND, /* From the low B bits of a. */
    UOP_MULTIPLY,
    UOP_MULTIPLY_HIGH, /* The upper half of the double-size product. */
    UOP_MULTIPLY_HIGH_SIGNED,
    UOP_DIVIDE, /* Unknown if B is 0. */
    UOP_DIVIDE_SIGNED,
    UOP_KEEP_IF_ZERO, /* a if B is 0, else unknown. */
    UOP_SWAP_BYTES,   /* These four ignore B. */
    UOP_COUNT_ONES,
    UOP_LEADING_ZEROS,
    UOP_TRAILING_ZEROS,
};

struct uop {
    uint8_t code; /* enum uop_code */
    uint8_t dst;
    uint8_t a;
    uint8_t b;
    uint8_t size; /* 1, 2, 4 or 8; up to UOP_WIDEST_ACCESS for memory and vectors. */
    union {
        uint8_t shift;
        uint8_t condition; /* enum uop_condition */
        uint8_t flags;     /* enum uop_flag */
    };
    uint16_t tag; /* Free for whoever keeps the micro-op. */
    uint64_t imm;
};

enum {
    UOP_WIDEST_ACCESS = 64
};
