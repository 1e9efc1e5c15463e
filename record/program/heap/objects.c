#include "record/program/heap/objects.h"

#include "record/program/heap/protocol.h"

enum {
    PACKED_LIMIT = 1 << PACKED_SIZE_BITS,
    LEAST_ALIGNMENT = 8,
    FIRST_CELL_BITS = 9,
    LEVEL_BITS = 6,
    LEAF_CELLS = 1 << LEVEL_BITS,
};

/* Small objects are the packed ones and those of the first level. */
G_STATIC_ASSERT(HEAP_LARGE_OBJECT == 1 << (FIRST_CELL_BITS + LEVEL_BITS));

static uint64_t cell_at(unsigned level, uint64_t address)
{
    return address >> (FIRST_CELL_BITS + level * LEVEL_BITS);
}

void objects_init(struct objects *objects, struct object_budget *budget)
{
    objects->budget = budget;
    shadow_init(&objects->packed, PACKED_LEAF_BYTES / PACKED_CELL_BYTES * sizeof(uint32_t),
                &budget->bytes);
    for (unsigned level = 0; level < OBJECT_LEVELS; level++)
        shadow_init(&objects->levels[level], LEAF_CELLS * sizeof(struct object), &budget->bytes);
}

void objects_init_copy(struct objects *objects, struct objects *original)
{
    objects->budget = original->budget;
    shadow_init_copy(&objects->packed, &original->packed);
    for (unsigned level = 0; level < OBJECT_LEVELS; level++)
        shadow_init_copy(&objects->levels[level], &original->levels[level]);
}

void objects_forget(struct objects *objects, bool small_only)
{
    shadow_clear(&objects->packed);
    for (unsigned level = 0; level < (small_only ? 1 : OBJECT_LEVELS); level++)
        shadow_clear(&objects->levels[level]);
}

/* NULL if there is no room. Small objects stop short of the limit, to leave some for the large. */
static void *leaf_for(const struct object_budget *budget, struct shadow *shadow, uint64_t number,
                      uint64_t size)
{
    size_t limit = budget->limit - (size < HEAP_LARGE_OBJECT ? budget->limit / 8 : 0);
    return budget->bytes < limit || shadow_read(shadow, number) ? shadow_write(shadow, number)
                                                                : NULL;
}

static bool add_packed(struct objects *objects, uint64_t start, uint64_t size, uint32_t site)
{
    uint32_t *cells =
        start % LEAST_ALIGNMENT == 0 && can_be_packed(size, site)
            ? leaf_for(objects->budget, &objects->packed, packed_leaf_number(start), size)
            : NULL;
    if (cells)
        cells[packed_index(start)] = packed_cell(size, site);
    return cells;
}

static bool add_to_level(struct objects *objects, uint64_t start, uint64_t size, uint32_t site)
{
    unsigned level = (g_bit_storage(size) - 1 - FIRST_CELL_BITS) / LEVEL_BITS;
    if (level >= OBJECT_LEVELS)
        return false;
    uint64_t cell = cell_at(level, start);
    struct object *cells =
        leaf_for(objects->budget, &objects->levels[level], cell / LEAF_CELLS, size);
    if (cells) {
        /* By member, so that the padding stays zero and the leaf can become empty. */
        cells[cell % LEAF_CELLS].start = start;
        cells[cell % LEAF_CELLS].size = size;
        cells[cell % LEAF_CELLS].site = site;
    }
    return cells;
}

void objects_add_slowly(struct objects *objects, uint64_t start, uint64_t size, uint32_t site)
{
    if (!(size < PACKED_LIMIT ? add_packed : add_to_level)(objects, start, size, site))
        objects->budget->refused++;
}

static struct object unpack(uint64_t start, uint32_t cell)
{
    return (struct object){start, cell % PACKED_LIMIT, cell / PACKED_LIMIT};
}

struct object objects_take(struct objects *objects, uint64_t start)
{
    const uint32_t *packed = shadow_read(&objects->packed, packed_leaf_number(start));
    if (packed && packed[packed_index(start)]) {
        struct object object = unpack(start, packed[packed_index(start)]);
        uint32_t *cells = shadow_write(&objects->packed, packed_leaf_number(start));
        cells[packed_index(start)] = 0;
        return object;
    }
    for (unsigned level = 0; level < OBJECT_LEVELS; level++) {
        uint64_t cell = cell_at(level, start);
        const struct object *found = shadow_read(&objects->levels[level], cell / LEAF_CELLS);
        if (found && found[cell % LEAF_CELLS].start == start) {
            struct object object = found[cell % LEAF_CELLS];
            struct object *cells = shadow_write(&objects->levels[level], cell / LEAF_CELLS);
            memset(&cells[cell % LEAF_CELLS], 0, sizeof(*cells));
            return object;
        }
    }
    return (struct object){0};
}

void objects_prefetch(const struct objects *objects, uint64_t start)
{
    const uint32_t *cells = shadow_read(&objects->packed, packed_leaf_number(start));
    if (cells)
        __builtin_prefetch(&cells[packed_index(start)]);
}

/* The last packed object that starts at `start`, or whole cells before it, if it is near enough. */
static struct object last_packed(const struct objects *objects, uint64_t start)
{
    for (uint64_t left = PACKED_LIMIT / PACKED_CELL_BYTES; left;) {
        const uint32_t *cells = shadow_read(&objects->packed, packed_leaf_number(start));
        size_t index = packed_index(start), count = MIN(left, index + 1);
        for (size_t back = 0; cells && back < count; back++)
            if (cells[index - back])
                return unpack(start - back * PACKED_CELL_BYTES, cells[index - back]);
        start -= count * PACKED_CELL_BYTES;
        left -= count;
    }
    return (struct object){0};
}

/* The level's last object that starts at or below `address`, if it is near enough. */
static struct object last_at_level(const struct objects *objects, unsigned level, uint64_t address)
{
    uint64_t cell = cell_at(level, address);
    for (uint64_t back = 0, end = cell % LEAF_CELLS + 1; back < 2; back++, end = LEAF_CELLS) {
        const struct object *cells = shadow_read(&objects->levels[level], cell / LEAF_CELLS - back);
        while (cells && end--)
            if (cells[end].size && cells[end].start <= address)
                return cells[end];
    }
    return (struct object){0};
}

bool objects_find(const struct objects *objects, uint64_t address, struct object *object)
{
    for (uint64_t back = 0; back < PACKED_CELL_BYTES; back += LEAST_ALIGNMENT) {
        *object = last_packed(objects, address - address % LEAST_ALIGNMENT - back);
        if (address - object->start < object->size)
            return true;
    }
    for (unsigned level = 0; level < OBJECT_LEVELS; level++) {
        *object = last_at_level(objects, level, address);
        if (address - object->start < object->size)
            return true;
    }
    return false;
}
