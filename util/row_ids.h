/* Gives each distinct key the id of a row, from 1. */
#pragma once

#include <glib.h>

#include "util/intern.h"

/* An interner that forgets old keys to bound its memory, while its row ids keep counting. */
struct row_ids {
    struct interner interner;
    uint32_t forgotten; /* The rows before those that the interner knows. */
};

enum {
    MOST_REMEMBERED = 1 << 21,
};

static inline void row_ids_forget(struct row_ids *ids)
{
    ids->forgotten += ids->interner.count;
    interner_clear(&ids->interner);
}

static inline uint32_t row_ids_add(struct row_ids *ids, const uint64_t *key, uint32_t width,
                                   bool *added)
{
    if (G_UNLIKELY(ids->interner.count >= MOST_REMEMBERED / width ||
                   interner_is_stale(&ids->interner)))
        row_ids_forget(ids);
    return ids->forgotten + interner_add(&ids->interner, key, width, added) + 1;
}
