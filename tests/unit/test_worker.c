/* Jobs that end in every way a library can end them. */
#include <unistd.h>

#include "record/symbols/resolve/worker.h"
#include "tests/support/unit.h"

typedef void ending(void);

static void job(struct worker *worker, void *input)
{
    WORKER_WRITE(worker, "kept", sql_int(-7), sql_text("text"), sql_text(NULL));
    worker_commit(worker);
    WORKER_WRITE(worker, "dropped", sql_int(1));
    (*(ending **)input)();
}

static void execute(void *executed, const char *sql, const struct sql_value *values, size_t count)
{
    assert_string_equal(sql, "kept");
    assert_int_equal(count, 3);
    assert_int_equal(values[0].integer, -7);
    assert_string_equal(values[1].bytes, "text");
    assert_int_equal(values[2].type, SQLITE_NULL);
    ++*(int *)executed;
}

static bool finishes(ending *end)
{
    int executed = 0;
    bool finished = worker_run(&(struct worker_task){job, &end, execute, &executed,
                                                     .cpu_seconds = 1, .memory_bytes = 64 << 20});
    assert_int_equal(executed, 1);
    return finished;
}

static void do_nothing(void)
{
}

static void exit_as_if_done(void)
{
    _exit(0);
}

static void spin(void)
{
    for (;;)
        getppid();
}

static void take_a_gigabyte(void)
{
    void *volatile memory = g_malloc(1 << 30);
    g_free(memory);
}

static void only_a_job_that_returns_has_finished(void **state G_GNUC_UNUSED)
{
    assert_true(finishes(do_nothing));
    assert_false(finishes(abort));
    assert_false(finishes(exit_as_if_done));
    assert_false(finishes(spin));
    assert_false(finishes(take_a_gigabyte));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_job_that_returns_has_finished)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
