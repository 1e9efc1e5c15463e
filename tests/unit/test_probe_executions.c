/* How timed executions are chosen for samples, on made-up reports. */
#include <math.h>

#include "record/sources/probe/executions.h"
#include "tests/support/unit.h"

enum {
    PID = 7,
    TID = 8,
    IP = 0x1000,
    OVERHEAD_NS = 100,
    TICK_NS = 1000000
};

static const struct calibration calibration = {
    .cycles_per_ns = 4, .memory_ns = 100, .l1_cycles = 4, .resolution_ns = 10};

static const struct timed_memory no_memory[PROBE_MOST_TIMINGS];

static struct probe_report begin_report(uint64_t time)
{
    return (struct probe_report){
        .start_ns = time, .pid = PID, .tid = TID, .count = 1, .timings = {{.ns = OVERHEAD_NS}}};
}

static void add_timing(struct probe_report *report, uint64_t address, uint32_t excess_ns)
{
    report->timings[report->count++] =
        (struct probe_timing){IP, address, 1, OVERHEAD_NS + excess_ns, TIMING_LOAD, false};
}

static bool choose(struct executions *executions, uint32_t pid, uint32_t tid, uint64_t ip,
                   uint64_t time, struct execution *chosen)
{
    return executions_choose(executions,
                             &(struct sampled_access){pid, tid, ip, time, 0, ADDR_UNKNOWN}, chosen);
}

static struct executions *with_one_miss(void)
{
    struct executions *executions = executions_create(&calibration);
    struct probe_report report = begin_report(TICK_NS);
    add_timing(&report, 64, 99);
    executions_add(executions, &report, no_memory);
    return executions;
}

/* With four timings a tick, most pools of fresh ones hold no miss at all. */
TEST(rare_misses_give_the_true_mean_even_from_small_pools)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct executions *executions = executions_create(&calibration);
    double accesses = 0;
    const unsigned ticks = 100000;
    for (uint64_t tick = 1; tick <= ticks; tick++) {
        struct probe_report report = begin_report(tick * TICK_NS);
        for (unsigned i = 0; i < 4; i++) {
            uint32_t excess_ns = g_rand_double(random) < 0.05 ? 149 : 0;
            add_timing(&report, excess_ns, excess_ns);
        }
        executions_add(executions, &report, no_memory);
        struct execution chosen;
        assert_true(choose(executions, PID, TID, IP, report.start_ns, &chosen));
        assert_true(chosen.ns == chosen.address + 1);
        accesses += 1 / chosen.ns;
    }
    assert_true(fabs(ticks / accesses / (0.95 + 0.05 * 150) - 1) < 0.05);
    executions_destroy(executions);
}

TEST(a_coarse_clock_still_tells_the_latency_of_hits)
{
    struct executions *executions = executions_create(&calibration);
    struct execution chosen;
    for (uint64_t tick = 1; tick <= 100; tick++) {
        struct probe_report report = begin_report(tick * TICK_NS);
        for (unsigned i = 0; i < 10; i++)
            add_timing(&report, 64, i < 3 ? 10 : 0);
        executions_add(executions, &report, no_memory);
        assert_true(choose(executions, PID, TID, IP, report.start_ns, &chosen));
    }
    assert_true(fabs(chosen.ns - 4) < 0.5);
    executions_destroy(executions);
}

TEST(an_execution_serves_only_its_own_thread_and_instruction_and_not_for_long)
{
    struct executions *executions = with_one_miss();
    struct execution chosen;
    assert_false(choose(executions, PID, TID + 1, IP, TICK_NS, &chosen));
    assert_false(choose(executions, PID, TID, IP + 1, TICK_NS, &chosen));
    assert_false(choose(executions, PID, TID, IP, TICK_NS + EXECUTION_LIFE_NS, &chosen));
    assert_true(choose(executions, PID, TID, IP, 2 * TICK_NS, &chosen));
    assert_true(chosen.address == 64 && chosen.ns == 100);
    executions_destroy(executions);
}

TEST(a_change_of_mappings_voids_what_came_before)
{
    struct executions *executions = with_one_miss();
    struct execution chosen;
    executions_forget(executions, PID + 1, TICK_NS + 1);
    assert_true(choose(executions, PID, TID, IP, 2 * TICK_NS, &chosen));
    executions_forget(executions, PID, TICK_NS + 1);
    assert_false(choose(executions, PID, TID, IP, 2 * TICK_NS, &chosen));
    executions_destroy(executions);
}

TEST(code_that_was_lifted_again_starts_afresh)
{
    struct executions *executions = with_one_miss();
    struct probe_report report = begin_report(2 * TICK_NS);
    add_timing(&report, 128, 0);
    report.timings[1].serial++;
    executions_add(executions, &report, no_memory);
    for (unsigned i = 0; i < 20; i++) {
        struct execution chosen;
        assert_true(choose(executions, PID, TID, IP, 2 * TICK_NS, &chosen));
        assert_int_equal(chosen.address, 128);
    }
    executions_destroy(executions);
}

TEST(timings_that_were_interrupted_or_have_no_control_are_dropped)
{
    struct executions *executions = executions_create(&calibration);
    struct probe_report interrupted = begin_report(TICK_NS), uncontrolled = interrupted;
    add_timing(&interrupted, 64, 20000);
    uncontrolled.count = 0;
    add_timing(&uncontrolled, 64, 100);
    executions_add(executions, &interrupted, no_memory);
    executions_add(executions, &uncontrolled, no_memory);
    assert_false(choose(executions, PID, TID, IP, TICK_NS, &(struct execution){0}));
    executions_destroy(executions);
}

TEST(slow_timings_count_only_if_a_sure_hit_was_quick_just_after)
{
    for (uint32_t recheck_ns = 0; recheck_ns <= 90; recheck_ns += 90) {
        struct executions *executions = executions_create(&calibration);
        struct probe_report report = begin_report(TICK_NS);
        add_timing(&report, 64, 95);
        report.slowest_recheck_ns = OVERHEAD_NS + recheck_ns;
        executions_add(executions, &report, no_memory);
        assert_int_equal(choose(executions, PID, TID, IP, TICK_NS, &(struct execution){0}),
                         !recheck_ns);
        executions_destroy(executions);
    }
}

/* The share of samples that get a miss, if one timing in `period` is one. */
static double share_of_misses(unsigned period)
{
    struct executions *executions = executions_create(&calibration);
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    const unsigned ticks = 20000, timings = 20;
    unsigned misses = 0;
    for (uint64_t tick = 1; tick <= ticks; tick++) {
        struct probe_report report = begin_report(tick * TICK_NS);
        for (unsigned i = 0; i < timings; i++)
            add_timing(&report, 64, g_rand_int_range(random, 0, period) ? 0 : 99);
        executions_add(executions, &report, no_memory);
        struct execution chosen;
        assert_true(choose(executions, PID, TID, IP, report.start_ns, &chosen));
        misses += chosen.ns > 50;
    }
    executions_destroy(executions);
    return (double)misses / ticks;
}

TEST(misses_as_rare_as_false_ones_are_not_believed)
{
    assert_true(share_of_misses(10000) < 0.003);
    assert_true(fabs(share_of_misses(200) - 100.0 / 299) < 0.02);
}

TEST(a_timing_is_new_to_one_sample_only)
{
    struct executions *executions = with_one_miss();
    for (unsigned i = 0; i < 20; i++) {
        struct execution chosen;
        assert_true(choose(executions, PID, TID, IP, 2 * TICK_NS, &chosen));
        assert_int_equal(chosen.is_reused, i > 0);
    }
    executions_destroy(executions);
}

TEST(a_sample_at_a_hot_line_gets_a_hit_and_one_at_a_cold_line_a_miss)
{
    struct executions *executions = executions_create(&calibration);
    for (uint64_t tick = 1; tick <= 200; tick++) {
        struct probe_report report = begin_report(tick * TICK_NS);
        add_timing(&report, 64, 0);
        add_timing(&report, tick << 20, 99);
        executions_add(executions, &report, no_memory);
        struct sampled_access hot = {PID, TID, IP, report.start_ns, 64, ADDR_SAMPLED}, cold = hot;
        cold.address = tick << 30;
        struct execution at_hot, at_cold;
        assert_true(executions_choose(executions, &hot, &at_hot));
        assert_true(executions_choose(executions, &cold, &at_cold));
        assert_true(tick < 10 || (at_hot.ns < 10 && at_cold.ns == 100));
    }
    executions_destroy(executions);
}

/* The level of a load that steps through `size` bytes, given what its two kinds of timing show. */
static enum inferred_level level_of_stream(uint64_t size, uint32_t excess_ns,
                                           uint32_t look_ahead_ns)
{
    struct executions *executions = executions_create(&calibration);
    for (uint64_t tick = 1; tick <= 20; tick++) {
        struct probe_report report = begin_report(tick * TICK_NS);
        uint64_t address = tick * 1000064 % size;
        add_timing(&report, address, excess_ns);
        add_timing(&report, address + 4096, look_ahead_ns);
        report.timings[2].kind = TIMING_LOOK_AHEAD;
        executions_add(executions, &report, no_memory);
    }
    enum inferred_level level = executions_level(
        executions, &(struct sampled_access){PID, TID, IP, 20 * TICK_NS, 0, ADDR_UNKNOWN});
    executions_destroy(executions);
    return level;
}

TEST(a_stream_takes_its_level_from_beyond_the_prefetcher)
{
    assert_int_equal(level_of_stream(1 << 30, 0, 100), INFERRED_MEMORY_STREAM);
    assert_int_equal(level_of_stream(1 << 22, 0, 20), INFERRED_CACHE_STREAM);
    assert_int_equal(level_of_stream(1 << 30, 100, 100), INFERRED_MEMORY_STREAM);
    assert_int_equal(level_of_stream(1 << 18, 0, 0), INFERRED_NOTHING);
    /* The look-ahead has passed the end of the array. */
    assert_int_equal(level_of_stream(4096, 0, 100), INFERRED_NOTHING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rare_misses_give_the_true_mean_even_from_small_pools),
        cmocka_unit_test(a_coarse_clock_still_tells_the_latency_of_hits),
        cmocka_unit_test(an_execution_serves_only_its_own_thread_and_instruction_and_not_for_long),
        cmocka_unit_test(a_change_of_mappings_voids_what_came_before),
        cmocka_unit_test(code_that_was_lifted_again_starts_afresh),
        cmocka_unit_test(timings_that_were_interrupted_or_have_no_control_are_dropped),
        cmocka_unit_test(slow_timings_count_only_if_a_sure_hit_was_quick_just_after),
        cmocka_unit_test(a_timing_is_new_to_one_sample_only),
        cmocka_unit_test(a_sample_at_a_hot_line_gets_a_hit_and_one_at_a_cold_line_a_miss),
        cmocka_unit_test(a_stream_takes_its_level_from_beyond_the_prefetcher),
        cmocka_unit_test(misses_as_rare_as_false_ones_are_not_believed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
