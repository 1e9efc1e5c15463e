#include "util/intern.h"

#include <glib.h>
#include <string.h>

enum {
    FIRST_SLOTS = 64,
    FRESH_US = 5 * G_USEC_PER_SEC,
    FEW_KEYS = 4096,
};

/* The table is kept at most half full. */
static size_t key_capacity(const struct interner *interner)
{
    return ((size_t)interner->slot_mask + 1) / 2;
}

void interner_init(struct interner *interner, uint32_t width)
{
    *interner = (struct interner){.width = width, .slot_mask = FIRST_SLOTS - 1};
    interner->slots = g_new0(uint64_t, FIRST_SLOTS);
    interner->keys = g_new(uint64_t, key_capacity(interner) * MAX(width, 1));
}

void interner_deinit(struct interner *interner)
{
    g_free(interner->slots);
    g_free(interner->keys);
}

void interner_clear(struct interner *interner)
{
    memset(interner->slots, 0, ((size_t)interner->slot_mask + 1) * sizeof(uint64_t));
    interner->count = 0;
    if (interner->fresh_until_us)
        interner_enable_expiry(interner);
}

void interner_enable_expiry(struct interner *interner)
{
    interner->fresh_until_us = g_get_monotonic_time() + FRESH_US;
}

bool interner_has_aged(const struct interner *interner)
{
    return interner->count >= FEW_KEYS && g_get_monotonic_time() > interner->fresh_until_us;
}

static void place(struct interner *interner, uint64_t slot)
{
    uint32_t at = (uint32_t)(slot >> 32);
    while (interner->slots[at & interner->slot_mask])
        at++;
    interner->slots[at & interner->slot_mask] = slot;
}

static void grow(struct interner *interner)
{
    size_t old_count = (size_t)interner->slot_mask + 1;
    g_autofree uint64_t *old_slots = interner->slots;

    interner->slot_mask = (uint32_t)(2 * old_count - 1);
    interner->slots = g_new0(uint64_t, 2 * old_count);
    interner->keys =
        g_renew(uint64_t, interner->keys, key_capacity(interner) * MAX(interner->width, 1));
    for (size_t at = 0; at < old_count; at++)
        if (old_slots[at])
            place(interner, old_slots[at]);
}

uint32_t interner_insert(struct interner *interner, const uint64_t *key, uint32_t hash)
{
    if (interner->count == key_capacity(interner))
        grow(interner);
    uint32_t index = interner->count++;
    memcpy(interner->keys + (size_t)index * interner->width, key, interner->width * sizeof(*key));
    place(interner, (uint64_t)hash << 32 | (index + 1));
    return index;
}
