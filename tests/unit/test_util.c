#include "tests/support/unit.h"
#include "util/intern.h"
#include "util/options.h"
#include "util/text.h"

TEST(interner_agrees_with_a_hash_table)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(2);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct interner interner;
    interner_init(&interner, 2);

    for (int step = 0; step < 100000; step++) {
        unsigned number = (unsigned)g_rand_int_range(chance, 0, 30000);
        uint64_t key[2] = {(uint64_t)(number % 100) << 56, number / 100};
        void *plain_key = GUINT_TO_POINTER(number);
        bool added;
        uint32_t index = interner_add(&interner, key, 2, &added);
        assert_int_equal(added, !g_hash_table_contains(seen, plain_key));
        if (added)
            g_hash_table_insert(seen, plain_key, GUINT_TO_POINTER(g_hash_table_size(seen)));
        assert_int_equal(index, GPOINTER_TO_UINT(g_hash_table_lookup(seen, plain_key)));
        assert_memory_equal(interner_key(&interner, index), key, sizeof(key));
    }
    interner_deinit(&interner);
}

TEST(printable_text_keeps_letters_and_spells_controls)
{
    g_autoptr(GString) out = g_string_new(NULL);
    text_append_printable(out, "größe\n\033[2J\xff\xc2\x9b");
    assert_string_equal(out->str, "größe\\x0a\\x1b[2J\\xff\\xc2\\x9b");
}

TEST(ranges_as_people_type_them)
{
    static const char *const spellings[] = {"1,3-5", " 5, 4 ,3,1,1,", "1 3 4\n5\r\n", "3 - 5,1"};
    for (size_t at = 0; at < G_N_ELEMENTS(spellings); at++) {
        g_autoptr(GArray) numbers = NULL;
        assert_true(option_set_ranges(&numbers, spellings[at], NULL));
        assert_int_equal(numbers->len, 4);
        assert_memory_equal(numbers->data, ((uint32_t[]){1, 3, 4, 5}), 4 * sizeof(uint32_t));
    }
    static const char *const wrong[] = {"", "-1", "1-", "5-3", "x", "0-999999999", "\xff"};
    for (size_t at = 0; at < G_N_ELEMENTS(wrong); at++) {
        g_autoptr(GArray) numbers = NULL;
        assert_false(option_set_ranges(&numbers, wrong[at], NULL));
    }
}

TEST(counts_take_units)
{
    uint64_t number = 0;
    assert_true(option_set_positive(&number, " 4K ", NULL));
    assert_int_equal(number, 4000);
    assert_false(option_set_positive(&number, "0", NULL));
    assert_false(option_set_positive(&number, "99999999999g", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interner_agrees_with_a_hash_table),
        cmocka_unit_test(printable_text_keeps_letters_and_spells_controls),
        cmocka_unit_test(ranges_as_people_type_them),
        cmocka_unit_test(counts_take_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
