/*
 * What is known of a register without running the program: it holds `offset` plus any multiple of
 * `stride`, counted from nothing, from the function's frame address or from an object of some type.
 */
#pragma once

#include "record/symbols/types/type.h"

enum value_kind {
    VALUE_NUMBER, /* Also a global's address. With a stride of 1, it may be anything. */
    VALUE_STACK,
    VALUE_POINTER,
    VALUE_MIXED, /* Such as the distance between two objects: it makes any pointer unknown. */
};

struct value {
    uint8_t kind; /* enum value_kind */
    /* A pointer that moves through an array of its type, or a number that counts from `offset`. */
    bool walks;
    /* Numbers with one nonzero origin are `offset + stride * x` for the same unknown x. */
    uint32_t origin;
    /* If not 0, the value is `offset` past the untyped result of the call before this index. */
    uint32_t call;
    int64_t offset;
    int64_t stride;
    struct type *type;
    /* What a pointer was known as before a cast, and how much further into that type it is. */
    struct type *other_type;
    int64_t other_shift;
};

static inline struct value value_constant(uint64_t number)
{
    return (struct value){.offset = (int64_t)number};
}

static inline struct value value_unknown(void)
{
    return (struct value){.stride = 1};
}

static inline struct value value_mixed(void)
{
    return (struct value){VALUE_MIXED, .stride = 1};
}

static inline struct value value_pointer(struct type *type, int64_t offset)
{
    return type ? (struct value){VALUE_POINTER, .offset = offset, .type = type} : value_unknown();
}

static inline bool value_is_constant(const struct value *value)
{
    return value->kind == VALUE_NUMBER && !value->stride;
}

static inline bool value_is_unknown(const struct value *value)
{
    return value->kind == VALUE_NUMBER && (value->stride == 1 || value->stride == -1);
}

bool value_equal(const struct value *left, const struct value *right);

struct value value_add(struct value left, struct value right);
struct value value_subtract(struct value left, struct value right);
struct value value_multiply(struct value value, uint64_t factor);
struct value value_shift_left(struct value value, unsigned count, unsigned width);
struct value value_shift_right(struct value value, unsigned count);
struct value value_mask(struct value value, uint64_t mask);

/* The result of 32-bit arithmetic, as a later instruction extends it. */
struct value value_narrow(struct value value);

/* What holds on either of two paths. It keeps the first one's offset: a loop's first round. */
struct value value_join(struct value first, struct value second);

/* The pointer as its `other_type`, which it must have. */
struct value value_before_cast(struct value pointer);

/* The struct that a pointer's type and a `type` at the same place start with, if they are siblings.
 */
struct type *value_shared_base(const struct value *value, struct type *type, int64_t offset);

/* Adds what a variable's declaration says: the register points `offset` into a `type`. */
struct value value_declare(struct value value, struct type *type, int64_t offset);
