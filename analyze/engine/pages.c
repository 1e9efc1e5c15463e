#include "analyze/engine/pages.h"

#include <string.h>

enum {
    /* In the file's header. */
    FILE_HEADER_SIZE = 100,
    PAGE_SIZE_AT = 16,
    READ_VERSION_AT = 19,
    VERSION_WITHOUT_LOG = 1,

    /* In a page's header. */
    INTERIOR_PAGE = 5,
    LEAF_PAGE = 13,
    CELL_COUNT_AT = 3,
    LAST_CHILD_AT = 8,
    INTERIOR_CELLS_AT = 12,
    LEAF_CELLS_AT = 8,
    CHILD_SIZE = 4,

    /* A record starts with its header's size, the id's type, and the other columns' types. */
    FIRST_TYPE_AT = 2,
    RECORD_HEADER_SIZE = FIRST_TYPE_AT + INPUT_ID,
    LONGEST_RECORD = RECORD_HEADER_SIZE + 8 * INPUT_ID,

    LEVELS = 6,
    /* Neighbouring leaves mostly follow each other in the file. The largest page also fits. */
    WINDOW_SIZE = 1 << 16,
    /* Whatever a page's 16-bit counts and offsets point at is within this much past its window. */
    WINDOW_SLACK = (2 << 16) + 256,
};

/* How to get a value from the 8 bytes at its start. All zeros for a type that is not read here. */
static const struct serial_type {
    uint64_t mask;
    uint8_t size, shift, constant;
    bool readable;
} serial_types[256] = {
    [0] = {.readable = true},
    [1] = {UINT64_MAX, 1, 56, 0, true},
    [2] = {UINT64_MAX, 2, 48, 0, true},
    [3] = {UINT64_MAX, 3, 40, 0, true},
    [4] = {UINT64_MAX, 4, 32, 0, true},
    [5] = {UINT64_MAX, 6, 16, 0, true},
    [6] = {UINT64_MAX, 8, 0, 0, true},
    [8] = {.readable = true},
    [9] = {.constant = 1, .readable = true},
};

struct window {
    uint32_t first_page;
    uint32_t page_count;
    uint8_t *bytes;
};

struct pages {
    sqlite3_file *file;
    struct page_layout layout;
    unsigned inputs;
    struct window windows[LEVELS]; /* By depth in the tree. */
};

static sqlite3_file *file_of(const struct connection *connection)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(connection->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file;
}

bool page_layout_find(struct reader *reader, struct page_layout *layout, GError **error)
{
    struct connection *connection = &reader->connections[0];
    g_autoptr(sqlite3_stmt) table = reader_prepare(
        connection, SQL_ON_TABLES,
        "SELECT max(rootpage) FROM sqlite_master WHERE type = 'table' AND name = 'raw_sample' "
        "AND sql GLOB 'CREATE TABLE raw_sample *' AND instr(?1, sql)",
        error);
    if (!table)
        return false;
    sqlite3_bind_text(table, 1, schema_tables_sql, -1, SQLITE_STATIC);
    if (sqlite3_step(table) != SQLITE_ROW)
        return reader_fail(connection, SQL_ON_TABLES, error);

    sqlite3_file *file = file_of(connection);
    uint8_t header[FILE_HEADER_SIZE] = {0};
    bool is_plain = !file->pMethods->xRead(file, header, sizeof(header), 0) &&
                    header[READ_VERSION_AT] == VERSION_WITHOUT_LOG;
    /* SQLite has checked that it is a power of two. 1 stands for 65536. */
    uint32_t page_size = (uint32_t)header[PAGE_SIZE_AT] << 8 | (uint32_t)header[PAGE_SIZE_AT + 1]
                                                                   << 16;
    *layout =
        (struct page_layout){is_plain ? (uint32_t)sqlite3_column_int64(table, 0) : 0, page_size};
    return true;
}

struct pages *pages_create(struct connection *connection, struct page_layout layout,
                           unsigned inputs)
{
    struct pages pages = {.file = file_of(connection), .layout = layout, .inputs = inputs};
    return g_memdup2(&pages, sizeof(pages));
}

void pages_destroy(struct pages *pages)
{
    for (size_t level = 0; level < LEVELS; level++)
        g_free(pages->windows[level].bytes);
    g_free(pages);
}

/* NULL if it cannot be read. Past the file's end there are zeros. */
static const uint8_t *load_page(struct pages *pages, struct window *window, uint32_t number)
{
    size_t size = pages->layout.page_size;
    if (number - window->first_page >= window->page_count) {
        if (!window->bytes)
            window->bytes = g_malloc0(WINDOW_SIZE + WINDOW_SLACK);
        int status =
            pages->file->pMethods->xRead(pages->file, window->bytes, WINDOW_SIZE,
                                         (sqlite3_int64)(number - 1) * (sqlite3_int64)size);
        window->first_page = number;
        window->page_count = !status || status == SQLITE_IOERR_SHORT_READ ? WINDOW_SIZE / size : 0;
    }
    return window->page_count ? window->bytes + (number - window->first_page) * size : NULL;
}

static inline uint64_t read_big_endian(const uint8_t *bytes, unsigned size)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return GUINT64_FROM_BE(word) >> (64 - 8 * size);
}

/* UINT64_MAX for a size or an id that no recording has. */
static inline uint64_t take_number(const uint8_t **at)
{
    uint64_t id = 0;
    for (int length = 0; length < 5; length++) {
        uint8_t byte = *(*at)++;
        id = id << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return id;
    }
    return UINT64_MAX;
}

static inline const uint8_t *cell_at(const uint8_t *page, size_t index)
{
    size_t cells = *page == LEAF_PAGE ? LEAF_CELLS_AT : INTERIOR_CELLS_AT;
    return page + read_big_endian(page + cells + 2 * index, 2);
}

/* The index of the first cell whose id is at least `id`. */
static size_t find_cell(const uint8_t *page, uint64_t id)
{
    size_t low = 0, high = read_big_endian(page + CELL_COUNT_AT, 2);
    while (low < high) {
        size_t middle = (low + high) / 2;
        const uint8_t *at = cell_at(page, middle);
        if (*page == LEAF_PAGE)
            take_number(&at); /* The record's size. */
        else
            at += CHILD_SIZE;
        if (take_number(&at) < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const uint8_t *find_leaf(struct pages *pages, uint64_t id)
{
    uint32_t number = pages->layout.root;
    for (size_t level = 0; level < LEVELS && number; level++) {
        const uint8_t *page = load_page(pages, &pages->windows[level], number);
        if (!page || *page != INTERIOR_PAGE)
            return page && *page == LEAF_PAGE ? page : NULL;
        size_t index = find_cell(page, id);
        bool is_last = index == read_big_endian(page + CELL_COUNT_AT, 2);
        number = read_big_endian(is_last ? page + LAST_CHILD_AT : cell_at(page, index), CHILD_SIZE);
    }
    return NULL;
}

static inline bool read_record(const uint8_t *record, size_t size, unsigned inputs,
                               struct sample *sample)
{
    const uint8_t *value = record + RECORD_HEADER_SIZE;
    bool readable = record[0] == RECORD_HEADER_SIZE && !record[1];
#pragma GCC unroll 16
    for (enum input input = 0; input < INPUT_ID; input++) {
        if (!(inputs >> input))
            break;
        uint8_t code = record[FIRST_TYPE_AT + input];
        const struct serial_type *type = &serial_types[code];
        if (inputs & INPUT_BIT(input)) {
            uint64_t number = (uint64_t)((int64_t)read_big_endian(value, 8) >> type->shift);
            sample->inputs[input] = (struct maybe){(number & type->mask) | type->constant, code};
        }
        value += type->size;
        readable &= type->readable;
    }
    return readable && value <= record + size;
}

size_t pages_read(struct pages *pages, uint64_t *next_id, uint64_t end_id, struct sample *samples,
                  size_t room)
{
    uint64_t next = *next_id;
    const uint8_t *page = find_leaf(pages, next);
    if (!page)
        return 0;
    const uint8_t *page_end = page + pages->layout.page_size;
    const unsigned inputs = pages->inputs & ~INPUT_BIT(INPUT_ID);
    size_t first = find_cell(page, next), count = 0;
    room = MIN(room, read_big_endian(page + CELL_COUNT_AT, 2) - first);
    for (; count < room; count++) {
        const uint8_t *at = cell_at(page, first + count);
        size_t size = *at++;
        uint64_t id = take_number(&at);
        if (id < next || id >= end_id || size > LONGEST_RECORD || at + size > page_end ||
            !read_record(at, size, inputs, &samples[count]))
            break;
        samples[count].inputs[INPUT_ID].value = id;
        next = id + 1;
    }
    *next_id = next;
    return count;
}
