/*
 * Gives each distinct key of a fixed number of 64-bit words a dense index: 0, 1, 2... in order of
 * first appearance. This is the per-sample hash table: GHashTable's allocation and indirect calls
 * for each key cost several times as much. Callers keep their values in arrays, by index.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct interner {
    uint64_t *keys;  /* `count` keys of `width` words each. */
    uint64_t *slots; /* The hash's high half above index + 1; 0 where free. */
    uint32_t width;
    uint32_t count;
    uint32_t slot_mask;
    int64_t fresh_until_us; /* 0 unless its keys expire. */
};

void interner_init(struct interner *interner, uint32_t width);
void interner_deinit(struct interner *interner);

/* Forgets every key. Indices start from 0 again. */
void interner_clear(struct interner *interner);

/*
 * For keys that fall out of use during a recording, as threads and allocations do. The interner
 * becomes stale once it holds many keys and some are old; its owner should then clear it.
 */
void interner_enable_expiry(struct interner *interner);
bool interner_has_aged(const struct interner *interner);

static inline bool interner_is_stale(const struct interner *interner)
{
    return interner->fresh_until_us && interner_has_aged(interner);
}

/* For interner_add alone: stores a key that is not yet there. */
uint32_t interner_insert(struct interner *interner, const uint64_t *key, uint32_t hash);

static inline const uint64_t *interner_key(const struct interner *interner, uint32_t index)
{
    return interner->keys + (size_t)index * interner->width;
}

static inline uint32_t interner_hash(const uint64_t *key, uint32_t width)
{
    uint64_t mixed = 0;
#pragma GCC unroll 4
    for (uint32_t word = 0; word < width; word++)
        mixed = ((mixed >> 29) ^ mixed ^ key[word]) * 0x9e3779b97f4a7c15;
    return (uint32_t)((((mixed >> 32) ^ mixed) * 0xd6e8feb86659fd93) >> 32);
}

/* Unless it is inlined first, gcc takes a function that only prefetches for one without effect. */
#define PREFETCHING static inline __attribute__((always_inline))

/* Prefetches the key's slot, so that the cache misses of a batch of look-ups overlap. */
PREFETCHING void interner_prefetch(const struct interner *interner, const uint64_t *key,
                                   uint32_t width)
{
    __builtin_prefetch(&interner->slots[interner_hash(key, width) & interner->slot_mask]);
}

/* The second step: prefetches the key that the slot points to, and returns its index or 0. */
PREFETCHING uint32_t interner_guess(const struct interner *interner, const uint64_t *key,
                                    uint32_t width)
{
    uint32_t stored = (uint32_t)interner->slots[interner_hash(key, width) & interner->slot_mask];
    uint32_t index = stored - (stored != 0);
    __builtin_prefetch(interner->keys + (size_t)index * width);
    return index;
}

/* Whether the key is there. `width` repeats the table's, so that a constant unrolls the loops. */
static inline bool interner_find(const struct interner *interner, const uint64_t *key,
                                 uint32_t width, uint32_t *index)
{
    uint32_t hash = interner_hash(key, width);
    for (uint32_t at = hash;; at++) {
        uint64_t slot = interner->slots[at & interner->slot_mask];
        if (!slot)
            return false;
        if (slot >> 32 != hash)
            continue;
        *index = (uint32_t)slot - 1;
        const uint64_t *stored = interner->keys + (size_t)*index * width;
        uint64_t difference = 0;
#pragma GCC unroll 4
        for (uint32_t word = 0; word < width; word++)
            difference |= stored[word] ^ key[word];
        if (!difference)
            return true;
    }
}

/* Returns the key's index. */
static inline uint32_t interner_add(struct interner *interner, const uint64_t *key, uint32_t width,
                                    bool *added)
{
    uint32_t index;
    *added = !interner_find(interner, key, width, &index);
    return *added ? interner_insert(interner, key, interner_hash(key, width)) : index;
}
