/*
 * Reads fields from untrusted bytes of either byte order and any alignment. A read past the end
 * gives zeros and sets `overrun`, so that a parser checks once, when it is done.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool swapped; /* The bytes are not in the host's order. */
    bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swapped)
{
    return (struct cursor){bytes, (const uint8_t *)bytes + size, swapped, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->overrun = true;
}

/* Steps over `count` items and returns the first, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    if (__builtin_expect(size > cursor_left(cursor), 0)) {
        cursor_fail(cursor);
        memset(out, 0, size);
        return;
    }
    memcpy(out, cursor->at, size);
    cursor->at += size;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    uint16_t value;
    cursor_copy(cursor, &value, sizeof(value));
    return cursor->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value;
    cursor_copy(cursor, &value, sizeof(value));
    return cursor->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t value;
    cursor_copy(cursor, &value, sizeof(value));
    return cursor->swapped ? __builtin_bswap64(value) : value;
}

/* A text that ends in a NUL within the next `size` bytes, which are all taken. "" on failure. */
static inline const char *cursor_text(struct cursor *cursor, uint64_t size)
{
    const uint8_t *text = cursor_take(cursor, size, 1);
    if (text && memchr(text, 0, size))
        return (const char *)text;
    cursor_fail(cursor);
    return "";
}
