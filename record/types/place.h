/* Which field an access through a pointer reaches. */
#pragma once

#include "record/types/value.h"

struct place {
    struct type *type;
    uint64_t offset;
    bool field_varies;         /* The code chooses between fields, so `offset` means nothing. */
    const struct field *field; /* NULL in a scalar. */
    const struct leaf *leaf;   /* NULL if it is unknown which of the field's. */
};

/*
 * Places an access of `size` bytes, or 0 if that is unknown. The pointer's type may be an array.
 * Returns false unless the type explains the offset and the stride.
 */
bool place_find(struct value pointer, unsigned size, struct place *place);

/* Chooses among bit-fields, given which of the access's first 64 bits are used. */
void place_choose_bits(struct place *place, uint64_t used);

/* What the pointer that is stored there points to, or NULL. */
struct type *place_pointee(const struct place *place);
