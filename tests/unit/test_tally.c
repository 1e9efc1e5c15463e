#include "analyze/engine/packing.h"
#include "analyze/engine/tally.h"
#include "tests/support/unit.h"

static void rows_sort_is_ordered_and_stable(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        uint32_t key_words = (uint32_t)g_rand_int_range(chance, 1, 4);
        struct rows rows = {.stride = key_words + 1, .key_words = key_words};
        uint64_t count = (uint64_t)g_rand_int_range(chance, 0, round < 100 ? 50 : 5000), sum = 0;
        for (uint64_t index = 0; index < count; index++) {
            uint64_t *row = rows_append(&rows);
            for (uint32_t word = 0; word < key_words; word++)
                row[word] = (uint64_t)g_rand_int_range(chance, 0, 1 + round % 7)
                            << g_rand_int_range(chance, 0, 1 + round % 64);
            row[key_words] = index;
        }
        rows_sort(&rows);
        for (size_t at = 0; at < count; at++) {
            assert_true(!at ||
                        compare_words(rows_at(&rows, at - 1), rows_at(&rows, at), rows.stride) < 0);
            sum += rows_at(&rows, at)[key_words] + 1;
        }
        assert_int_equal(sum, count * (count + 1) / 2);
        rows_clear(&rows);
    }
}

/* The keys outnumber the hash table, so rows pile up until they must be combined on the way. */
static void tallies_stay_exact_and_bounded(void **state G_GNUC_UNUSED)
{
    enum {
        KEYS = 100000,
        ROUNDS = 50
    };
    struct tally tallies[2];
    tally_init(&tallies[0], 1, SUMS_COUNTED);
    tally_init(&tallies[1], 1, SUMS_COUNTED);
    for (uint64_t round = 0; round < ROUNDS; round++)
        for (uint64_t key = 0; key < KEYS; key++)
            tally_add(&tallies[round == 0], &key, 1, &(struct sums){1, .cost = key}, 1);
    assert_true(tallies[0].rows.count < KEYS * ROUNDS / 2);

    tally_finish(&tallies[0]);
    tally_finish(&tallies[1]);
    tally_merge(&tallies[0], &tallies[1]);
    assert_int_equal(tallies[0].rows.count, KEYS);
    for (uint64_t key = 0; key < KEYS; key++)
        assert_memory_equal(rows_at(&tallies[0].rows, key),
                            ((uint64_t[]){key, ROUNDS, ROUNDS * key}), 3 * sizeof(uint64_t));
    tally_deinit(&tallies[0]);
    tally_deinit(&tallies[1]);
}

static void bits_come_back_from_any_place(void **state G_GNUC_UNUSED)
{
    for (uint32_t offset = 0; offset < 128; offset++) {
        for (uint32_t bits = 1; bits <= 64; bits++) {
            uint64_t words[4] = {0}, value = UINT64_C(0xfedcba9876543211) >> (64 - bits);
            put_bits(words, offset, bits, value);
            assert_int_equal(get_bits(words, offset, bits), value);
            assert_int_equal(__builtin_popcountll(words[0]) + __builtin_popcountll(words[1]) +
                                 __builtin_popcountll(words[2]),
                             __builtin_popcountll(value));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_sort_is_ordered_and_stable),
        cmocka_unit_test(tallies_stay_exact_and_bounded),
        cmocka_unit_test(bits_come_back_from_any_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
