/*
 * Adds up sums by packed key. A small hash table, which stays in the processor's cache, takes in
 * the frequent keys; when it fills, its rows are set aside, and sorting brings equal ones together.
 * So millions of distinct keys cost no cache miss each, as one large table would.
 *
 * A row is its key and then the start of a struct sums.
 */
#pragma once

#include "analyze/engine/rows.h"
#include "analyze/store/recording.h"
#include "util/intern.h"

enum {
    TALLY_RECENT_KEYS = 1 << 16
};

/* How many words of a struct sums a row has. */
enum sums_extent {
    SUMS_COUNTED = offsetof(struct sums, est_cost) / sizeof(uint64_t),
    SUMS_ESTIMATED = offsetof(struct sums, probed) / sizeof(uint64_t),
    SUMS_WHOLE = sizeof(struct sums) / sizeof(uint64_t),
};

static inline void sums_add_start(struct sums *sums, const struct sums *more,
                                  enum sums_extent extent)
{
    sums_add(sums, more, extent == SUMS_WHOLE);
    if (extent == SUMS_ESTIMATED) {
        sums->est_cost += more->est_cost;
        sums->accesses += more->accesses;
    }
}

struct tally {
    struct interner recent;
    uint64_t *recent_sums; /* `extent` words for each. */
    size_t recent_capacity;
    struct rows rows;
    size_t combine_at; /* The row count at which equal rows are next brought together. */
    enum sums_extent extent;
};

void tally_init(struct tally *tally, uint32_t key_words, enum sums_extent extent);
void tally_deinit(struct tally *tally);

/* For tally_add alone. */
void tally_grow(struct tally *tally);
void tally_set_aside(struct tally *tally);

/* Adds a batch. `key_words` repeats the tally's, so that a constant unrolls the loops. */
__attribute__((always_inline)) static inline void tally_add(struct tally *tally,
                                                            const uint64_t *keys,
                                                            uint32_t key_words,
                                                            const struct sums *sums, size_t count)
{
    struct interner *recent = &tally->recent;
    const size_t extent = tally->extent;
    while (tally->recent_capacity < MIN(recent->count + count, TALLY_RECENT_KEYS))
        tally_grow(tally);
    for (size_t at = 0; at < count; at++)
        interner_prefetch(recent, keys + at * key_words, key_words);
    for (size_t at = 0; at < count; at++)
        __builtin_prefetch(
            &tally->recent_sums[extent * interner_guess(recent, keys + at * key_words, key_words)]);

    for (size_t at = 0; at < count; at++) {
        bool added = false;
        uint32_t index = interner_add(recent, keys + at * key_words, key_words, &added);
        uint64_t *kept = &tally->recent_sums[extent * index];
        if (added)
            copy_words(kept, (const uint64_t *)&sums[at], extent);
        else
            sums_add_start((struct sums *)kept, &sums[at], extent);
        if (index == TALLY_RECENT_KEYS - 1)
            tally_set_aside(tally);
    }
}

/* Leaves `rows` in order, with one row for each key. Nothing may be added afterwards. */
void tally_finish(struct tally *tally);

/* Moves the rows of one finished tally into another. */
void tally_merge(struct tally *into, struct tally *from);

static inline struct sums *row_sums(const struct rows *rows, const uint64_t *row)
{
    return (struct sums *)(row + rows->key_words);
}
