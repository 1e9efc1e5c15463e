#include "analyze/store/pages.h"

#include "schema/page_format.h"

enum {
    LEVELS = 6,
    CELLS_AHEAD = 12,
    /* One read covers several consecutive pages, or one of the largest size. */
    WINDOW_SIZE = 1 << 16,
    /*
     * Spare bytes after a window, so that no 16-bit count or offset in a damaged page leads outside
     * it.
     */
    WINDOW_SLACK = (2 << 16) + 256,
};

/* How to get a value from the 8 bytes at its start. Only integers and NULL are readable. */
static const struct serial_type {
    uint64_t mask;
    uint8_t size, shift, constant;
    bool readable;
} serial_types[256] = {
    [NULL_TYPE] = {.readable = true},   [1] = {UINT64_MAX, 1, 56, 0, true},
    [2] = {UINT64_MAX, 2, 48, 0, true}, [3] = {UINT64_MAX, 3, 40, 0, true},
    [4] = {UINT64_MAX, 4, 32, 0, true}, [5] = {UINT64_MAX, 6, 16, 0, true},
    [6] = {UINT64_MAX, 8, 0, 0, true},  [REAL_TYPE] = {.size = 8},
    [ZERO_TYPE] = {.readable = true},   [ONE_TYPE] = {.constant = 1, .readable = true},
};

struct window {
    uint32_t first_page;
    uint32_t page_count;
    uint8_t *bytes;
};

struct pages {
    const struct reader *reader;
    sqlite3_file *file;
    uint32_t page_size; /* 0 if only SQLite can read this file. */
    uint32_t samples_root;
    struct window windows[LEVELS]; /* By depth in the tree. */
    /* Where the last batch of samples ended, if that was within a page that is still at hand. */
    struct cell_place {
        const uint8_t *page;
        size_t index;
        uint64_t id;
    } resume;
};

static uint32_t find_page_size(sqlite3_file *file)
{
    uint8_t header[FILE_HEADER_SIZE] = {0};
    if (file->pMethods->xRead(file, header, sizeof(header), 0) ||
        header[READ_VERSION_AT] != VERSION_WITHOUT_LOG)
        return 0;
    return file_page_size(header);
}

/* 0 if the table cannot be read here. */
static uint32_t find_root(const struct pages *pages, const char *table)
{
    return pages->page_size ? GPOINTER_TO_UINT(g_hash_table_lookup(pages->reader->roots, table))
                            : 0;
}

struct pages *pages_of(struct recording *recording, struct connection *connection)
{
    struct pages **kept = &recording->pages[connection - recording->reader->connections];
    if (*kept)
        return *kept;
    struct pages *pages = *kept = g_new0(struct pages, 1);
    pages->reader = recording->reader;
    sqlite3_file_control(connection->db, "main", SQLITE_FCNTL_FILE_POINTER, &pages->file);
    pages->page_size = find_page_size(pages->file);
    pages->samples_root = find_root(pages, "raw_sample");
    return pages;
}

void pages_destroy(struct pages *pages)
{
    for (size_t level = 0; pages && level < LEVELS; level++)
        g_free(pages->windows[level].bytes);
    g_free(pages);
}

static bool holds_page(const struct window *window, uint32_t number)
{
    return number - window->first_page < window->page_count;
}

/* Leaves it empty if the pages cannot be read. Past the file's end there are zeros. */
static void fill_window(const struct pages *pages, struct window *window, uint32_t first,
                        uint32_t count)
{
    if (!window->bytes)
        window->bytes = g_malloc0(WINDOW_SIZE + WINDOW_SLACK);
    int status =
        pages->file->pMethods->xRead(pages->file, window->bytes, (int)(count * pages->page_size),
                                     (sqlite3_int64)(first - 1) * pages->page_size);
    window->first_page = first;
    window->page_count = !status || status == SQLITE_IOERR_SHORT_READ ? count : 0;
}

/* UINT64_MAX for a size or an id that no recording has. */
static inline uint64_t take_number(const uint8_t **at)
{
    uint64_t id = 0;
#pragma GCC unroll 5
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
    return page + read_big_endian(page + page_cells_at(page) + 2 * index, 2);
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

/* 0 past the last. */
static uint32_t child_at(const uint8_t *page, size_t index)
{
    size_t count = read_big_endian(page + CELL_COUNT_AT, 2);
    if (index > count)
        return 0;
    return read_big_endian(index == count ? page + LAST_CHILD_AT : cell_at(page, index),
                           CHILD_SIZE);
}

static const uint8_t *find_leaf(struct pages *pages, uint32_t root, uint64_t id)
{
    const uint8_t *page = NULL;
    size_t index = 0;
    pages->resume.page = NULL;
    for (uint32_t level = 0, number = root; level < LEVELS && number; level++) {
        struct window *window = &pages->windows[level];
        if (!holds_page(window, number)) {
            uint32_t count = 1;
            while (page && count < WINDOW_SIZE / pages->page_size &&
                   child_at(page, index + count) == number + count)
                count++;
            fill_window(pages, window, number, count);
        }
        if (!holds_page(window, number))
            return NULL;
        page = window->bytes + (size_t)(number - window->first_page) * pages->page_size;
        if (*page != INTERIOR_PAGE)
            return *page == LEAF_PAGE ? page : NULL;
        index = find_cell(page, id);
        number = child_at(page, index);
    }
    return NULL;
}

static inline uint64_t read_integer(const struct serial_type *type, const uint8_t *bytes)
{
    uint64_t number = (uint64_t)((int64_t)read_big_endian(bytes, 8) >> type->shift);
    return (number & type->mask) | type->constant;
}

static inline bool read_sample(const uint8_t *record, size_t size, unsigned inputs,
                               struct sample *sample)
{
    /* A row of an older format ends early, and has NULL in the later columns. */
    const size_t header_size = record[0];
    const uint8_t *value = record + header_size;
    bool readable = header_size >= FIRST_TYPE_AT && header_size <= SAMPLE_HEADER_SIZE && !record[1];
#pragma GCC unroll 16
    for (enum input input = 0; input < INPUT_ID; input++) {
        if (!(inputs >> input))
            break;
        uint8_t code =
            FIRST_TYPE_AT + input < header_size ? record[FIRST_TYPE_AT + input] : NULL_TYPE;
        const struct serial_type *type = &serial_types[code];
        if (inputs & INPUT_BIT(input))
            sample->inputs[input] = (struct maybe){read_integer(type, value), code};
        value += type->size;
        readable &= type->readable;
    }
    return readable && value <= record + size;
}

size_t pages_read_samples(struct pages *pages, unsigned inputs, uint64_t *next_id, uint64_t end_id,
                          struct sample *samples, size_t room)
{
    uint64_t next = *next_id;
    bool resumes = pages->resume.page && pages->resume.id == next;
    const uint8_t *page =
        resumes ? pages->resume.page : find_leaf(pages, pages->samples_root, next);
    if (!page)
        return 0;
    const uint8_t *page_end = page + pages->page_size;
    inputs &= ~INPUT_BIT(INPUT_ID);
    size_t first = resumes ? pages->resume.index : find_cell(page, next), count = 0;
    size_t left = read_big_endian(page + CELL_COUNT_AT, 2) - first;
    room = MIN(room, left);
    for (; count < room; count++) {
        const uint8_t *at = cell_at(page, first + count);
        __builtin_prefetch(cell_at(page, first + count + CELLS_AHEAD));
        size_t size = *at++;
        uint64_t id = take_number(&at);
        if (id < next || id >= end_id || size > LONGEST_SAMPLE || at + size > page_end ||
            !read_sample(at, size, inputs, &samples[count]))
            break;
        samples[count].inputs[INPUT_ID].value = id;
        next = id + 1;
    }
    pages->resume = (struct cell_place){count < left ? page : NULL, first + count, next};
    *next_id = next;
    return count;
}

static inline bool read_columns(const uint8_t *record, size_t size, uint32_t columns,
                                struct column_value *values)
{
    const uint8_t *types = record;
    const uint64_t header_size = take_number(&types);
    uint64_t offset = header_size;
    for (; columns; columns >>= 1) {
        if (offset > size || types >= record + header_size)
            return false;
        uint64_t code = take_number(&types);
        const struct serial_type *type = &serial_types[MIN(code, FIRST_TYPE_WITH_LENGTH)];
        if (columns & 1) {
            if (!type->readable)
                return false;
            *values++ = (struct column_value){read_integer(type, record + offset), code, NULL};
        }
        offset += code < FIRST_TYPE_WITH_LENGTH ? type->size : (code - FIRST_TYPE_WITH_LENGTH) / 2;
    }
    return offset <= size;
}

uint64_t pages_visit(struct pages *pages, const char *table, uint32_t columns,
                     struct column_visitor visitor, const atomic_bool *stop)
{
    /* A record of up to this size has no part on another page. */
    const size_t longest = pages->page_size / 2;
    const uint32_t root = find_root(pages, table);
    for (uint64_t next = 0;;) {
        const uint8_t *page = find_leaf(pages, root, next);
        size_t index = page ? find_cell(page, next) : 0;
        size_t count = page ? read_big_endian(page + CELL_COUNT_AT, 2) : 0;
        if (index == count || *stop)
            return next;
        for (; index < count; index++) {
            struct column_value values[MOST_VISITED_COLUMNS];
            const uint8_t *at = cell_at(page, index);
            uint64_t size = take_number(&at), id = take_number(&at);
            if (id < next || id >= visitor.id_limit || size > longest ||
                at + size > page + pages->page_size || !read_columns(at, size, columns, values))
                return next;
            visitor.visit(visitor.data, (uint32_t)id, values);
            next = id + 1;
        }
    }
}
