#include "record/symbols/types/place.h"

#include "record/symbols/dwarf/entries.h"
#include "util/order.h"

enum {
    NARROWEST_VECTOR = 16,
    MOST_STEPS_BACK = 4, /* What code commonly subtracts from an index. */
};

static const struct layout_field *field_at(const struct field_layout *layout, uint64_t offset)
{
    const struct layout_field *fields = (const struct layout_field *)layout->fields->data;
    size_t after = COUNT_LEADING(at, layout->fields->len, fields[at].offset <= offset);
    if (!after)
        return NULL;
    bool runs_on = layout->is_open && after == layout->fields->len;
    return runs_on || offset - fields[after - 1].offset < fields[after - 1].size
               ? &fields[after - 1]
               : NULL;
}

static bool explains_stride(const struct type_leaf *leaf, uint64_t stride)
{
    return !stride || (leaf->is_array && stride % leaf->type->size == 0);
}

/* The only member of a union that has the access's place and size, or NULL. */
static const struct type_leaf *choose_leaf(const struct layout_field *field, uint64_t offset,
                                           uint64_t stride, unsigned size)
{
    const struct type_leaf *chosen = NULL;
    if (field->leaf_count == 1)
        return field->leaves;
    for (const struct type_leaf *leaf = field->leaves; leaf < field->leaves + field->leaf_count;
         leaf++) {
        uint64_t within = offset - leaf->bit_offset / 8;
        if (within >= (leaf->bit_offset % 8 + leaf->bits + 7) / 8 || !explains_stride(leaf, stride))
            continue;
        if (leaf->is_bit_field || (leaf->is_array && leaf->type->kind == TYPE_STRUCT))
            return NULL;
        if (leaf->type->size != size || within % size)
            continue;
        if (chosen)
            return NULL;
        chosen = leaf;
    }
    return chosen;
}

static bool place_in_scalar(struct type *type, int64_t offset, unsigned size,
                            struct type_place *place)
{
    int64_t whole = (int64_t)type->size;
    *place = (struct type_place){type, .offset = (uint64_t)((offset % whole + whole) % whole)};
    if (size <= type->size)
        return place->offset + size <= type->size;
    /* Bytes that are read as words are likely to be something else. */
    return !place->offset && size % type->size == 0 && (whole > 1 || size >= NARROWEST_VECTOR);
}

static bool is_indexed(const struct layout_field *field, uint64_t stride)
{
    for (unsigned at = 0; field && at < field->leaf_count; at++)
        if (explains_stride(&field->leaves[at], stride) || field_element(field))
            return true;
    return false;
}

/* Compilers fold the 1 of second[i - 1] into the offset, which then lies at the end of `first`. */
static bool may_be_next_array(const struct field_layout *layout, const struct layout_field *first,
                              uint64_t offset, uint64_t stride)
{
    const struct layout_field *second = first + 1;
    if (!stride ||
        second == &g_array_index(layout->fields, struct layout_field, layout->fields->len) ||
        !is_indexed(first, stride) || !is_indexed(second, stride) ||
        (field_element(first) && field_element(first) == field_element(second)))
        return false;
    uint64_t to_second = second->offset - offset;
    return to_second <= offset - first->offset && to_second / stride <= MOST_STEPS_BACK;
}

static bool place_in_struct(struct type *type, uint64_t offset, uint64_t stride, unsigned size,
                            struct type_place *place)
{
    for (int depth = 0; depth < DEEPEST_NESTING; depth++) {
        const struct field_layout *layout = type_layout(type);
        const struct layout_field *field = field_at(layout, offset);
        /* As for array[count - 1]. */
        const struct layout_field *next = stride > 1 ? field_at(layout, offset + stride) : NULL;
        if (next && !is_indexed(field, stride) && is_indexed(next, stride) &&
            next->offset == offset + stride) {
            field = next;
            offset += stride;
        }
        if (!field)
            return false;
        if (may_be_next_array(layout, field, offset, stride)) {
            *place = (struct type_place){type, offset, true, field, NULL};
            return true;
        }
        struct type *element = field_element(field);
        if (!element) {
            if (offset - field->offset >= field->size)
                offset = field->offset;
            *place = (struct type_place){type, offset, !is_indexed(field, stride), field,
                                         choose_leaf(field, offset, stride, size)};
            return !place->field_varies ||
                   (stride >= size && stride > 1 && field->size == size && next);
        }
        type = element;
        offset = (offset - field->offset) % type->size;
        stride = stride % type->size ? stride : 0;
    }
    return false;
}

/* Vectors and strings often keep a struct just before their first element. */
static bool may_be_header(const struct value *scalar, unsigned size)
{
    return scalar->offset < 0 && (scalar->other_type || (!scalar->walks && size > 1));
}

static bool place_as_its_type(struct value pointer, unsigned size, struct type_place *place)
{
    struct type *type = pointer.type;
    uint64_t stride = pointer.stride < 0 ? -(uint64_t)pointer.stride : (uint64_t)pointer.stride;
    if (type->kind == TYPE_ARRAY) {
        if (type->size && stride >= type->size)
            return false;
        type = type->inner;
        pointer.walks = true;
        stride = stride % type->size ? stride : 0;
    }
    if (type->kind != TYPE_STRUCT)
        return !may_be_header(&pointer, size) && place_in_scalar(type, pointer.offset, size, place);
    int64_t whole = (int64_t)type->size;
    int64_t offset = pointer.walks ? (pointer.offset % whole + whole) % whole : pointer.offset;
    if (offset < 0 || !place_in_struct(type, (uint64_t)offset, stride, size, place))
        return false;
    /* A word over two fields, just past a header, is rather ((long *)(header + 1))[i]. */
    if (pointer.offset != whole || !size || size > sizeof(uint64_t))
        return true;
    const struct layout_field *last = field_at(type_layout(place->type), place->offset + size - 1);
    return !last || last == place->field;
}

bool place_find(struct value pointer, unsigned size, struct type_place *place)
{
    return pointer.kind == VALUE_POINTER &&
           (place_as_its_type(pointer, size, place) ||
            (pointer.other_type && place_as_its_type(value_before_cast(pointer), size, place)));
}

enum fit place_fit(struct type *type, int64_t offset, unsigned size, struct type_place *place)
{
    if (!size || !place_find(value_pointer(type, offset), size, place))
        return FIT_NONE;
    const struct type_leaf *leaf = place->leaf;
    if (!leaf || leaf->is_bit_field)
        return FIT_LOOSE;
    bool is_at_start = (place->offset - leaf->bit_offset / 8) % leaf->type->size == 0;
    return is_at_start && size == leaf->type->size ? FIT_EXACT
           : is_at_start || size == 1              ? FIT_LOOSE
                                                   : FIT_NONE;
}

void place_choose_bits(struct type_place *place, uint64_t used)
{
    const struct layout_field *field = place->field;
    const struct type_leaf *chosen = NULL;
    for (const struct type_leaf *leaf = field->leaves; leaf < field->leaves + field->leaf_count;
         leaf++) {
        int64_t first = (int64_t)(leaf->bit_offset - place->offset * 8);
        int64_t end = MIN(first + (int64_t)leaf->bits, 64);
        first = MAX(first, 0);
        if (first >= end || !(used >> first << (64 - (end - first))))
            continue;
        if (chosen)
            return;
        chosen = leaf;
    }
    place->leaf = chosen;
}

struct type *place_pointee(const struct type_place *place)
{
    if (!place->field)
        return place->offset ? NULL : type_pointee(place->type);
    const struct type_leaf *leaf = place->leaf;
    if (!leaf || (place->offset - leaf->bit_offset / 8) % leaf->type->size)
        return NULL;
    return type_pointee(leaf->type);
}
