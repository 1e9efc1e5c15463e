/* Finds the structs that a struct may be part of, as a member or a base class. */
#pragma once

#include "record/symbols/types/type.h"

struct holder {
    struct type *type;
    int64_t offset;    /* Of the struct that it holds. */
    bool is_neighbour; /* The access goes to another such struct in it, as p[1].x might. */
};

struct holders *holders_create(struct types *types, const struct debug_info *info);
void holders_destroy(struct holders *holders);

/*
 * An array of struct holder: the smallest types around `inner` in which a function's access at
 * `offset` from `inner` fits a field. It is empty if there may be others that were not found.
 */
GArray *holders_find(struct holders *holders, Dwarf_Die *function, struct type *inner,
                     int64_t offset, unsigned size);
