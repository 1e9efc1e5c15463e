/*
 * A sparse array of leaves: blocks of one size, zero at first, each of which describes a stretch of
 * a process's addresses. A copy shares the leaves until one side writes. Leaves that have become
 * all zeros are freed from time to time, so a pointer to one is good until the next write.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    SHADOW_SHORTCUTS = 128,
};

struct shadow {
    size_t leaf_size;
    size_t *total_bytes;         /* Counts the memory of several shadows. */
    struct directory *directory; /* NULL while there is no leaf. */
    /* Leaves that are known to be this shadow's own. */
    struct shadow_shortcut {
        uint64_t number;
        void *leaf; /* NULL for none. */
    } shortcuts[SHADOW_SHORTCUTS];
};

void shadow_init(struct shadow *shadow, size_t leaf_size, size_t *total_bytes);
void shadow_init_copy(struct shadow *shadow, struct shadow *original);

/* Frees all its memory. It may be used again. */
void shadow_clear(struct shadow *shadow);

/* NULL stands for a leaf of zeros. */
const void *shadow_read(const struct shadow *shadow, uint64_t number);

/* The leaf, made this shadow's own. */
void *shadow_write(struct shadow *shadow, uint64_t number);

/* The same if the leaf was written lately, and otherwise NULL. */
static inline void *shadow_shortcut(const struct shadow *shadow, uint64_t number)
{
    const struct shadow_shortcut *shortcut = &shadow->shortcuts[number % SHADOW_SHORTCUTS];
    return shortcut->number == number ? shortcut->leaf : NULL;
}
