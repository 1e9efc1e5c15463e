/* SQLite itself judges the pages that the writer builds for a draft. */
#include <fcntl.h>
#include <unistd.h>

#include "schema/check.h"
#include "schema/create.h"
#include "schema/page_format.h"
#include "schema/writer.h"
#include "tests/support/unit.h"

static char *make_draft(unsigned page_size, sqlite3 **db)
{
    char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    g_autofree char *sql = g_strdup_printf(
        "PRAGMA page_size = %u; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", page_size);
    assert_int_equal(sqlite3_open(path, db), SQLITE_OK);
    assert_true(recording_execute(*db, sql, NULL) && recording_create(*db, NULL));
    return path;
}

/* Around the ends of each size of integer. */
static struct sample_row random_row(GRand *chance)
{
    struct sample_row row = {.nulls = g_rand_int(chance)};
    row.nulls &= g_rand_int(chance);
    for (int column = 0; column < SAMPLE_COLUMNS; column++) {
        uint64_t value = 1ULL << g_rand_int_range(chance, 0, 64);
        value += g_rand_int_range(chance, -1, 2);
        row.values[column] = g_rand_boolean(chance) ? value : -value;
    }
    return row;
}

/* Another table grows meanwhile. */
static void write_and_check(sqlite3 *db, uint32_t count)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(count), again = g_rand_new_with_seed(count);
    g_autoptr(GError) error = NULL;
    struct writer *writer = writer_create(db, &error);
    for (uint32_t at = 0; at < count; at++) {
        *(struct sample_row *)writer_add_sample(writer) = random_row(chance);
        if (at % 8 == 0)
            WRITER_RUN(writer, "INSERT INTO raw_address_age VALUES (?, 1)", sql_int(at));
    }
    writer_finish(writer, &error);
    assert_no_error(error);

    g_autoptr(sqlite3_stmt) rows = NULL;
    sqlite3_prepare_v2(db, "SELECT * FROM raw_sample", -1, &rows, NULL);
    for (uint32_t id = 1; id <= count; id++) {
        struct sample_row row = random_row(again);
        assert_int_equal(sqlite3_step(rows), SQLITE_ROW);
        assert_int_equal(sqlite3_column_int64(rows, 0), id);
        for (int column = 0; column < SAMPLE_COLUMNS; column++) {
            bool null = row.nulls >> column & 1;
            assert_int_equal(sqlite3_column_type(rows, column + 1),
                             null ? SQLITE_NULL : SQLITE_INTEGER);
            assert_int_equal(sqlite3_column_int64(rows, column + 1), null ? 0 : row.values[column]);
        }
    }
    assert_int_equal(sqlite3_step(rows), SQLITE_DONE);
    g_autofree char *others = sql_ask(db, "SELECT count(*) FROM raw_address_age");
    assert_int_equal(g_ascii_strtoull(others, NULL, 10), (count + 7) / 8);
}

static void check_tree(unsigned page_size, uint32_t count)
{
    sqlite3 *db = NULL;
    g_autofree char *path = make_draft(page_size, &db);
    write_and_check(db, count);
    assert_true(recording_execute(db, "INSERT INTO raw_sample (cpu) VALUES (1)", NULL));
    g_autofree char *verdict = sql_ask(db, "PRAGMA integrity_check");
    assert_string_equal(verdict, "ok");
    sqlite3_close(db);
    unlink(path);
}

TEST(trees_of_every_shape_are_sound)
{
    for (uint32_t count = 0; count < 400; count += 1 + count / 40)
        check_tree(512, count);
    check_tree(512, 60000);
    check_tree(8192, 100000);
    check_tree(65536, 5000);
}

/* A hole stands for the first gigabyte. */
TEST(the_page_of_locks_is_left_out)
{
    enum {
        PAGE_SIZE = 8192
    };
    for (uint32_t gap = 0; gap < 12; gap++) {
        sqlite3 *db = NULL;
        g_autofree char *path = make_draft(PAGE_SIZE, &db);
        uint32_t pages = LOCK_BYTE_AT / PAGE_SIZE - gap, stored = GUINT32_TO_BE(pages);
        int fd = open(path, O_WRONLY);
        assert_int_equal(ftruncate(fd, (off_t)pages * PAGE_SIZE), 0);
        assert_int_equal(pwrite(fd, &stored, sizeof(stored), PAGE_COUNT_AT), sizeof(stored));
        close(fd);
        write_and_check(db, 3000);
        sqlite3_close(db);
        unlink(path);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trees_of_every_shape_are_sound),
        cmocka_unit_test(the_page_of_locks_is_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
