/* Cancelling queries, and reading tables. */
#include <errno.h>
#include <glib/gstdio.h>

#include "analyze/engine/attributes.h"
#include "analyze/engine/scan.h"
#include "analyze/store/interactive.h"
#include "analyze/views/view.h"
#include "schema/writer.h"
#include "tests/support/unit.h"

enum {
    BATCH_SAMPLES = 100000
};

extern const struct view view_sql;

struct live_file {
    char *folder;
    char *path;
    sqlite3 *db;
    struct recording *recording;
    uint64_t visited;
    uint64_t cancel_at;
};

static void add_samples(const struct live_file *file)
{
    g_autofree char *sql = g_strdup_printf(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
        " INSERT INTO raw_sample (site_id, latency_id, context_id) SELECT 1, 1, 1 FROM n",
        BATCH_SAMPLES);
    assert_int_equal(sqlite3_exec(file->db, sql, NULL, NULL, NULL), SQLITE_OK);
}

static int set_up(void **state)
{
    struct live_file *file = *state = g_new0(struct live_file, 1);
    file->folder = g_dir_make_tmp("memrep-XXXXXX", NULL);
    file->path = g_build_filename(file->folder, "live.db", NULL);
    assert_int_equal(sqlite3_open(file->path, &file->db), SQLITE_OK);
    assert_true(writer_finish(writer_create(file->db, NULL), NULL));
    assert_int_equal(sqlite3_exec(file->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL),
                     SQLITE_OK);
    add_samples(file);
    file->recording = recording_open(reader_open(file->path, file->path, NULL), NULL);
    return !file->recording;
}

static int tear_down(void **state)
{
    struct live_file *file = *state;
    recording_close(file->recording);
    sqlite3_close(file->db);
    g_unlink(file->path);
    g_rmdir(file->folder);
    g_free(file->path);
    g_free(file->folder);
    g_free(file);
    return 0;
}

static void visit(void *worker, const struct sample *sample G_GNUC_UNUSED)
{
    struct live_file *file = worker;
    if (++file->visited == file->cancel_at)
        recording_cancel(file->recording);
}

static uint64_t count_samples(struct live_file *file, GError **error)
{
    file->visited = 0;
    scan_samples(
        file->recording,
        &(struct scan){INPUT_BIT(INPUT_SITE), .visit = visit, .workers = file, .worker_count = 1},
        error);
    return file->visited;
}

static void a_cancelled_scan_stops_early_and_can_run_again(void **state)
{
    struct live_file *file = *state;
    g_autoptr(GError) error = NULL;
    file->cancel_at = BATCH_SAMPLES / 2;
    assert_in_range(count_samples(file, &error), file->cancel_at, BATCH_SAMPLES - 1);
    assert_int_equal(error->code, ECANCELED);
    assert_in_range(recording_progress(file->recording), 1, 99);
    file->cancel_at = 0;
    recording_resume(file->recording);
    assert_int_equal(count_samples(file, NULL), BATCH_SAMPLES);
    assert_int_equal(recording_progress(file->recording), 100);
}

static void a_cancelled_scan_of_ticks_stops_early(void **state)
{
    struct live_file *file = *state;
    g_autoptr(GError) error = NULL;
    assert_int_equal(
        sqlite3_exec(
            file->db,
            "INSERT INTO raw_tick (site_id, context_id, period) SELECT 1, 1, 1 FROM raw_sample",
            NULL, NULL, NULL),
        SQLITE_OK);
    recording_close(file->recording);
    file->recording = recording_open(reader_open(file->path, file->path, NULL), NULL);
    file->cancel_at = BATCH_SAMPLES / 2;
    assert_false(
        scan_ticks(file->recording, &(struct scan){.visit = visit, .workers = file}, &error));
    assert_int_equal(error->code, ECANCELED);
    assert_in_range(file->visited, file->cancel_at, BATCH_SAMPLES - 1);
    assert_in_range(recording_progress(file->recording), 1, 99);
}

static void a_cancelled_query_fails_until_it_is_resumed(void **state)
{
    struct live_file *file = *state;
    g_autoptr(GError) error = NULL;
    recording_cancel(file->recording);
    assert_null(field_get(file->recording, &attribute_symbol, &error));
    assert_int_equal(error->code, ECANCELED);
    recording_resume(file->recording);
    assert_non_null(field_get(file->recording, &attribute_symbol, NULL));
}

static void a_field_that_failed_is_not_kept(void **state)
{
    struct live_file *file = *state;
    for (int attempt = 0; attempt < 2; attempt++)
        assert_null(field_get(file->recording, LOOK_UP(site, "no_such_column"), NULL));
}

static void site_totals_that_failed_to_load_are_not_kept(void **state)
{
    struct live_file *file = *state;
    recording_cancel(file->recording);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_false(recording_load_sites(file->recording, NULL));
    recording_resume(file->recording);
    assert_true(recording_load_sites(file->recording, NULL));
}

static void a_window_of_an_endless_table_is_read(void **state)
{
    struct live_file *file = *state;
    struct settings settings = {
        .view_argument = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n)"
                         " SELECT i, 'row ' || i FROM n"};
    struct request request = {.settings = &settings};
    g_autoptr(report_t) report = view_run(&view_sql, file->recording, &request, NULL);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(64);
    g_autoptr(GArray) cells =
        table_read(g_array_index(report->items, struct report_item, 0).table, 500, 2, texts, NULL);
    assert_int_equal(cells->len, 4);
    assert_int_equal(g_array_index(cells, struct cell, 0).integer, 500);
    assert_string_equal(g_array_index(cells, struct cell, 3).text, "row 501");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_cancelled_scan_stops_early_and_can_run_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_cancelled_scan_of_ticks_stops_early, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cancelled_query_fails_until_it_is_resumed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_field_that_failed_is_not_kept, set_up, tear_down),
        cmocka_unit_test_setup_teardown(site_totals_that_failed_to_load_are_not_kept, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_window_of_an_endless_table_is_read, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
