/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The interpreter's store buffer. Every loop has a constant bound, for the BPF verifier. */
#pragma once

#include "arch/uop/machine.h"

/* Adjacent words get adjacent slots, so that few cache lines are used. */
UOP_INLINE uint64_t shadow_first_slot(uint64_t index)
{
    return index + index / UOP_SHADOW_WORDS * 37;
}

/* The slot that holds a word or would take it; UOP_SHADOW_WORDS if there is no room. */
UOP_INLINE uint64_t shadow_slot(const struct uop_shadow *shadow, uint64_t index, bool *found)
{
    for (uint64_t probe = 0; probe < UOP_SHADOW_PROBES; probe++) {
        /* On a collision, skip the slots that adjacent words are likely to hold. */
        uint64_t slot = (shadow_first_slot(index) + probe * 139) % UOP_SHADOW_WORDS;
        *found = shadow->occupied[slot / 64] >> slot % 64 & 1;
        if (!*found || shadow->words[slot].index == index)
            return slot;
    }
    *found = false;
    return UOP_SHADOW_WORDS;
}

UOP_SEPARATE int shadow_write_word(struct uop_shadow *shadow, uint64_t index, uint64_t value,
                                   uint64_t written, uint64_t unknown)
{
    if (!shadow)
        return 0;
    bool found;
    uint64_t slot = shadow_slot(shadow, index, &found);
    if (slot >= UOP_SHADOW_WORDS) {
        shadow->lost = true;
        return 0;
    }
    struct uop_shadow_word *word = &shadow->words[slot];
    if (!found) {
        shadow->occupied[slot / 64] |= UINT64_C(1) << slot % 64;
        *word = (struct uop_shadow_word){.index = index};
    }
    word->value = (word->value & ~written) | (value & written);
    word->unknown = (word->unknown & ~written) | (unknown & written);
    word->written |= written;
    return 0;
}

/* Stores 1 to 8 bytes. `unknown` is all ones or 0. */
UOP_INLINE void shadow_write(struct uop_shadow *shadow, uint64_t address, unsigned size,
                             uint64_t value, uint64_t unknown)
{
    uint64_t mask = uop_size_mask(size), low = address % 8 * 8;
    shadow_write_word(shadow, address / 8, value << low, mask << low, unknown);
    if (low + size * 8 > 64) {
        uint64_t high = (64 - low) & 63;
        shadow_write_word(shadow, address / 8 + 1, value >> high, mask >> high, unknown);
    }
}

/* Makes any number of bytes unknown. */
UOP_SEPARATE int shadow_clobber(struct uop_shadow *shadow, uint64_t address, uint64_t size)
{
    if (!shadow)
        return 0;
    if (size <= UOP_WIDEST_ACCESS) {
        for (uint64_t done = 0; done < UOP_WIDEST_ACCESS && done < size; done += 8)
            shadow_write(shadow, address + done, size - done < 8 ? size - done : 8, 0, UINT64_MAX);
        return 0;
    }
    uint64_t count = shadow->range_count;
    if (count >= UOP_SHADOW_RANGES || address + size < address) {
        shadow->lost = true;
        return 0;
    }
    shadow->ranges[count] = (struct uop_range){address, address + size};
    shadow->range_count = count + 1;
    return 0;
}

/* A value on its way from memory to a register. */
struct shadow_bytes {
    uint64_t value;
    uint64_t unknown; /* A mask. */
};

/* Lays a word's stores over `bytes`, moved down and then up by so many bits. */
UOP_INLINE void shadow_overlay_word(const struct uop_shadow *shadow, uint64_t index, uint64_t down,
                                    uint64_t up, struct shadow_bytes *bytes)
{
    bool found;
    uint64_t slot = shadow_slot(shadow, index, &found);
    if (!found || slot >= UOP_SHADOW_WORDS)
        return;
    const struct uop_shadow_word *word = &shadow->words[slot];
    uint64_t written = word->written >> down << up;
    bytes->value = (bytes->value & ~written) | (word->value >> down << up);
    bytes->unknown = (bytes->unknown & ~written) | (word->unknown >> down << up);
}

/* A quick test, which most loads fail, of whether shadow_overlay might change anything. */
UOP_INLINE bool shadow_may_overlay(const struct uop_shadow *shadow, uint64_t address, uint64_t size)
{
    uint64_t slot = shadow_first_slot(address / 8) % UOP_SHADOW_WORDS;
    return (shadow->occupied[slot / 64] >> slot % 64 & 1) | shadow->lost | shadow->range_count |
           (address % 8 + size - 1) / 8;
}

/* Corrects 1 to 8 bytes that were read from memory by the stores made since. */
UOP_SEPARATE int shadow_overlay(const struct uop_shadow *shadow, uint64_t address, uint64_t size,
                                struct shadow_bytes *bytes)
{
    if (!shadow || !bytes)
        return 0;
    uint64_t low = address % 8 * 8;
    shadow_overlay_word(shadow, address / 8, low, 0, bytes);
    if (low + size * 8 > 64)
        shadow_overlay_word(shadow, address / 8 + 1, 0, (64 - low) & 63, bytes);
    for (unsigned i = 0; i < UOP_SHADOW_RANGES && i < shadow->range_count; i++) {
        if (address < shadow->ranges[i].end && address + size > shadow->ranges[i].start)
            bytes->unknown = UINT64_MAX;
    }
    if (shadow->lost)
        bytes->unknown = UINT64_MAX;
    return 0;
}
