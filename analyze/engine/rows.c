#include "analyze/engine/rows.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "util/huge_pages.h"

enum {
    DIGIT_BITS = 8,
    BUCKETS = 1 << DIGIT_BITS,
    FEW_ROWS = 24,
};

void rows_clear(struct rows *rows)
{
    g_clear_pointer(&rows->words, g_free);
    rows->count = rows->capacity = 0;
}

void rows_reserve(struct rows *rows, size_t capacity)
{
    if (capacity <= rows->capacity)
        return;
    rows->words = g_realloc_n(rows->words, capacity, rows->stride * sizeof(uint64_t));
    rows->capacity = capacity;
    huge_pages_request(rows->words, capacity * rows->stride * sizeof(uint64_t));
}

void rows_take(struct rows *rows, struct rows *from)
{
    if (!from->count)
        return;
    rows_reserve(rows, rows->count + from->count);
    memcpy(rows_at(rows, rows->count), from->words, from->count * from->stride * sizeof(uint64_t));
    rows->count += from->count;
    rows_clear(from);
}

/* Writes the rows of `from` to `to`, in order. */
static void sort_few(const struct rows *shape, const uint64_t *from, uint64_t *to, size_t count,
                     uint32_t word)
{
    const uint32_t stride = shape->stride;
    uint8_t order[FEW_ROWS];
    for (size_t next = 0; next < count; next++) {
        size_t at = next;
        for (; at && compare_words(from + order[at - 1] * stride + word,
                                   from + next * stride + word, shape->key_words - word) > 0;
             at--)
            order[at] = order[at - 1];
        order[at] = (uint8_t)next;
    }
    for (size_t at = 0; at < count; at++)
        copy_words(to + at * stride, from + order[at] * stride, stride);
}

/* The bits of the first word, from `*word` on, in which the rows differ; 0 if they are equal. */
static uint64_t find_difference(const struct rows *shape, const uint64_t *rows, size_t count,
                                uint32_t *word)
{
    for (; *word < shape->key_words; ++*word) {
        const uint64_t *column = rows + *word;
        uint64_t differing = 0;
        for (size_t at = 1; at < count; at++)
            differing |= column[at * shape->stride] ^ column[0];
        if (differing)
            return differing;
    }
    return 0;
}

/* Sorts rows that agree before `word`. Each pass moves them between `rows` and `spare`. */
static void sort_range(const struct rows *shape, uint64_t *rows, uint64_t *spare, size_t count,
                       uint32_t word, bool ends_in_spare)
{
    const uint32_t stride = shape->stride;
    if (count <= FEW_ROWS) {
        sort_few(shape, rows, spare, count, word);
        if (!ends_in_spare)
            memcpy(rows, spare, count * stride * sizeof(*rows));
        return;
    }
    uint64_t differing = find_difference(shape, rows, count, &word);
    if (!differing) {
        if (ends_in_spare)
            memcpy(spare, rows, count * stride * sizeof(*rows));
        return;
    }

    int shift = MAX(64 - DIGIT_BITS - __builtin_clzll(differing), 0);
    size_t ends[BUCKETS + 1] = {0};
    for (size_t at = 0; at < count; at++)
        ends[1 + (rows[at * stride + word] >> shift) % BUCKETS]++;
    for (size_t bucket = 1; bucket < BUCKETS; bucket++)
        ends[bucket] += ends[bucket - 1];
    for (const uint64_t *row = rows; row < rows + count * stride; row += stride)
        copy_words(spare + ends[(row[word] >> shift) % BUCKETS]++ * stride, row, stride);

    for (size_t bucket = 0, first = 0; bucket < BUCKETS; first = ends[bucket++])
        if (ends[bucket] > first)
            sort_range(shape, spare + first * stride, rows + first * stride, ends[bucket] - first,
                       word, !ends_in_spare);
}

void rows_sort(struct rows *rows)
{
    if (rows->count < 2)
        return;
    g_autofree uint64_t *spare = g_new(uint64_t, rows->count * rows->stride);
    huge_pages_request(spare, rows->count * rows->stride * sizeof(*spare));
    sort_range(rows, rows->words, spare, rows->count, 0, false);
}

struct rows rows_of_keys(const struct interner *interner)
{
    struct rows rows = {.stride = interner->width + 1, .key_words = interner->width};
    rows_reserve(&rows, interner->count);
    for (uint32_t index = 0; index < interner->count; index++) {
        uint64_t *row = rows_append(&rows);
        copy_words(row, interner_key(interner, index), interner->width);
        row[interner->width] = index;
    }
    rows_sort(&rows);
    return rows;
}
