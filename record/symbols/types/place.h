/* Which field an access through a pointer reaches. */
#pragma once

#include "record/symbols/types/value.h"

struct type_place {
    struct type *type;
    uint64_t offset;
    bool field_varies; /* The code chooses between fields, so `offset` means nothing. */
    const struct layout_field *field; /* NULL in a scalar. */
    const struct type_leaf *leaf;     /* NULL if it is unknown which of the field's. */
};

/*
 * Places an access of `size` bytes, or 0 if that is unknown. The pointer's type may be an array.
 * Returns false unless the type explains the offset and the stride.
 */
bool place_find(struct value pointer, unsigned size, struct type_place *place);

enum fit {
    FIT_NONE,
    FIT_LOOSE, /* Compilers make such accesses: to part of a number, or to several fields. */
    FIT_EXACT, /* One member, whole. */
};

/* How well an access at a fixed offset in one struct agrees with the struct's fields. */
enum fit place_fit(struct type *type, int64_t offset, unsigned size, struct type_place *place);

/* Chooses among bit-fields, given which of the access's first 64 bits are used. */
void place_choose_bits(struct type_place *place, uint64_t used);

/* What the pointer that is stored there points to, or NULL. */
struct type *place_pointee(const struct type_place *place);
