#include "record/symbols/types/value.h"

#include "record/symbols/dwarf/entries.h"
#include "util/intern.h"

enum {
    LARGEST_ALIGNMENT = 4096,
    POINTER_TAG_BITS = 7,
    NEAR_ELEMENTS = 4,
    FAR_ELEMENTS = 16,
    /* A realigned frame lies at an unknown distance, so it is placed far from everything. */
    REALIGNED_FRAME = 1 << 28,
};

/* Offsets wrap, as registers do. */
static int64_t sum(int64_t left, int64_t right)
{
    return (int64_t)((uint64_t)left + (uint64_t)right);
}

static int64_t product(int64_t left, uint64_t right)
{
    return (int64_t)((uint64_t)left * right);
}

static int64_t difference(int64_t left, int64_t right)
{
    return sum(left, product(right, UINT64_MAX));
}

static int64_t common_divisor(int64_t left, int64_t right)
{
    uint64_t a = left < 0 ? -(uint64_t)left : (uint64_t)left;
    uint64_t b = right < 0 ? -(uint64_t)right : (uint64_t)right;
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a > INT64_MAX ? 1 : (int64_t)a;
}

bool value_equal(const struct value *left, const struct value *right)
{
    return left->kind == right->kind && left->offset == right->offset &&
           left->stride == right->stride && left->type == right->type &&
           left->call == right->call && left->walks == right->walks &&
           left->other_type == right->other_type && left->other_shift == right->other_shift;
}

static bool is_open(struct type *type)
{
    return type->kind == TYPE_STRUCT && type_layout(type)->is_open;
}

/* Lets a value also move by multiples of `stride`. */
static void add_stride(struct value *value, int64_t stride)
{
    if (!stride)
        return;
    value->origin = value->call = 0;
    bool follows_header = value->other_type && value->type->kind != TYPE_STRUCT;
    if (value->kind == VALUE_POINTER && stride % (int64_t)value->type->size == 0 &&
        !is_open(value->type) && !follows_header) {
        value->walks = true;
        value->other_type = NULL;
        value->other_shift = 0;
    } else {
        value->stride = common_divisor(value->stride, stride);
    }
}

struct value value_add(struct value left, struct value right)
{
    if (right.kind != VALUE_NUMBER && left.kind != VALUE_NUMBER)
        return value_mixed();
    bool swap = right.kind != VALUE_NUMBER || value_is_constant(&left);
    struct value total = swap ? right : left, more = swap ? left : right;
    if (total.kind == VALUE_MIXED)
        return value_mixed();
    total.offset = sum(total.offset, more.offset);
    total.call = more.stride ? 0 : total.call;
    if (total.kind == VALUE_NUMBER && total.origin && total.origin == more.origin)
        total.stride = sum(total.stride, more.stride);
    else
        add_stride(&total, more.stride);
    return total;
}

struct value value_multiply(struct value value, uint64_t factor)
{
    if (factor == 1)
        return value;
    /*
     * An overflowing product is unknown, unless it is a division done by multiplying with an
     * inverse.
     */
    int64_t whole;
    if (value.kind != VALUE_NUMBER ||
        (__builtin_mul_overflow(value.stride, (int64_t)factor, &whole) && whole != (int32_t)whole))
        value = value_unknown();
    value.call = 0;
    value.offset = product(value.offset, factor);
    value.stride = product(value.stride, factor);
    return value;
}

struct value value_subtract(struct value left, struct value right)
{
    if (right.kind == VALUE_NUMBER)
        return value_add(left, value_multiply(right, UINT64_MAX));
    if (left.kind != VALUE_POINTER || right.kind != VALUE_POINTER ||
        !type_equal(left.type, right.type))
        return value_mixed();
    return (struct value){.offset = difference(left.offset, right.offset),
                          .stride = common_divisor(common_divisor(left.stride, right.stride),
                                                   (int64_t)left.type->size)};
}

/* An unknown number, but the same one wherever the same bits of the same number are taken. */
static struct value low_bits(struct value value, uint64_t mask)
{
    const uint64_t key[] = {value.origin, (uint64_t)value.offset, (uint64_t)value.stride, mask};
    bool has_origin = value.kind == VALUE_NUMBER && value.origin;
    return (struct value){.stride = 1,
                          .origin = has_origin ? interner_hash(key, G_N_ELEMENTS(key)) : 0};
}

/* Arm extends and scales an index with a long shift to the left, and one back. */
struct value value_shift_left(struct value value, unsigned count, unsigned width)
{
    if (count >= width / 2 && !value_is_constant(&value))
        value = width - count == 32 ? value_narrow(value)
                                    : low_bits(value, (UINT64_C(1) << (width - count)) - 1);
    return value_multiply(value, UINT64_C(1) << count);
}

struct value value_shift_right(struct value value, unsigned count)
{
    if (!count)
        return value;
    if (value.kind != VALUE_NUMBER || (value.offset < 0 && !value.stride) ||
        (uint64_t)value.stride & ((UINT64_C(1) << count) - 1))
        return value_unknown();
    value.offset >>= count;
    value.stride >>= count;
    return value;
}

struct value value_mask(struct value value, uint64_t mask)
{
    if (value_is_constant(&value) || !mask)
        return value_constant((uint64_t)value.offset & mask);
    uint64_t step = mask & -mask, run = mask + step;
    if (value.kind == VALUE_STACK && !run && step <= LARGEST_ALIGNMENT)
        value.offset = difference(value.offset, value.stride ? 0 : REALIGNED_FRAME);
    else if (value.kind == VALUE_POINTER && (mask | POINTER_TAG_BITS) == UINT64_MAX)
        value.offset &= (int64_t)mask;
    else if (value.kind != VALUE_NUMBER || run & (run - 1) || (run && run <= UINT32_MAX) ||
             (uint64_t)(value.offset | value.stride) & (step - 1))
        return step == 1 ? low_bits(value, mask)
                         : (struct value){.stride = common_divisor((int64_t)step, 0)};
    return value;
}

/*
 * Compilers fold a field's offset into an index only at 64 bits. What the source adds to one, as in
 * table[c - 'a'], must not move the access to a neighbouring field.
 */
struct value value_narrow(struct value value)
{
    if (value.kind != VALUE_NUMBER)
        return value_unknown();
    value.call = 0;
    value.offset = (int32_t)value.offset;
    int64_t step = common_divisor(value.stride, 0);
    if (step && value.offset / step) {
        value.offset %= step;
        value.origin = 0;
    }
    return value;
}

/* Whether an `inner` starts at `offset` in an `outer`, or in an array of them. */
static bool type_holds(struct type *outer, int64_t offset, bool walks, const struct type *inner)
{
    for (int depth = 0; depth < DEEPEST_NESTING; depth++) {
        int64_t size = (int64_t)outer->size;
        if (type_equal(outer, inner))
            return offset % size == 0;
        if (outer->kind != TYPE_STRUCT)
            return false;
        if (walks)
            offset = (offset % size + size) % size;
        const GArray *parts = type_layout(outer)->parts;
        const struct type_part *array = NULL;
        for (unsigned at = 0; at < parts->len; at++) {
            const struct type_part *part = &g_array_index(parts, struct type_part, at);
            uint64_t within = (uint64_t)offset - part->offset;
            if (within >= part->size)
                continue;
            if (within % part->type->size == 0 && type_equal(part->type, inner))
                return true;
            array = part->size > part->type->size ? part : array;
        }
        if (!array)
            return false;
        outer = array->type;
        offset -= (int64_t)array->offset;
        walks = true;
    }
    return false;
}

/* Whether `outer` is the same place as `inner`, seen as part of a type at least as large. */
static bool encloses(const struct value *outer, const struct value *inner)
{
    return type_holds(outer->type, difference(outer->offset, inner->offset), outer->walks,
                      inner->type);
}

struct value value_before_cast(struct value pointer)
{
    return (struct value){VALUE_POINTER, .offset = sum(pointer.offset, pointer.other_shift),
                          .stride = pointer.stride, .type = pointer.other_type};
}

static bool join_pointers(struct value first, struct value second, struct value *joined)
{
    if (!type_equal(first.type, second.type)) {
        *joined = encloses(&first, &second) ? second : first;
        joined->other_type = NULL;
        joined->other_shift = 0;
        return encloses(&first, &second) || encloses(&second, &first);
    }
    *joined = first;
    /* An index that was a constant in a loop's first round says less of where the array starts. */
    int64_t size = (int64_t)first.type->size;
    if (second.walks && second.offset >= 0 && second.offset < NEAR_ELEMENTS * size &&
        first.offset >= FAR_ELEMENTS * size)
        joined->offset = second.offset;
    if (first.other_type != second.other_type || first.other_shift != second.other_shift) {
        joined->other_type = NULL;
        joined->other_shift = 0;
    }
    joined->walks |= second.walks;
    add_stride(joined, second.stride);
    add_stride(joined, difference(first.offset, second.offset));
    return true;
}

/*
 * Whether `value` is null, or the sentinel of a list or a tree, where `other` is a pointer. An
 * empty Vec in Rust has its elements' alignment for an address.
 */
static bool yields_to(const struct value *value, const struct value *other)
{
    bool is_object = other->kind == VALUE_POINTER && other->type->kind == TYPE_STRUCT &&
                     !other->offset && !other->stride;
    bool is_alignment = other->kind == VALUE_POINTER && !other->offset && value->offset > 0 &&
                        !(value->offset & (value->offset - 1)) &&
                        (int64_t)other->type->size % value->offset == 0;
    return value->kind == VALUE_STACK
               ? is_object && !value->stride
               : value_is_constant(value) && (is_object || is_alignment || !value->offset);
}

/* A compiler may start a loop's counter at a field's offset. But -1 often stands for no index. */
static struct value join_offsets(struct value first, struct value second)
{
    first.walks = first.kind == VALUE_NUMBER && (first.walks || !first.stride) &&
                  (second.walks || !second.stride) && first.offset != -1;
    add_stride(&first, common_divisor(second.stride, difference(first.offset, second.offset)));
    return value_is_unknown(&first) && !first.walks ? value_unknown() : first;
}

struct value value_join(struct value first, struct value second)
{
    first.origin = second.origin = 0;
    if (value_equal(&first, &second))
        return first;
    if (first.kind == VALUE_MIXED || second.kind == VALUE_MIXED)
        return value_mixed();
    if (first.kind != second.kind)
        return yields_to(&first, &second)   ? second
               : yields_to(&second, &first) ? first
                                            : value_unknown();
    if (first.kind != VALUE_POINTER)
        return join_offsets(first, second);
    struct value joined;
    if (join_pointers(first, second, &joined) ||
        (first.other_type && join_pointers(value_before_cast(first), second, &joined)) ||
        (second.other_type && join_pointers(first, value_before_cast(second), &joined)))
        return joined;
    return value_unknown();
}

/* Whether `offset` is past the end of the struct that `pointer` is into, as a payload is. */
static bool ends_at(const struct value *pointer, int64_t offset)
{
    return !is_open(pointer->type) && offset >= (int64_t)pointer->type->size;
}

struct type *value_shared_base(const struct value *value, struct type *type, int64_t offset)
{
    if (value->kind != VALUE_POINTER || value->offset != offset || type->kind != TYPE_STRUCT ||
        type_holds(type, 0, false, value->type) || type_holds(value->type, 0, false, type))
        return NULL;
    const GArray *parts = type_layout(type)->parts;
    struct type *base = NULL;
    for (unsigned at = 0; at < parts->len; at++) {
        const struct type_part *part = &g_array_index(parts, struct type_part, at);
        if (!part->offset && (!base || part->type->size > base->size) &&
            type_holds(value->type, 0, false, part->type))
            base = part->type;
    }
    return base;
}

struct value value_declare(struct value value, struct type *type, int64_t offset)
{
    struct value declared = value_pointer(type, offset);
    if (value.kind != VALUE_POINTER)
        return declared;
    if (type_equal(value.type, type)) {
        int64_t distance = difference(value.offset, offset);
        declared.walks = value.walks || (distance && distance % (int64_t)type->size == 0);
        return distance || value.stride ? declared : value;
    }
    if (type->kind != TYPE_STRUCT && value.type->kind != TYPE_STRUCT)
        return declared;
    /* A pointer to a scalar says less than knowing which field that is. */
    if (type->kind != TYPE_STRUCT && !ends_at(&value, difference(value.offset, offset)))
        return value;
    if (encloses(&value, &declared))
        return value;
    if (value.other_type && type_equal(value.other_type, type) &&
        sum(value.offset, value.other_shift) == offset)
        return value;
    if (value.type->kind == TYPE_STRUCT && !value.stride && !encloses(&declared, &value)) {
        declared.other_type = value.type;
        declared.other_shift = difference(value.offset, offset);
    }
    return declared;
}
