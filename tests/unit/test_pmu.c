/* The term encoder, on the invented PMU in tests/fixtures/pmu. */
#include "tests/support/unit.h"

#include <string.h>

#include "record/base/kernel/pmu.h"

static const struct pmu pmu = {.name = "cpu", .folder = TESTS_DIR "/fixtures/pmu"};

static struct perf_event_attr encode(const char *terms)
{
    struct perf_event_attr attr = {0};
    g_autoptr(GError) error = NULL;
    pmu_encode(&pmu, terms, &attr, &error);
    assert_no_error(error);
    return attr;
}

TEST(a_later_term_overrides_an_alias)
{
    assert_int_equal(encode("mem-loads").config1, 3);
    assert_int_equal(encode(" mem-loads , ldlat = 28 ,").config1, 28);
    assert_int_equal(encode("mem-loads,edge,umask=0XF0").config, 0x4f0cd);
    assert_int_equal(encode("config=0xffffffffffffffff,umask=0").config, 0xffffffffffff00ff);
    assert_int_equal(encode("ldlat=010").config1, 10);
}

TEST(a_value_fills_split_ranges_from_the_lowest_bit)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        uint64_t value = g_rand_int_range(random, 0, 1 << 12);
        g_autofree char *term = g_strdup_printf("event=0xfff,event=%" G_GUINT64_FORMAT, value);
        assert_int_equal(encode(term).config, (value & 0xff) | value >> 8 << 32);
    }
}

TEST(bad_terms_name_their_fault)
{
    static const char *const cases[][2] = {
        {"event=0x1000", "at most 4095"}, {"ldlat=fast", "needs a number"},
        {"ldlat=", "needs a number"},     {"ldlat=-1", "needs a number"},
        {"colour=1", "no event or term"}, {"../format/edge", "no event or term"},
        {"=1", "no event or term"},       {"future=1", "unsupported format"},
    };
    for (size_t at = 0; at < G_N_ELEMENTS(cases); at++) {
        g_autoptr(GError) error = NULL;
        assert_false(pmu_encode(&pmu, cases[at][0], &(struct perf_event_attr){0}, &error));
        assert_non_null(strstr(error->message, cases[at][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_term_overrides_an_alias),
        cmocka_unit_test(a_value_fills_split_ranges_from_the_lowest_bit),
        cmocka_unit_test(bad_terms_name_their_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
