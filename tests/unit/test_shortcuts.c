/* Quick ways to an answer, against the plain ones. */
#include <math.h>

#include "analyze/output/escape.h"
#include "tests/support/unit.h"
#include "util/sorted_index.h"

static uint64_t random_number(GRand *chance, int bits)
{
    uint64_t high = g_rand_int(chance);
    return (high << 32 | g_rand_int(chance)) >> (64 - bits);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(a_sorted_index_counts_as_a_loop_does)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int round = 0; round < 640; round++) {
        uint32_t count = (uint32_t)round % 50;
        uint64_t *numbers = g_new(uint64_t, count + 1);
        for (uint32_t at = 0; at < count; at++)
            numbers[at] = random_number(chance, at % 9 == 8 && round % 3 ? 64 : 1 + round % 64);
        qsort(numbers, count, sizeof(*numbers), compare_numbers);
        struct sorted_index index;
        sorted_index_init(&index, numbers, count);
        for (uint32_t turn = 0; turn < 200; turn++) {
            uint64_t value = turn / 3 < count ? numbers[turn / 3] + turn % 3 - 1
                                              : random_number(chance, 1 + round % 64);
            size_t expected = 0;
            while (expected < count && numbers[expected] <= value)
                expected++;
            assert_int_equal(sorted_index_count(&index, value), expected);
        }
        sorted_index_deinit(&index);
    }
}

TEST(reals_are_spelled_as_printf_does)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(2);
    for (int round = 0; round < 200000; round++) {
        /* Many are at a tie, or a last bit away from one. */
        double real = (double)random_number(chance, 1 + round % 41) / (round % 2 ? 1000 : 8);
        real = round % 5 ? real : nextafter(real, round % 4 < 2 ? 0 : INFINITY);
        real = round % 13 ? real : -real;
        int decimals = g_rand_int_range(chance, 0, 4);
        g_autofree char *expected = g_strdup_printf("%.*f", decimals, real);
        g_autoptr(GString) spelled = g_string_new(NULL);
        escape_cell(spelled, cell_real(CELL_REAL, decimals, real), &(struct output_settings){0});
        assert_int_equal(spelled->len, strlen(expected));
        assert_memory_equal(spelled->str, expected, spelled->len);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sorted_index_counts_as_a_loop_does),
        cmocka_unit_test(reals_are_spelled_as_printf_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
