/*
 * A process's live heap objects. Adding and removing one must keep up with malloc, ten thousand
 * times as often as a sample looks for the object around an address. So each is one store, to the
 * cell for the object's start, and a search walks back from an address to the nearest such cell.
 *
 * An object under 4 KiB has a packed cell: 4 bytes for each 16 of the heap. The others are sorted
 * into levels by size, each level 64 times the last. At any level, cells are no larger than
 * objects, so at most one starts in a cell. Leaves are no smaller, so an object starts in the leaf
 * of any of its addresses, or in the one before.
 */
#pragma once

#include <glib.h>

#include "record/base/records/record.h"
#include "record/program/heap/shadow.h"

enum {
    PACKED_SIZE_BITS = 12, /* The site takes the rest of a cell. */
    PACKED_CELL_BYTES = 16,
    PACKED_LEAF_BYTES = 1 << 16,
    OBJECT_LEVELS = 5, /* Up to objects of 512 GiB. */
};

/* What all tables together may hold. Objects that do not fit are left out, and counted. */
struct object_budget {
    size_t limit;
    size_t bytes;
    uint64_t refused;
};

struct objects {
    struct shadow packed;
    struct shadow levels[OBJECT_LEVELS];
    struct object_budget *budget;
};

void objects_init(struct objects *objects, struct object_budget *budget);

/* For a fork. Memory is shared until one of the two changes. */
void objects_init_copy(struct objects *objects, struct objects *original);

/* Forgets the objects below HEAP_LARGE_OBJECT, or all. Then no memory is left to free. */
void objects_forget(struct objects *objects, bool small_only);

bool objects_find(const struct objects *objects, uint64_t address, struct object *object);

/* Removes the object that starts there, and returns it; all zeros if there is none. */
struct object objects_take(struct objects *objects, uint64_t start);

/* Starts to fetch what objects_take will read. */
void objects_prefetch(const struct objects *objects, uint64_t start);

/* For objects_add alone. */
void objects_add_slowly(struct objects *objects, uint64_t start, uint64_t size, uint32_t site);

/* Some allocators put two 8-byte objects in a cell. The second has a leaf of another number. */
static inline uint64_t packed_leaf_number(uint64_t start)
{
    return start / PACKED_LEAF_BYTES | start % PACKED_CELL_BYTES << 60;
}

static inline size_t packed_index(uint64_t start)
{
    return start % PACKED_LEAF_BYTES / PACKED_CELL_BYTES;
}

static inline bool can_be_packed(uint64_t size, uint32_t site)
{
    return !(size >> PACKED_SIZE_BITS | site >> (32 - PACKED_SIZE_BITS));
}

static inline uint32_t packed_cell(uint64_t size, uint32_t site)
{
    return site << PACKED_SIZE_BITS | (uint32_t)size;
}

/* Replaces any object that starts at the same address and is of a similar size. `site` is not 0. */
static inline void objects_add(struct objects *objects, uint64_t start, uint64_t size,
                               uint32_t site)
{
    uint32_t *cells = shadow_shortcut(&objects->packed, packed_leaf_number(start));
    if (G_LIKELY(cells && can_be_packed(size, site)))
        cells[packed_index(start)] = packed_cell(size, site);
    else
        objects_add_slowly(objects, start, size, site);
}

/* The usual case of objects_take. False if it did nothing. */
static inline bool objects_remove_quickly(struct objects *objects, uint64_t start)
{
    uint32_t *cells = shadow_shortcut(&objects->packed, packed_leaf_number(start));
    if (G_UNLIKELY(!cells || !cells[packed_index(start)]))
        return false;
    cells[packed_index(start)] = 0;
    return true;
}
