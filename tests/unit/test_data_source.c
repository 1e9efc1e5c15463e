#include "schema/data_source.h"
#include "tests/support/unit.h"

static void expect(struct measurement measurement, const char *expected)
{
    struct data_source_text text;
    data_source_text_init(&text, &measurement);
    const char *fields[] = {text.mem, text.snoop, text.tlb, text.locked, text.blocked, NULL};
    for (size_t at = 0; at + 1 < G_N_ELEMENTS(fields); at++)
        fields[at] = fields[at] ? fields[at] : "NULL";
    g_autofree char *joined = g_strjoinv("|", (char **)fields);
    assert_string_equal(joined, expected);
    data_source_text_deinit(&text);
}

static struct measurement word(uint64_t data_src)
{
    return (struct measurement){.has = HAS_DATA_SRC, .data_src = data_src};
}

TEST(words_read_as_in_perf)
{
    expect(word(0x10268100142), "L1 hit|None|L1 or L2 hit|No|NULL");
    expect(word(0x60652800842), "L3 hit|HitM|L2 miss|Yes|Data Addr");
    expect(word(0x1a00501042), "RAM hit|None or Miss|NULL|No|NULL");
    expect(word(0x82400800442), "Remote core, same node L2 hit|HitM|NULL|No|NULL");
    expect(word(0x183600808044), "Remote socket, same board Any cache hit|HitM|NULL|No|NULL");
    expect(word(0x202042), "Remote RAM (1 hop) hit|Hit|NULL|No|NULL");
    expect(word(0x88000882), "L3 miss|NULL|Walker hit|No|NULL");
}

TEST(no_information_is_null)
{
    expect(word(0x1e05080021), "NULL|NULL|NULL|NULL|NULL");
    expect(word(0), "NULL|NULL|NULL|NULL|NULL");
}

TEST(inferred_levels_say_so)
{
    expect((struct measurement){.inferred_level = INFERRED_MEMORY, .lock = LOCK_YES},
           "RAM (inferred)|NULL|NULL|Yes|NULL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_read_as_in_perf),
        cmocka_unit_test(no_information_is_null),
        cmocka_unit_test(inferred_levels_say_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
