#include "record/heap/objects.h"

#include <glib.h>
#include <string.h>

#include "record/heap/protocol.h"
#include "util/intern.h"

enum {
    SMALLEST_CELL_BITS = 3, /* No allocator aligns to less than 8 bytes. */
    LEVEL_BITS = 6,
    LEVELS = 6, /* Up to objects of 512 GiB. */
    SIZE_BITS = SMALLEST_CELL_BITS + LEVELS * LEVEL_BITS,
    SMALL_LEVELS = 2,
    FIRST_CAPACITY = 2,
    SHORTCUTS = 1024,
    FIRST_SWEEP = 1 << 12,
    SLOT_BYTES = 40, /* What a leaf costs in the directory and in malloc. */
};

G_STATIC_ASSERT(HEAP_LARGE_OBJECT == 1 << (SMALLEST_CELL_BITS + SMALL_LEVELS * LEVEL_BITS));

struct entry {
    uint64_t size;       /* Above SIZE_BITS, the rest of the offset. */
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
};

/* A leaf that is known to be this table's own. */
struct shortcut {
    uint64_t key;
    struct leaf *leaf; /* NULL for none. */
};

struct objects {
    struct shortcut shortcuts[SHORTCUTS];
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

static struct leaf **leaf_slot(struct level *level, uint64_t number, struct object_budget *budget)
{
    bool added;
    uint32_t index = interner_add(&level->numbers, &number, 1, &added);
    if (added) {
        g_ptr_array_add(level->leaves, NULL);
        budget->bytes += SLOT_BYTES;
    }
    return (struct leaf **)&level->leaves->pdata[index];
}

static inline const struct leaf *find_leaf(const struct level *level, uint64_t number)
{
    uint32_t index;
    return level && interner_find(&level->numbers, &number, 1, &index) ? level->leaves->pdata[index]
                                                                       : NULL;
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

static inline uint64_t shortcut_key(unsigned level, uint64_t number)
{
    return number + ((uint64_t)level << 60) + (uint64_t)level * (SHORTCUTS / LEVELS);
}

static inline struct leaf *take_shortcut(const struct objects *objects, unsigned level,
                                         uint64_t number)
{
    uint64_t key = shortcut_key(level, number);
    const struct shortcut *shortcut = &objects->shortcuts[key % SHORTCUTS];
    return shortcut->key == key ? shortcut->leaf : NULL;
}

static void forget_shortcuts(struct objects *objects)
{
    memset(objects->shortcuts, 0, sizeof(objects->shortcuts));
}

/* The leaf, made this table's own, with room for one more entry if it `grows`. */
static struct leaf *own_leaf(struct objects *objects, unsigned at_level, uint64_t number,
                             bool grows)
{
    struct level *level = objects->levels[at_level];
    if (!level || level->references > 1 || level->leaves->len > level->sweep_at) {
        level = objects->levels[at_level] = level_replace(level, objects->budget);
        forget_shortcuts(objects);
    }
    struct leaf **slot = leaf_slot(level, number, objects->budget), *old = *slot;
    if (!old || old->references > 1 || grows)
        *slot = leaf_replace(old, old ? old->capacity << grows : FIRST_CAPACITY, objects->budget);
    uint64_t key = shortcut_key(at_level, number);
    objects->shortcuts[key % SHORTCUTS] = (struct shortcut){key, *slot};
    return *slot;
}

struct objects *objects_create(struct object_budget *budget)
{
    struct objects *objects = g_new0(struct objects, 1);
    objects->budget = budget;
    return objects;
}

void objects_forget(struct objects *objects, bool small_only)
{
    forget_shortcuts(objects);
    for (unsigned level = 0; level < (small_only ? SMALL_LEVELS : LEVELS); level++)
        level_release(g_steal_pointer(&objects->levels[level]), objects->budget);
}

void objects_destroy(struct objects *objects)
{
    if (objects)
        objects_forget(objects, false);
    g_free(objects);
}

struct objects *objects_copy(struct objects *objects)
{
    forget_shortcuts(objects);
    for (unsigned level = 0; level < LEVELS; level++)
        if (objects->levels[level])
            objects->levels[level]->references++;
    return g_memdup2(objects, sizeof(*objects));
}

/* Gives the cell an entry. Returns its leaf, or NULL if there is no room. */
static __attribute__((noinline)) struct leaf *make_entry(struct objects *objects, unsigned level,
                                                         uint64_t cell)
{
    uint64_t number = cell >> LEVEL_BITS, bit = UINT64_C(1) << cell % 64;
    struct leaf *leaf = take_shortcut(objects, level, number);
    /* Small objects stop short of the limit, so that they cannot crowd out the large. */
    const struct object_budget *budget = objects->budget;
    if (budget->bytes >= budget->limit - (level < SMALL_LEVELS ? budget->limit / 8 : 0)) {
        const struct leaf *found = find_leaf(objects->levels[level], number);
        if (!found || !(found->cells & bit))
            return NULL;
    }
    leaf = leaf ?: own_leaf(objects, level, number, false);
    if (leaf->cells & bit)
        return leaf;
    unsigned count = count_bits(leaf->cells), rank = count_bits(leaf->cells & (bit - 1));
    if (count == leaf->capacity)
        leaf = own_leaf(objects, level, number, true);
    if (rank < count)
        memmove(leaf->entries + rank + 1, leaf->entries + rank,
                (count - rank) * sizeof(struct entry));
    leaf->cells |= bit;
    return leaf;
}

void objects_add(struct objects *objects, uint64_t start, uint64_t size, uint32_t site)
{
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(size | 1 << SMALLEST_CELL_BITS);
    unsigned level = MIN((top_bit - SMALLEST_CELL_BITS) / LEVEL_BITS, LEVELS);
    uint64_t cell = start >> cell_bits(level), bit = UINT64_C(1) << cell % 64;
    struct leaf *leaf = take_shortcut(objects, level, cell >> LEVEL_BITS);
    if (G_UNLIKELY(!leaf || !(leaf->cells & bit)))
        leaf = level < LEVELS ? make_entry(objects, level, cell) : NULL;
    if (!leaf) {
        objects->budget->refused++;
        return;
    }
    uint64_t offset = start - (cell << cell_bits(level));
    leaf->entries[count_bits(leaf->cells & (bit - 1))] =
        (struct entry){size | offset >> 32 << SIZE_BITS, (uint32_t)offset, site};
    leaf->live |= bit;
}

static inline struct object object_in(const struct leaf *leaf, unsigned level, uint64_t cell)
{
    const struct entry *entry =
        &leaf->entries[count_bits(leaf->cells & ((UINT64_C(1) << cell % 64) - 1))];
    uint64_t offset = entry->size >> SIZE_BITS << 32 | entry->offset_low;
    return (struct object){(cell << cell_bits(level)) + offset,
                           entry->size % (UINT64_C(1) << SIZE_BITS), entry->site};
}

static inline bool remove_at_level(struct objects *objects, unsigned level, uint64_t start)
{
    uint64_t cell = start >> cell_bits(level), bit = UINT64_C(1) << cell % 64;
    struct leaf *own = take_shortcut(objects, level, cell >> LEVEL_BITS);
    const struct leaf *leaf = own ?: find_leaf(objects->levels[level], cell >> LEVEL_BITS);
    if (!leaf || !(leaf->live & bit) || (level && object_in(leaf, level, cell).start != start))
        return false;
    (own ?: own_leaf(objects, level, cell >> LEVEL_BITS, false))->live &= ~bit;
    return true;
}

void objects_remove(struct objects *objects, uint64_t start)
{
    if (remove_at_level(objects, 0, start))
        return;
    for (unsigned level = 1; level < LEVELS && !remove_at_level(objects, level, start); level++)
        continue;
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
