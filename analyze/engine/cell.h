/* One value of a table, before it is formatted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum cell_kind {
    CELL_NONE, /* Not measured. Text tables show N/A, or `text` if that is set. */
    CELL_TEXT, /* Untrusted text, which each format escapes. */
    CELL_WORD, /* memrep's own ASCII text, which no format needs to escape. */
    CELL_INTEGER,
    CELL_REAL,
    CELL_PERCENT,
};

enum {
    ALL_DECIMALS = -1
};

struct cell {
    enum cell_kind kind;
    int decimals;
    union {
        const char *text;
        int64_t integer;
        double real;
    };
};

static inline struct cell cell_none(void)
{
    return (struct cell){CELL_NONE, .text = 0};
}

/* NULL gives no value. */
static inline struct cell cell_text(const char *text)
{
    return (struct cell){text ? CELL_TEXT : CELL_NONE, .text = text};
}

static inline struct cell cell_integer(uint64_t integer)
{
    return (struct cell){CELL_INTEGER, .integer = (int64_t)integer};
}

/* NaN gives no value. */
static inline struct cell cell_real(enum cell_kind kind, int decimals, double real)
{
    return __builtin_isfinite(real) ? (struct cell){kind, decimals, .real = real} : cell_none();
}

/* Appends the digits of an integer, a real or a percentage, without a unit. */
void cell_append_number(GString *out, struct cell cell);
/* Appends any cell for use in a sentence. Text is not escaped. */
void cell_append(GString *out, struct cell cell);

/* Lengthens `text`, and returns the new bytes to fill. Cheaper than a GString call for each cell.
 */
static inline char *text_extend(GString *text, size_t length)
{
    size_t start = text->len;
    if (start + length < text->allocated_len)
        text->str[text->len += length] = '\0';
    else
        g_string_set_size(text, start + length);
    return text->str + start;
}
