#include <sys/mman.h>

#include "record/base/process/process.h"
#include "tests/support/unit.h"

static struct process *map(struct process_table *table, uint32_t pid, uint64_t start, uint64_t size,
                           uint64_t offset)
{
    struct record record = {.kind = RECORD_MAP, .pid = pid, .tid = pid};
    record.map = (struct map_record){.start = start, .size = size, .offset = offset, .path = "f"};
    record.map.protection = offset % 7000 ? PROT_READ : PROT_EXEC;
    return process_table_apply(table, &record);
}

static void fork_task(struct process_table *table, uint32_t parent, uint32_t pid, uint32_t tid)
{
    struct record record = {
        .kind = RECORD_FORK, .pid = pid, .tid = tid, .fork = {parent, parent, false}};
    process_table_apply(table, &record);
}

static void exit_task(struct process_table *table, uint32_t pid, uint64_t time)
{
    struct record record = {.kind = RECORD_EXIT, .pid = pid, .tid = pid, .time = time};
    process_table_apply(table, &record);
}

static bool is_mapped(struct process_table *table, uint32_t pid, uint32_t tid, uint64_t address)
{
    return process_find_map(process_table_thread(table, pid, tid)->process, address) != NULL;
}

TEST(overlapping_maps_agree_with_a_table_of_every_address)
{
    enum {
        SPACE = 200
    };
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    struct process_table *table = process_table_create();
    uint64_t offsets[SPACE] = {0}; /* 0 where nothing is mapped. */

    for (uint64_t step = 1; step <= 500; step++) {
        uint64_t start = (uint64_t)g_rand_int_range(chance, 0, SPACE - 20);
        uint64_t size = (uint64_t)g_rand_int_range(chance, 0, 20);
        struct process *process = map(table, 1, start, size, 1000 * step);
        for (uint64_t at = 0; at < size; at++)
            offsets[start + at] = 1000 * step + at;

        const struct map *below = NULL, *previous = NULL;
        for (uint64_t address = 0; address < SPACE; address++) {
            const struct map *found = process_find_map(process, address);
            assert_int_equal(found ? found->offset + address - found->start : 0, offsets[address]);
            if (previous && previous != found)
                below = previous;
            previous = found;
            assert_ptr_equal(process_map_below(process, address), below);
        }
    }
    process_table_destroy(table);
}

enum {
    FAMILY = 6,
    ADDRESSES = 120,
};

struct address_facts {
    uint64_t offset; /* 0 where nothing is mapped. */
    uint64_t note;
};

static void assert_maps_are(struct process *process, const struct address_facts *facts)
{
    bool is_code[ADDRESSES] = {0};
    FOR_EACH_CODE_MAP (code, process)
        memset(is_code + code->start, true, code->end - code->start);
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct map *found = process_find_map(process, address);
        assert_int_equal(found ? found->offset + address - found->start : 0, facts[address].offset);
        assert_int_equal(found ? found->reserved_end : 0, facts[address].note);
        assert_int_equal(is_code[address], found && found->protection == PROT_EXEC);
    }
}

TEST(what_one_process_maps_or_notes_never_shows_in_its_relatives)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(2);
    struct process_table *table = process_table_create();
    struct address_facts facts[FAMILY + 1][ADDRESSES] = {0};

    for (uint64_t step = 1; step <= 20000; step++) {
        uint32_t pid = g_rand_int_range(chance, 1, FAMILY + 1), other = pid % FAMILY + 1;
        uint64_t start = g_rand_int_range(chance, 0, ADDRESSES - 10);
        uint64_t size = g_rand_int_range(chance, 1, 10), action = g_rand_int_range(chance, 0, 20);
        struct process *process = process_table_thread(table, pid, pid)->process;
        if (action == 0) {
            assert_maps_are(process, facts[pid]);
        } else if (action < 3) {
            fork_task(table, pid, other, other);
            memcpy(facts[other], facts[pid], sizeof(*facts));
        } else if (action < 12) {
            struct map *noted =
                action % 2 ? process_find_map(process, start) : process_map_below(process, start);
            for (uint64_t at = noted ? noted->start : 0; noted && at < noted->end; at++)
                facts[pid][at].note = noted->reserved_end = step;
        } else {
            map(table, pid, start, size, 1000 * step);
            for (uint64_t at = 0; at < size; at++)
                facts[pid][start + at] = (struct address_facts){1000 * step + at, 0};
        }
    }
    process_table_destroy(table);
}

static void count_map(const void *visited G_GNUC_UNUSED, void *count)
{
    ++*(size_t *)count;
}

TEST(children_hold_copies_of_few_of_their_parents_maps)
{
    enum {
        MAPS = 20000,
        CHILDREN = 200
    };
    struct process_table *table = process_table_create();
    for (uint64_t at = 0; at < MAPS; at++)
        map(table, 1, 10 * at, 10, at == MAPS / 2 ? 0 : 1);
    for (uint32_t pid = 2; pid < 2 + CHILDREN; pid++) {
        fork_task(table, 1, pid, pid);
        struct process *child = map(table, pid, 900 * pid, 5, 1);
        assert_true(is_mapped(table, pid, pid, 700 * pid));
        assert_int_equal(process_next_code_map(child, NULL)->start, 10 * (MAPS / 2));
    }
    size_t count = 0;
    process_table_visit_maps(table, count_map, &count);
    assert_in_range(count, MAPS + CHILDREN, MAPS + CHILDREN * 500);
    process_table_destroy(table);
}

TEST(a_map_may_reach_the_top_of_the_address_space)
{
    struct process_table *table = process_table_create();
    struct process *kernel = map(table, RECORD_UNKNOWN, UINT64_MAX - 0xfff, 0x8000, 0);
    assert_ptr_equal(kernel, process_table_kernel(table));
    assert_non_null(process_find_map(kernel, UINT64_MAX - 1));
    assert_null(process_find_map(kernel, 0x10));
    process_table_destroy(table);
}

TEST(threads_share_maps_children_copy_them_and_exec_drops_them)
{
    struct process_table *table = process_table_create();
    map(table, 1, 100, 10, 0);
    fork_task(table, 1, 1, 2);
    fork_task(table, 1, 3, 3);
    map(table, 1, 200, 10, 0);
    assert_true(is_mapped(table, 1, 2, 200));
    assert_true(is_mapped(table, 3, 3, 100));
    assert_false(is_mapped(table, 3, 3, 200));

    struct record exec = {.kind = RECORD_COMM, .pid = 3, .tid = 3, .comm = {"new", true}};
    process_table_apply(table, &exec);
    assert_false(is_mapped(table, 3, 3, 100));
    assert_string_equal(process_table_thread(table, 3, 3)->comm, "new");
    process_table_destroy(table);
}

TEST(the_id_that_an_exec_frees_is_not_followed_into_another_process)
{
    struct process_table *table = process_table_create();
    struct record exec = {.kind = RECORD_COMM, .pid = 1, .tid = 1, .comm = {"new", true}};
    process_table_apply(table, &exec);
    fork_task(table, 1, 1, 2);
    assert_true(process_table_follows(table, 1, 2));
    process_table_apply(table, &exec);
    assert_false(process_table_follows(table, 2, 2));
    process_table_destroy(table);
}

TEST(a_reused_pid_is_a_new_process_and_outlives_the_old_one)
{
    struct process_table *table = process_table_create();
    uint32_t first = map(table, 5, 100, 10, 0)->id;
    exit_task(table, 5, 1000);
    assert_true(is_mapped(table, 5, 5, 100));

    fork_task(table, 1, 5, 5);
    assert_false(is_mapped(table, 5, 5, 100));
    assert_int_not_equal(map(table, 5, 300, 10, 0)->id, first);
    exit_task(table, 1, 5000000000);
    assert_true(is_mapped(table, 5, 5, 300));
    process_table_destroy(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlapping_maps_agree_with_a_table_of_every_address),
        cmocka_unit_test(what_one_process_maps_or_notes_never_shows_in_its_relatives),
        cmocka_unit_test(children_hold_copies_of_few_of_their_parents_maps),
        cmocka_unit_test(a_map_may_reach_the_top_of_the_address_space),
        cmocka_unit_test(threads_share_maps_children_copy_them_and_exec_drops_them),
        cmocka_unit_test(the_id_that_an_exec_frees_is_not_followed_into_another_process),
        cmocka_unit_test(a_reused_pid_is_a_new_process_and_outlives_the_old_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
