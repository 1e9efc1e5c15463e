/*
 * An array of rows of 64-bit words, each of which starts with its sort key. A report by address has
 * millions, which a radix sort orders several times faster than qsort.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/intern.h"

/* Set `stride` and `key_words`, and leave the rest 0. */
struct rows {
    uint32_t stride; /* Words in a row. */
    uint32_t key_words;
    uint64_t *words;
    size_t count;
    size_t capacity;
};

/* Frees the rows, and leaves the array empty and usable. */
void rows_clear(struct rows *rows);

void rows_reserve(struct rows *rows, size_t capacity);

/* Moves the rows of `from` to the end of `rows`. */
void rows_take(struct rows *rows, struct rows *from);

static inline uint64_t *rows_at(const struct rows *rows, size_t index)
{
    return rows->words + index * rows->stride;
}

/* Returns a row to fill. */
static inline uint64_t *rows_append(struct rows *rows)
{
    if (rows->count == rows->capacity)
        rows_reserve(rows, 2 * rows->capacity + 64);
    return rows_at(rows, rows->count++);
}

static inline int compare_words(const uint64_t *left, const uint64_t *right, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++)
        if (left[at] != right[at])
            return left[at] < right[at] ? -1 : 1;
    return 0;
}

/* For so few words a loop is faster than a call of memcpy. */
static inline void copy_words(uint64_t *to, const uint64_t *from, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++) {
        to[at] = from[at];
        __asm__(""); /* Keeps the compiler from making it that call. */
    }
}

/* Ascending, and stable. */
void rows_sort(struct rows *rows);

/* The interner's keys in order, each followed by its index. */
struct rows rows_of_keys(const struct interner *interner);
