#include "schema/sample_tree.h"

#include "schema/create.h"
#include "schema/page_format.h"
#include "schema/sql_value.h"

enum {
    BUFFER_SIZE = 2 << 20,
    LONGEST_WRITE = 1 << 16, /* The largest page: SQLite's files need take no more at once. */
    LONGEST_ID = 8,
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
    size_t cell_count;
    size_t content_start;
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
    return g_memdup2(&tree, sizeof(tree));
}

void sample_tree_destroy(struct sample_tree *tree)
{
    if (!tree)
        return;
    g_array_unref(tree->level);
    g_free(tree->buffer);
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
    tree->cell_count = 0;
    tree->content_start = tree->page_size;
    g_array_set_size(tree->level, tree->level->len + 1);
    return true;
}

static inline void add_cell(struct sample_tree *tree, const uint8_t *cell, size_t size)
{
    uint8_t *page = tree->page;
    tree->content_start -= size;
    memcpy(page + tree->content_start, cell, size);
    put_big_endian(page + page_cells_at(page) + 2 * tree->cell_count++, 2, tree->content_start);
    put_big_endian(page + CELL_COUNT_AT, 2, tree->cell_count);
    put_big_endian(page + CONTENT_START_AT, 2, tree->content_start);
}

static void set_last_id(struct sample_tree *tree, uint64_t id)
{
    g_array_index(tree->level, struct child_page, tree->level->len - 1).last_id = id;
}

/* Gives each value its shortest form, as SQLite does. Returns the cell's size. */
static size_t encode_sample(const struct sample_row *row, uint64_t id, uint8_t *cell)
{
    /* By the number of whole bytes that a value takes without its sign. */
    static const uint8_t types[] = {1, 2, 3, 4, 5, 5, 6, 6}, sizes[] = {1, 2, 3, 4, 6, 6, 8, 8};
    uint8_t *record = put_id(cell + 1, id), *end = record + SAMPLE_HEADER_SIZE;
    record[0] = SAMPLE_HEADER_SIZE;
    record[1] = NULL_TYPE;
#pragma GCC unroll 16
    for (int column = 0; column < SAMPLE_COLUMNS; column++) {
        uint64_t value = row->values[column];
        uint8_t *type = &record[FIRST_TYPE_AT + column];
        if (row->nulls >> column & 1) {
            *type = NULL_TYPE;
            continue;
        }
        int bytes = (63 - __builtin_clrsbll((int64_t)value)) / 8;
        *type = value > 1 ? types[bytes] : ZERO_TYPE + value;
        put_big_endian(end, 8, value << (64 - 8 * sizes[bytes]));
        end += value > 1 ? sizes[bytes] : 0;
    }
    cell[0] = (uint8_t)(end - record);
    return (size_t)(end - cell);
}

bool sample_tree_add(struct sample_tree *tree, const struct sample_row *rows, size_t count,
                     GError **error)
{
    for (const struct sample_row *row = rows; row < rows + count; row++) {
        uint8_t cell[1 + LONGEST_ID + LONGEST_SAMPLE];
        size_t size = encode_sample(row, ++tree->last_id, cell);
        bool fits = LEAF_CELLS_AT + 2 * (tree->cell_count + 1) + size <= tree->content_start;
        if (!fits && !start_page(tree, LEAF_PAGE, error))
            return false;
        add_cell(tree, cell, size);
        set_last_id(tree, tree->last_id);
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
            uint8_t cell[CHILD_SIZE + LONGEST_ID];
            put_big_endian(cell, CHILD_SIZE, children[at].page);
            add_cell(tree, cell, (size_t)(put_id(cell + CHILD_SIZE, children[at].last_id) - cell));
        }
        put_big_endian(tree->page + LAST_CHILD_AT, CHILD_SIZE, children[at].page);
        set_last_id(tree, children[at].last_id);
    }
    return true;
}

bool sample_tree_finish(struct sample_tree *tree, GError **error)
{
    if (!tree->last_id)
        return true;
    while (tree->level->len > 1)
        if (!build_parents(tree, error))
            return false;
    /* The one page at the top goes where the empty table's was. */
    tree->buffered = 0;
    return append_pages(tree, error) &&
           write_bytes(tree, tree->page, tree->page_size, tree->root, error);
}
