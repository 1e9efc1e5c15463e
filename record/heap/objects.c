#include "record/heap/objects.h"

#include <glib.h>
#include <string.h>

#include "record/heap/protocol.h"
#include "util/intern.h"

enum {
    SMALLEST_CELL_BITS = 3, /* No allocator aligns to less than 8 bytes. */
    LEVEL_BITS = 6,
    LEVELS = 6, /* Up to objects of 512 GiB. */
    SMALL_LEVELS = 2,
    FIRST_CAPACITY = 2,
    FIRST_SWEEP = 1 << 12,
    SLOT_BYTES = 40, /* What a leaf costs in the directory and in malloc. */
};

G_STATIC_ASSERT(HEAP_LARGE_OBJECT == 1 << (SMALLEST_CELL_BITS + SMALL_LEVELS * LEVEL_BITS));

struct entry {
    uint64_t size : 39, offset_high : 25;
    uint32_t offset_low; /* Of the object within its cell. */
    uint32_t site;
};

/* A freed object keeps its entry, since the allocator will soon use the address again. */
struct leaf {
    uint64_t cells; /* Those with an entry; the entries are in their order. */
    uint64_t live;
    uint32_t references;
    uint32_t capacity;
    struct entry entries[];
};

struct level {
    struct interner numbers; /* Of leaves: the address, shifted. */
    GPtrArray *leaves;       /* By index in `numbers`; an element may be NULL. */
    uint32_t sweep_at;
    uint32_t references;
    uint64_t recent_number;
    uint32_t recent_index; /* Plus 1; 0 for none. */
};

struct objects {
    struct level *levels[LEVELS]; /* NULL until needed. */
    struct object_budget *budget;
};

static unsigned cell_bits(unsigned level)
{
    return SMALLEST_CELL_BITS + level * LEVEL_BITS;
}

/* Without -mpopcnt, the built-in is a call. */
static inline unsigned count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

static size_t leaf_size(uint32_t capacity)
{
    return sizeof(struct leaf) + capacity * sizeof(struct entry);
}

static void leaf_release(struct leaf *leaf, struct object_budget *budget)
{
    if (!leaf || --leaf->references)
        return;
    budget->bytes -= leaf_size(leaf->capacity);
    g_free(leaf);
}

/* A private leaf with `old`'s entries, in its place. */
static struct leaf *leaf_replace(struct leaf *old, uint32_t capacity, struct object_budget *budget)
{
    struct leaf *leaf = g_malloc(leaf_size(capacity));
    if (old)
        memcpy(leaf, old, leaf_size(count_bits(old->cells)));
    else
        leaf->cells = leaf->live = 0;
    leaf->references = 1;
    leaf->capacity = capacity;
    budget->bytes += leaf_size(capacity);
    leaf_release(old, budget);
    return leaf;
}

static void level_release(struct level *level, struct object_budget *budget)
{
    if (!level || --level->references)
        return;
    for (guint at = 0; at < level->leaves->len; at++)
        leaf_release(level->leaves->pdata[at], budget);
    budget->bytes -= (size_t)level->leaves->len * SLOT_BYTES;
    g_ptr_array_unref(level->leaves);
    interner_deinit(&level->numbers);
    g_free(level);
}

static inline struct leaf **leaf_slot(struct level *level, uint64_t number,
                                      struct object_budget *budget)
{
    if (level->recent_number != number || !level->recent_index) {
        bool added;
        level->recent_number = number;
        level->recent_index = interner_add(&level->numbers, &number, 1, &added) + 1;
        if (added) {
            g_ptr_array_add(level->leaves, NULL);
            budget->bytes += SLOT_BYTES;
        }
    }
    return (struct leaf **)&level->leaves->pdata[level->recent_index - 1];
}

static inline struct leaf *find_leaf(struct level *level, uint64_t number)
{
    if (!level)
        return NULL;
    if (level->recent_number != number || !level->recent_index) {
        uint32_t index;
        if (!interner_find(&level->numbers, &number, 1, &index))
            return NULL;
        level->recent_number = number;
        level->recent_index = index + 1;
    }
    return level->leaves->pdata[level->recent_index - 1];
}

/* A private level with those leaves of `old` that have live objects, in its place. */
static struct level *level_replace(struct level *old, struct object_budget *budget)
{
    struct level *level = g_new0(struct level, 1);
    interner_init(&level->numbers, 1);
    level->leaves = g_ptr_array_new();
    level->references = 1;
    for (guint at = 0; old && at < old->leaves->len; at++) {
        struct leaf *leaf = old->leaves->pdata[at];
        if (leaf && leaf->live) {
            leaf->references++;
            *leaf_slot(level, *interner_key(&old->numbers, at), budget) = leaf;
        }
    }
    level->sweep_at = MAX(2 * level->leaves->len, FIRST_SWEEP);
    level_release(old, budget);
    return level;
}

/* The leaf, made this table's own. */
static inline struct leaf **own_leaf(struct objects *objects, unsigned number, uint64_t leaf_number)
{
    struct level *level = objects->levels[number];
    if (G_UNLIKELY(!level || level->references > 1 || level->leaves->len > level->sweep_at))
        level = objects->levels[number] = level_replace(level, objects->budget);
    struct leaf **slot = leaf_slot(level, leaf_number, objects->budget);
    if (G_UNLIKELY(!*slot || (*slot)->references > 1))
        *slot = leaf_replace(*slot, *slot ? (*slot)->capacity : FIRST_CAPACITY, objects->budget);
    return slot;
}

struct objects *objects_create(struct object_budget *budget)
{
    return g_memdup2(&(struct objects){.budget = budget}, sizeof(struct objects));
}

void objects_forget(struct objects *objects, bool small_only)
{
    for (unsigned level = 0; level < (small_only ? SMALL_LEVELS : LEVELS); level++)
        level_release(g_steal_pointer(&objects->levels[level]), objects->budget);
}

void objects_destroy(struct objects *objects)
{
    if (objects)
        objects_forget(objects, false);
    g_free(objects);
}

struct objects *objects_copy(const struct objects *objects)
{
    for (unsigned level = 0; level < LEVELS; level++)
        if (objects->levels[level])
            objects->levels[level]->references++;
    return g_memdup2(objects, sizeof(*objects));
}

/* Small objects stop short of the limit, so that they cannot crowd out the large. */
static bool has_room(const struct objects *objects, unsigned level, uint64_t cell)
{
    const struct object_budget *budget = objects->budget;
    if (G_LIKELY(budget->bytes < budget->limit - (level < SMALL_LEVELS ? budget->limit / 8 : 0)))
        return true;
    const struct leaf *leaf = find_leaf(objects->levels[level], cell >> LEVEL_BITS);
    return leaf && leaf->cells >> cell % 64 & 1;
}

void objects_add(struct objects *objects, struct object object)
{
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(object.size | 1 << SMALLEST_CELL_BITS);
    unsigned level = (top_bit - SMALLEST_CELL_BITS) / LEVEL_BITS;
    if (level >= LEVELS || !has_room(objects, level, object.start >> cell_bits(level))) {
        objects->budget->refused++;
        return;
    }
    uint64_t cell = object.start >> cell_bits(level), bit = UINT64_C(1) << cell % 64;
    struct leaf **slot = own_leaf(objects, level, cell >> LEVEL_BITS), *leaf = *slot;
    unsigned rank = count_bits(leaf->cells & (bit - 1));
    if (!(leaf->cells & bit)) {
        unsigned count = count_bits(leaf->cells);
        if (count == leaf->capacity)
            leaf = *slot = leaf_replace(leaf, 2 * count, objects->budget);
        if (rank < count)
            memmove(leaf->entries + rank + 1, leaf->entries + rank,
                    (count - rank) * sizeof(struct entry));
        leaf->cells |= bit;
    }
    uint64_t offset = object.start - (cell << cell_bits(level));
    leaf->entries[rank] = (struct entry){object.size, offset >> 32, (uint32_t)offset, object.site};
    leaf->live |= bit;
}

static inline struct object object_in(const struct leaf *leaf, unsigned level, uint64_t cell)
{
    const struct entry *entry =
        &leaf->entries[count_bits(leaf->cells & ((UINT64_C(1) << cell % 64) - 1))];
    uint64_t offset = (uint64_t)entry->offset_high << 32 | entry->offset_low;
    return (struct object){(cell << cell_bits(level)) + offset, entry->size, entry->site};
}

void objects_remove(struct objects *objects, uint64_t start)
{
    for (unsigned level = 0; level < LEVELS; level++) {
        uint64_t cell = start >> cell_bits(level), bit = UINT64_C(1) << cell % 64;
        const struct leaf *leaf = find_leaf(objects->levels[level], cell >> LEVEL_BITS);
        if (leaf && leaf->live & bit && (!level || object_in(leaf, level, cell).start == start)) {
            (*own_leaf(objects, level, cell >> LEVEL_BITS))->live &= ~bit;
            return;
        }
    }
}

/* The last live object of the level that starts at or below `address`, if it is near enough. */
static bool find_at_level(const struct objects *objects, unsigned level, uint64_t address,
                          struct object *object)
{
    uint64_t cell = address >> cell_bits(level), candidates = UINT64_MAX >> (63 - cell % 64);
    for (uint64_t back = 0; back < 2; back++, candidates = UINT64_MAX) {
        uint64_t number = (cell >> LEVEL_BITS) - back;
        const struct leaf *leaf = find_leaf(objects->levels[level], number);
        for (candidates &= leaf ? leaf->live : 0; candidates;) {
            unsigned last = 63 - (unsigned)__builtin_clzll(candidates);
            *object = object_in(leaf, level, number << LEVEL_BITS | last);
            if (object->start <= address)
                return true;
            candidates &= ~(UINT64_C(1) << last);
        }
    }
    return false;
}

bool objects_find(const struct objects *objects, uint64_t address, struct object *object)
{
    for (unsigned level = 0; level < LEVELS; level++)
        if (find_at_level(objects, level, address, object) &&
            address - object->start < object->size)
            return true;
    return false;
}
