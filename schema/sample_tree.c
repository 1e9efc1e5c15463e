#include "schema/sample_tree.h"

#include "schema/create.h"
#include "schema/page_format.h"
#include "schema/sql_value.h"

enum {
    BUFFER_SIZE = 1 << 19,
    LONGEST_WRITE = 1 << 16, /* The largest page: SQLite's files need take no more at once. */
    LONGEST_ID = 8,
    LONGEST_CELL = 1 + LONGEST_ID + LONGEST_SAMPLE,
};

struct child_page {
    uint64_t last_id;
    uint32_t page; /* Known once it is written. */
};

struct sample_tree {
    sqlite3 *db;
    sqlite3_file *file;
    uint32_t root;
    size_t page_size;
    uint64_t last_id;

    GArray *level;   /* struct child_page: the pages of the level that is being built. */
    uint8_t *buffer; /* The last `buffered` of them. */
    size_t buffered;
    uint8_t *page; /* The very last. */

    /* Its cells, which go to its end once it is full. Until then its offsets are into these. */
    uint8_t *cells;
    size_t cells_size;
    size_t cell_count;
};

static size_t ask_number(sqlite3 *db, const char *sql)
{
    g_autofree char *answer = sql_ask(db, sql);
    return g_ascii_strtoull(answer ?: "0", NULL, 10);
}

struct sample_tree *sample_tree_create(sqlite3 *db)
{
    struct sample_tree tree = {
        .db = db,
        .root = ask_number(
            db, "SELECT rootpage FROM sqlite_master, pragma_journal_mode, pragma_auto_vacuum "
                "WHERE name = 'raw_sample' AND journal_mode = 'off' AND NOT auto_vacuum"),
        .page_size = ask_number(db, "PRAGMA page_size"),
    };
    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &tree.file);
    if (!tree.root || !tree.page_size || !tree.file->pMethods)
        return NULL;
    tree.level = g_array_new(false, false, sizeof(struct child_page));
    tree.buffer = g_malloc(BUFFER_SIZE);
    tree.cells = g_malloc(tree.page_size + LONGEST_CELL);
    return g_memdup2(&tree, sizeof(tree));
}

void sample_tree_destroy(struct sample_tree *tree)
{
    if (!tree)
        return;
    g_array_unref(tree->level);
    g_free(tree->buffer);
    g_free(tree->cells);
    g_free(tree);
}

static inline void put_big_endian(uint8_t *bytes, unsigned size, uint64_t value)
{
    uint64_t word = GUINT64_TO_BE(value);
    memcpy(bytes, (uint8_t *)&word + sizeof(word) - size, size);
}

/* Returns its end. */
static inline uint8_t *put_id(uint8_t *at, uint64_t id)
{
    for (int shift = (63 - __builtin_clzll(id)) / 7 * 7; shift; shift -= 7)
        *at++ = 0x80 | (uint8_t)(id >> shift);
    *at = id & 0x7f;
    return at + 1;
}

static bool write_bytes(const struct sample_tree *tree, const uint8_t *bytes, size_t size,
                        uint32_t page, GError **error)
{
    int status = tree->file->pMethods->xWrite(
        tree->file, bytes, (int)size, (sqlite3_int64)(page - 1) * (sqlite3_int64)tree->page_size);
    return !status || recording_file_error(tree->db, status, error);
}

/* Adds the buffered pages to the file. The changed header makes SQLite drop what it has cached. */
static bool append_pages(struct sample_tree *tree, GError **error)
{
    uint8_t header[FILE_HEADER_SIZE];
    if (!recording_commit(tree->db, error))
        return false;
    int status = tree->file->pMethods->xRead(tree->file, header, sizeof(header), 0);
    if (status)
        return recording_file_error(tree->db, status, error);

    const uint32_t lock_page = LOCK_BYTE_AT / tree->page_size + 1;
    uint32_t last = read_big_endian(header + PAGE_COUNT_AT, 4);
    for (size_t done = 0, count = 0; done < tree->buffered; done += count) {
        last += last + 1 == lock_page;
        count = MIN(tree->buffered - done, LONGEST_WRITE / tree->page_size);
        count = last < lock_page ? MIN(count, lock_page - 1 - last) : count;
        if (!write_bytes(tree, tree->buffer + done * tree->page_size, count * tree->page_size,
                         last + 1, error))
            return false;
        for (size_t at = done; at < done + count; at++)
            g_array_index(tree->level, struct child_page, tree->level->len - tree->buffered + at)
                .page = ++last;
    }
    tree->buffered = 0;

    uint64_t changes = read_big_endian(header + CHANGE_COUNT_AT, 4) + 1;
    put_big_endian(header + PAGE_COUNT_AT, 4, last);
    put_big_endian(header + CHANGE_COUNT_AT, 4, changes);
    put_big_endian(header + PAGE_COUNT_VALID_FOR_AT, 4, changes);
    return write_bytes(tree, header, sizeof(header), 1, error);
}

static bool start_page(struct sample_tree *tree, uint8_t kind, GError **error)
{
    if (tree->buffered * tree->page_size == BUFFER_SIZE && !append_pages(tree, error))
        return false;
    tree->page = memset(tree->buffer + tree->buffered++ * tree->page_size, 0, tree->page_size);
    tree->page[0] = kind;
    tree->cell_count = tree->cells_size = 0;
    return true;
}

/* Takes the `size` bytes that follow the page's other cells. */
static inline void add_cell(struct sample_tree *tree, size_t cells_at, size_t size)
{
    put_big_endian(tree->page + cells_at + 2 * tree->cell_count++, 2, tree->cells_size);
    tree->cells_size += size;
}

static void end_page(struct sample_tree *tree, uint64_t last_id)
{
    const size_t start = tree->page_size - tree->cells_size;
    uint8_t *page = tree->page, *offset = page + page_cells_at(page);
    for (size_t left = tree->cell_count; left; left--, offset += 2)
        put_big_endian(offset, 2, start + (offset[0] << 8 | offset[1]));
    memcpy(page + start, tree->cells, tree->cells_size);
    put_big_endian(page + CELL_COUNT_AT, 2, tree->cell_count);
    put_big_endian(page + CONTENT_START_AT, 2, start);
    g_array_append_vals(tree->level, &(struct child_page){last_id, 0}, 1);
}

/*
 * Gives each value its shortest form, as SQLite does. NULLs at the end are left out, as in a row
 * from before those columns were added. Returns the cell's size.
 */
static inline size_t encode_sample(const struct sample_row *row, uint64_t id, uint8_t *cell)
{
    /* By the number of whole bytes that a value takes without its sign. */
    static const uint8_t types[] = {1, 2, 3, 4, 5, 5, 6, 6}, sizes[] = {1, 2, 3, 4, 6, 6, 8, 8};
    const uint32_t nulls = row->nulls;
    const int columns = 32 - __builtin_clz((~nulls & ((1u << SAMPLE_COLUMNS) - 1)) | 1);
    uint8_t *record = put_id(cell + 1, id), *end = record + FIRST_TYPE_AT + columns;
    record[0] = (uint8_t)(end - record);
    record[1] = NULL_TYPE;
    for (int column = 0; column < columns; column++) {
        uint64_t value = row->values[column];
        uint8_t *type = &record[FIRST_TYPE_AT + column];
        if (nulls >> column & 1) {
            *type = NULL_TYPE;
            continue;
        }
        /* Masks, since no processor could predict which values are 0 or 1. */
        unsigned bytes = (63 - (unsigned)__builtin_clrsbll((int64_t)value)) / 8;
        unsigned stored = -(unsigned)(value > 1);
        *type = (uint8_t)((types[bytes] & stored) | ((ZERO_TYPE + value) & ~stored));
        put_big_endian(end, 8, value << (64 - 8 * sizes[bytes]));
        end += sizes[bytes] & stored;
    }
    cell[0] = (uint8_t)(end - record);
    return (size_t)(end - cell);
}

bool sample_tree_add(struct sample_tree *tree, const struct sample_row *rows, size_t count,
                     GError **error)
{
    if (!tree->page && count && !start_page(tree, LEAF_PAGE, error))
        return false;
    for (const struct sample_row *row = rows; row < rows + count;) {
        size_t size = encode_sample(row, tree->last_id + 1, tree->cells + tree->cells_size);
        if (LEAF_CELLS_AT + 2 * (tree->cell_count + 1) + tree->cells_size + size <=
            tree->page_size) {
            add_cell(tree, LEAF_CELLS_AT, size);
            tree->last_id++;
            row++;
            continue;
        }
        end_page(tree, tree->last_id);
        if (!start_page(tree, LEAF_PAGE, error))
            return false;
    }
    return true;
}

/* Replaces the level with its parents. They share the children evenly, so each has two or more. */
static bool build_parents(struct sample_tree *tree, GError **error)
{
    if (!append_pages(tree, error))
        return false;
    g_autoptr(GArray) level = tree->level;
    const struct child_page *children = (const struct child_page *)level->data;
    tree->level = g_array_new(false, false, sizeof(struct child_page));

    size_t most_children = (tree->page_size - INTERIOR_CELLS_AT) / (2 + CHILD_SIZE + LONGEST_ID);
    size_t parents = (level->len + most_children - 1) / most_children;
    for (size_t parent = 1, at = 0; parent <= parents; parent++, at++) {
        if (!start_page(tree, INTERIOR_PAGE, error))
            return false;
        for (; at + 1 < level->len * parent / parents; at++) {
            uint8_t *cell = tree->cells + tree->cells_size;
            put_big_endian(cell, CHILD_SIZE, children[at].page);
            add_cell(tree, INTERIOR_CELLS_AT,
                     (size_t)(put_id(cell + CHILD_SIZE, children[at].last_id) - cell));
        }
        put_big_endian(tree->page + LAST_CHILD_AT, CHILD_SIZE, children[at].page);
        end_page(tree, children[at].last_id);
    }
    return true;
}

bool sample_tree_finish(struct sample_tree *tree, GError **error)
{
    if (!tree->last_id)
        return true;
    end_page(tree, tree->last_id);
    while (tree->level->len > 1)
        if (!build_parents(tree, error))
            return false;
    /* The one page at the top goes where the empty table's was. */
    tree->buffered = 0;
    return append_pages(tree, error) &&
           write_bytes(tree, tree->page, tree->page_size, tree->root, error);
}
