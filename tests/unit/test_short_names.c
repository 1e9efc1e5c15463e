/* Shortened names fit their width, and stay apart. */
#include "tests/support/unit.h"

#include "util/short_names.h"
#include "util/text.h"

static void expect(const char *name, size_t width, const char *expected)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, (char *)name);
    g_autoptr(GPtrArray) shown = names_shorten(names, width, "...");
    assert_string_equal(shown->pdata[0], expected);
}

static void template_arguments_go_first(void **state G_GNUC_UNUSED)
{
    const char *name = "std::map<long, std::pair<long, std::vector<int> > >::find";
    expect(name, 57, name);
    expect(name, 40, "std::map<long, std::pair<...> >::find");
    expect(name, 30, "std::map<...>::find");
    expect("geometry::detail::intersect_segments", 24, "geometr...rsect_segments");
    expect("a_long_namespace::operator<<", 21, "a_long...::operator<<");
    expect("a\033b", 20, "a\\x1bb");
}

static void names_that_differ_anywhere_stay_apart(void **state G_GNUC_UNUSED)
{
    static const char *const words[] = {"std::", "<", "<", ">", ">", "vector", "é", "名", ", "};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) head = g_string_new(NULL), tail = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 0, 80); count--;)
            g_string_append(g_rand_boolean(random) ? head : tail,
                            words[g_rand_int_range(random, 0, G_N_ELEMENTS(words))]);
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(names, g_strconcat(head->str, "int", tail->str, NULL));
        g_ptr_array_add(names, g_strconcat(head->str, "long", tail->str, NULL));
        size_t width = (size_t)g_rand_int_range(random, 24, 80);
        g_autoptr(GPtrArray) shown = names_shorten(names, width, round % 2 ? "…" : "...");
        assert_string_not_equal(shown->pdata[0], shown->pdata[1]);
        for (guint at = 0; at < shown->len; at++) {
            assert_true(g_utf8_validate(shown->pdata[at], -1, NULL));
            assert_in_range(display_width(shown->pdata[at], strlen(shown->pdata[at])), 1, width);
        }
    }
}

static void names_that_differ_in_two_places_stay_apart(void **state G_GNUC_UNUSED)
{
    g_autofree char *gap = g_strnfill(70, 'x');
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (int at = 0; at < 4; at++)
        g_ptr_array_add(names, g_strdup_printf("map<%s, %s, %s, %s, %s>::find", gap,
                                               at & 1 ? "int" : "long", gap,
                                               at & 2 ? "Order" : "Item", gap));
    g_autoptr(GPtrArray) shown = names_shorten(names, 50, "...");
    for (guint at = 0; at < shown->len; at++) {
        assert_non_null(strstr(shown->pdata[at], at & 1 ? "int" : "long"));
        assert_non_null(strstr(shown->pdata[at], at & 2 ? "Order" : "Item"));
        assert_in_range(strlen(shown->pdata[at]), 1, 50);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(template_arguments_go_first),
        cmocka_unit_test(names_that_differ_in_two_places_stay_apart),
        cmocka_unit_test(names_that_differ_anywhere_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
