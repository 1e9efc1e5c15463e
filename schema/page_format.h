/* How SQLite lays a table out in a file: https://sqlite.org/fileformat2.html */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

#include "schema/sample_rows.h"

enum {
    /* In the file's header. */
    FILE_HEADER_SIZE = 100,
    PAGE_SIZE_AT = 16,
    READ_VERSION_AT = 19,
    CHANGE_COUNT_AT = 24,
    PAGE_COUNT_AT = 28,
    PAGE_COUNT_VALID_FOR_AT = 92, /* Repeats the change count. */
    VERSION_WITHOUT_LOG = 1,
    VERSION_WITH_LOG = 2,

    /* The page that has this byte holds nothing. */
    LOCK_BYTE_AT = 1 << 30,

    /* In a page's header. */
    INTERIOR_PAGE = 5,
    LEAF_PAGE = 13,
    CELL_COUNT_AT = 3,
    CONTENT_START_AT = 5,
    LAST_CHILD_AT = 8,
    INTERIOR_CELLS_AT = 12,
    LEAF_CELLS_AT = 8,
    CHILD_SIZE = 4,

    /* The types of a record's values. Those from 1 to 6 are integers of 1 to 4, 6 and 8 bytes. */
    NULL_TYPE = 0,
    REAL_TYPE = 7,
    ZERO_TYPE = 8,
    ONE_TYPE = 9,
    FIRST_TYPE_WITH_LENGTH = 12,

    /* A sample starts with its header's size, the id's type, and the other columns' types. */
    FIRST_TYPE_AT = 2,
    SAMPLE_HEADER_SIZE = FIRST_TYPE_AT + SAMPLE_COLUMNS,
    LONGEST_SAMPLE = SAMPLE_HEADER_SIZE + 8 * SAMPLE_COLUMNS,
};

/* Of 1 to 8 bytes. It touches all 8. */
static inline uint64_t read_big_endian(const uint8_t *bytes, unsigned size)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return GUINT64_FROM_BE(word) >> (64 - 8 * size);
}

/* Where the page's array of 16-bit offsets to its cells starts. */
static inline size_t page_cells_at(const uint8_t *page)
{
    return *page == LEAF_PAGE ? LEAF_CELLS_AT : INTERIOR_CELLS_AT;
}

/* SQLite checks that it is a power of two. 1 stands for 65536. */
static inline uint32_t file_page_size(const uint8_t *header)
{
    return (uint32_t)header[PAGE_SIZE_AT] << 8 | (uint32_t)header[PAGE_SIZE_AT + 1] << 16;
}
