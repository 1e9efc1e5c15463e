#include "analyze/engine/tally.h"

enum {
    /* Below this, the memory that equal rows waste is not worth a second sort. */
    FIRST_COMBINE_AT = 1 << 21
};

void tally_init(struct tally *tally, uint32_t key_words, enum sums_extent extent)
{
    *tally = (struct tally){
        .rows = {.stride = key_words + extent, .key_words = key_words},
        .combine_at = FIRST_COMBINE_AT,
        .extent = extent,
    };
    interner_init(&tally->recent, key_words);
}

void tally_deinit(struct tally *tally)
{
    interner_deinit(&tally->recent);
    g_free(tally->recent_sums);
    rows_clear(&tally->rows);
}

void tally_grow(struct tally *tally)
{
    tally->recent_capacity = MAX(2 * tally->recent_capacity, 64);
    tally->recent_sums =
        g_renew(uint64_t, tally->recent_sums, tally->recent_capacity * tally->extent);
}

static void add_row(const struct tally *tally, uint64_t *row, const uint64_t *more)
{
    sums_add_start(row_sums(&tally->rows, row), row_sums(&tally->rows, more), tally->extent);
}

static void combine(struct tally *tally)
{
    struct rows *rows = &tally->rows;
    size_t kept = 0;
    rows_sort(rows);
    for (size_t at = 0; at < rows->count; at++) {
        const uint64_t *row = rows_at(rows, at);
        if (kept && !compare_words(rows_at(rows, kept - 1), row, rows->key_words))
            add_row(tally, rows_at(rows, kept - 1), row);
        else
            copy_words(rows_at(rows, kept++), row, rows->stride);
    }
    rows->count = kept;
    tally->combine_at = MAX(tally->combine_at, 3 * kept);
}

void tally_set_aside(struct tally *tally)
{
    struct rows *rows = &tally->rows;
    if (rows->count >= tally->combine_at)
        combine(tally);
    for (uint32_t at = 0; at < tally->recent.count; at++) {
        uint64_t *row = rows_append(rows);
        copy_words(row, interner_key(&tally->recent, at), rows->key_words);
        copy_words(row + rows->key_words, &tally->recent_sums[(size_t)at * tally->extent],
                   tally->extent);
    }
    interner_clear(&tally->recent);
}

void tally_finish(struct tally *tally)
{
    tally_set_aside(tally);
    g_clear_pointer(&tally->recent_sums, g_free);
    combine(tally);
}

void tally_merge(struct tally *into, struct tally *from)
{
    const struct rows *left = &into->rows, *right = &from->rows;
    struct rows merged = {.stride = left->stride, .key_words = left->key_words};
    if (!right->count)
        return;

    rows_reserve(&merged, left->count + right->count);
    for (size_t a = 0, b = 0; a < left->count || b < right->count;) {
        int order = a == left->count ? 1
                    : b == right->count
                        ? -1
                        : compare_words(rows_at(left, a), rows_at(right, b), merged.key_words);
        uint64_t *row = rows_append(&merged);
        copy_words(row, order <= 0 ? rows_at(left, a++) : rows_at(right, b++), merged.stride);
        if (!order)
            add_row(into, row, rows_at(right, b++));
    }
    rows_clear(&from->rows);
    rows_clear(&into->rows);
    into->rows = merged;
}
