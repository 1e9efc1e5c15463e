#include <sys/mman.h>

#include "record/program/channel/merger.h"
#include "record/program/channel/ticks.h"
#include "tests/support/unit.h"

enum {
    CHUNKS = 64,
    THREADS = 5,
};

struct seen {
    uint64_t count;
    uint64_t limit;
    bool checks;
    struct channel_source *source;
};

/* Event n is at time n, and says so in each of its words. */
static void take(void *context, struct channel_source *source, struct channel_run *run)
{
    struct seen *seen = context;
    seen->source = source;
    for (struct channel_event event; channel_run_take(run, &event);) {
        seen->count++;
        assert_true(event.time <= seen->limit);
        if (seen->checks)
            assert_int_equal(event.time, seen->count);
        for (size_t at = 0; at < event.count; at++)
            assert_true(event.words[at] == event.time || !seen->checks);
    }
}

static struct memrec_channel_ *make_memory(void)
{
    return mmap(NULL, memrec_channel_size_(CHUNKS), PROT_READ | PROT_WRITE,
                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void append(struct memrec_channel_ *memory, struct memrec_chunk_ **own, uint32_t tid,
                   uint64_t time, uint32_t count)
{
    if (!*own || (*own)->used + count >= MEMREC_CHUNK_WORDS_) {
        if (*own)
            (*own)->used |= MEMREC_SEALED_;
        assert_true(~memory->claimed[0]);
        uint32_t index = (uint32_t)__builtin_ctzll(~memory->claimed[0]);
        memory->claimed[0] |= UINT64_C(1) << index;
        memory->claimed_count++;
        *own = memrec_chunk_at_(memory, index);
        (*own)->tid = tid;
    }
    (*own)->words[(*own)->used++] = time << MEMREC_TIME_SHIFT_ | count;
    while (count--)
        (*own)->words[(*own)->used++] = time;
}

TEST(threads_events_come_in_order_and_their_chunks_are_reused)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(7);
    struct seen seen = {.checks = true};
    struct channel_merger *merger = merger_create(take, &seen);
    struct memrec_channel_ *memory = make_memory();
    struct memrec_chunk_ *chunks[THREADS] = {0};
    memory->pid = 1;
    merger_add(merger, &(struct offer){1, CHUNKS, memory, NULL});

    uint64_t time = 0;
    for (int round = 0; round < 300; round++) {
        for (int left = g_rand_int_range(chance, 0, 1500); left--;) {
            uint32_t tid = (uint32_t)g_rand_int_range(chance, 0, THREADS);
            append(memory, &chunks[tid], tid + 1, ++time, g_rand_int(chance) % 16);
        }
        merger_refresh(merger);
        seen.limit = time - (time - seen.limit) / (uint64_t)g_rand_int_range(chance, 2, 9);
        merger_until(merger, seen.limit);
        assert_int_equal(seen.count, seen.limit);
    }
    merger_until(merger, seen.limit = time);
    merger_refresh(merger);
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        merger_end_thread(seen.source, tid);
    assert_int_equal(memory->claimed_count, 0);
    assert_int_equal(memory->claimed[0], 0);
    merger_destroy(merger);
}

TEST(a_channel_that_the_program_scribbled_on_is_read_within_its_bounds)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(8);
    struct seen seen = {.limit = UINT64_MAX};
    struct channel_merger *merger = merger_create(take, &seen);
    struct memrec_channel_ *memory = make_memory();
    merger_add(merger, &(struct offer){1, CHUNKS, memory, NULL});
    for (int round = 0; round < 10; round++) {
        for (size_t at = 0; at < memrec_channel_size_(CHUNKS) / sizeof(uint32_t); at++)
            ((uint32_t *)memory)[at] = g_rand_int(chance);
        merger_refresh(merger);
        merger_until(merger, UINT64_C(1) << (50 + round));
    }
    assert_true(seen.count > 0);
    merger_destroy(merger);
}

TEST(the_counter_is_interpolated_between_readings)
{
    struct tick_map map = {0};
    uint64_t times[3], ticks[3];
    if (!ticks_are_usable())
        skip(); /* The kernel's clock source is not x86's counter. */
    tick_map_extend(&map);
    for (int at = 0; at < 3; at++) {
        g_usleep(1000);
        times[at] = (uint64_t)g_get_monotonic_time() * 1000;
        g_usleep(1000);
        tick_map_extend(&map);
    }
    for (int at = 0; at < 3; at++)
        ticks[at] = tick_map_convert(&map, times[at]);
    double early = (double)(ticks[1] - ticks[0]) / (double)(times[1] - times[0]);
    double late = (double)(ticks[2] - ticks[1]) / (double)(times[2] - times[1]);
    assert_true(early > 0.1 && early < 1.1 * late && late < 1.1 * early);
    assert_int_equal(tick_map_convert(&map, times[0]), ticks[0]);
    for (int at = 0; at < TICK_READINGS; at++)
        tick_map_extend(&map);
    assert_int_equal(tick_map_convert(&map, times[2]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_events_come_in_order_and_their_chunks_are_reused),
        cmocka_unit_test(a_channel_that_the_program_scribbled_on_is_read_within_its_bounds),
        cmocka_unit_test(the_counter_is_interpolated_between_readings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
