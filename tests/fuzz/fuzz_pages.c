/* The page reader: an input is a file whose second page is the root of a table. */
#include <unistd.h>

#include "analyze/store/pages.h"
#include "tests/fuzz/fuzz.h"

enum {
    ID_LIMIT = 1 << 20,
    ROOM = 7,
};

static void check_order(void *next_id, uint32_t id, const struct column_value *values G_GNUC_UNUSED)
{
    g_assert(id >= *(uint32_t *)next_id && id < ID_LIMIT);
    *(uint32_t *)next_id = id + 1;
}

static void read_table(struct pages *pages)
{
    struct sample samples[ROOM];
    for (uint64_t next = 0, first = 0;
         pages_read_samples(pages, INPUT_BIT(INPUTS) - 1, &next, ID_LIMIT, samples, ROOM);
         first = next)
        g_assert(next > first && next <= ID_LIMIT);
    uint32_t next_id = 0;
    atomic_bool stop = false;
    pages_visit(pages, "raw_sample", 1 << 1 | 1 << 3 | 1 << 8,
                (struct column_visitor){check_order, &next_id, ID_LIMIT}, &stop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* SQLite resolves links, so the file needs a real name. */
    g_autofree char *path = g_strdup_printf("%s/fuzz-pages-%d", g_get_tmp_dir(), getpid());
    g_file_set_contents_full(path, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600,
                             NULL);
    struct reader *reader = reader_open(path, "input", NULL);
    g_assert(reader);
    struct recording recording = {.reader = reader};
    /* As in a report, SQLite has accepted the file's header first. */
    if (!sqlite3_exec(reader->connections[0].db, "PRAGMA user_version", NULL, NULL, NULL)) {
        g_hash_table_insert(reader->roots, g_strdup("raw_sample"), GINT_TO_POINTER(2));
        struct pages *pages = pages_of(&recording, &reader->connections[0]);
        read_table(pages);
        pages_destroy(pages);
    }
    reader_close(reader);
    unlink(path);
    return 0;
}
