/*
 * Packs the values of a query's key parts into a few 64-bit words for each sample. Samples with
 * equal words belong to one row, the words sort as tied rows do, and a row's values are read back
 * from them. A part that is the same for every sample takes no room.
 */
#pragma once

#include "analyze/engine/keys.h"
#include "analyze/engine/rows.h"

/* One part's place: a bit for NULL at `offset` from the first word's top, then `bits` of value. */
struct slot {
    const struct field *field;
    unsigned order;
    uint32_t offset;
    uint32_t bits;
    struct datum constant; /* If `bits` is 0. */
};

/* The packed bits of all parts that depend on one input alone, precomputed for each of its ids. */
struct patterns {
    enum input input;
    uint64_t *words;
    uint32_t id_limit; /* The pattern at this index is for ids that lead nowhere. */
};

struct packing {
    GArray *slots;
    uint32_t bits;
    uint32_t key_bits; /* Those before the slots of measures. */
    uint32_t words;
    unsigned inputs;
    struct patterns patterns[INPUTS];
    size_t pattern_count;
    GPtrArray *computed; /* The slots that no pattern covers. */
};

/* The first `reserved_bits` are the caller's, and are packed as 0. */
void packing_init(struct packing *packing, uint32_t reserved_bits);
void packing_deinit(struct packing *packing);

/* Slots are numbered in the order that they are added. */
bool packing_add(struct packing *packing, struct recording *recording, struct part part,
                 GError **error);

/* The first slot of that field; NULL if there is none. */
const struct slot *packing_find(const struct packing *packing, const struct field *field);

/* Call after the last packing_add. */
void packing_finish(struct packing *packing);

/* Prefetches what packing these samples will look up. */
void packing_foresee(const struct packing *packing, const struct sample *samples, size_t count);

static inline const struct slot *packing_slot(const struct packing *packing, size_t index)
{
    return &g_array_index(packing->slots, struct slot, index);
}

static inline uint32_t bits_to_hold(uint64_t largest)
{
    return 64 - (uint32_t)__builtin_clzll(largest | 1);
}

/* Takes 1 to 64 bits, and may access the word after the last of them. */
static inline void put_bits(uint64_t *words, uint32_t offset, uint32_t bits, uint64_t value)
{
    uint64_t top = value << (64 - bits);
    words[offset / 64] |= top >> offset % 64;
    words[offset / 64 + 1] |= top << 1 << (63 - offset % 64);
}

static inline uint64_t get_bits(const uint64_t *words, uint32_t offset, uint32_t bits)
{
    uint64_t top = words[offset / 64] << offset % 64;
    if (offset % 64 + bits > 64)
        top |= words[offset / 64 + 1] >> (64 - offset % 64);
    return top >> (64 - bits);
}

static inline bool null_comes_last(const struct slot *slot)
{
    return !(slot->order & DESCENDING) != !(slot->order & NULL_IS_LARGEST);
}

static inline void slot_put(const struct slot *slot, struct maybe fact, uint64_t *words)
{
    put_bits(words, slot->offset, 1, fact.known != null_comes_last(slot));
    put_bits(words, slot->offset + 1, slot->bits,
             slot->order & DESCENDING ? ~fact.value : fact.value);
}

/* For a slot that has bits. */
static inline struct maybe slot_get(const struct slot *slot, const uint64_t *words)
{
    uint64_t value = get_bits(words, slot->offset + 1, slot->bits);
    if (slot->order & DESCENDING)
        value ^= UINT64_MAX >> (64 - slot->bits);
    return (struct maybe){value, get_bits(words, slot->offset, 1) != null_comes_last(slot)};
}

static inline struct datum slot_datum(const struct slot *slot, const uint64_t *words)
{
    return slot->bits ? field_explain(slot->field, slot_get(slot, words)) : slot->constant;
}

/* Adds the sample's bits to `words`, which has a spare word at its end. */
static inline void packing_pack(const struct packing *packing, const struct sample *sample,
                                uint64_t *words, uint32_t word_count)
{
    for (size_t at = 0; at < packing->pattern_count; at++) {
        const struct patterns *patterns = &packing->patterns[at];
        struct maybe id = sample->inputs[patterns->input];
        size_t index = id.known ? MIN(id.value, patterns->id_limit) : patterns->id_limit;
        for (uint32_t word = 0; word < word_count; word++)
            words[word] |= patterns->words[index * word_count + word];
    }
    for (guint at = 0; at < packing->computed->len; at++) {
        const struct slot *slot = packing->computed->pdata[at];
        slot_put(slot, slot->field->compute(slot->field, sample), words);
    }
}
