#include "record/program/heap/mappings.h"
#include "record/program/heap/protocol.h"
#include "tests/support/unit.h"

#include <unistd.h>

enum {
    MOST_LIVE = 400
};

static const struct object *model_find(const GArray *live, uint64_t address)
{
    for (guint at = 0; at < live->len; at++) {
        const struct object *object = &g_array_index(live, struct object, at);
        if (address - object->start < object->size)
            return object;
    }
    return NULL;
}

static void assert_agrees(const struct objects *objects, const GArray *live, uint64_t address)
{
    const struct object *expected = model_find(live, address);
    struct object found;
    assert_int_equal(objects_find(objects, address, &found), expected != NULL);
    if (expected) {
        assert_int_equal(found.start, expected->start);
        assert_int_equal(found.size, expected->size);
        assert_int_equal(found.site, expected->site);
    }
}

static uint64_t below_power_of_two(GRand *chance, int most_bits)
{
    uint64_t bits = (uint64_t)g_rand_int(chance) << 32 | g_rand_int(chance);
    return bits >> (64 - g_rand_int_range(chance, 1, most_bits + 1));
}

/* Frees or allocates at random, and looks at the edges of what changed. */
static void change(struct objects *objects, GArray *live, GRand *chance)
{
    struct object object = {(UINT64_C(1) << 44) + below_power_of_two(chance, 40) / 8 * 8,
                            1 + below_power_of_two(chance, 38),
                            g_rand_int(chance) >> PACKED_SIZE_BITS | 1};
    if (live->len && g_rand_int_range(chance, 0, MOST_LIVE) < (int)live->len) {
        guint at = (guint)g_rand_int_range(chance, 0, (int)live->len);
        object = g_array_index(live, struct object, at);
        g_array_remove_index_fast(live, at);
        if (!objects_remove_quickly(objects, object.start))
            assert_int_equal(objects_take(objects, object.start).site, object.site);
    } else {
        for (guint at = 0; at < live->len; at++) {
            const struct object *other = &g_array_index(live, struct object, at);
            if (other->start < object.start + object.size &&
                object.start < other->start + other->size)
                return;
        }
        g_array_append_val(live, object);
        objects_add(objects, object.start, object.size, object.site);
    }
    assert_agrees(objects, live, object.start - 1);
    assert_agrees(objects, live, object.start);
    assert_agrees(objects, live, object.start + object.size - 1);
    assert_agrees(objects, live, object.start + object.size);
}

static void assert_all_agree(const struct objects *objects, const GArray *live,
                             const GArray *places)
{
    for (guint at = 0; at < places->len; at++) {
        const struct object *object = &g_array_index(places, struct object, at);
        assert_agrees(objects, live, object->start + object->size / 2);
    }
}

TEST(objects_agree_with_a_list_across_forks)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(5);
    g_autoptr(GArray) live = g_array_new(false, false, sizeof(struct object));
    struct object_budget budget = {.limit = SIZE_MAX};
    struct objects table, *objects = &table;
    objects_init(objects, &budget);
    for (int round = 0; round < 40; round++) {
        g_autoptr(GArray) child_live = g_array_copy(live);
        struct objects copy, *child = &copy;
        objects_init_copy(child, objects);
        for (int step = 0; step < 2000; step++) {
            change(objects, live, chance);
            if (step % 10 == 0)
                change(child, child_live, chance);
        }
        assert_all_agree(objects, live, child_live);
        assert_all_agree(child, child_live, child_live);
        assert_all_agree(child, child_live, live);
        objects_forget(child, false);
    }
    objects_forget(objects, false);
    assert_int_equal(budget.bytes, 0);
    assert_int_equal(budget.refused, 0);
}

TEST(memory_follows_the_live_objects_and_has_a_limit)
{
    struct object_budget budget = {.limit = 8 << 20};
    struct objects table, *objects = &table;
    objects_init(objects, &budget);
    struct object found;
    for (uint64_t start = 0; start < 1 << 30; start += 4096) {
        objects_add(objects, start, 32, 1);
        objects_take(objects, start);
    }
    assert_int_equal(budget.refused, 0);
    for (uint64_t start = 0; start < 1 << 30; start += 4096)
        objects_add(objects, start, 32, 1);
    assert_true(budget.refused > 0 && budget.bytes <= budget.limit);

    objects_add(objects, 1 << 30, HEAP_LARGE_OBJECT, 2);
    objects_forget(objects, true);
    assert_false(objects_find(objects, 0, &found));
    assert_true(objects_find(objects, 1 << 30, &found));
    objects_forget(objects, false);
}

TEST(mappings_agree_with_an_array_of_pages)
{
    enum {
        PAGES = 64
    };
    g_autoptr(GRand) chance = g_rand_new_with_seed(6);
    __attribute__((cleanup(range_tree_clear))) struct range_tree tree = mappings_create();
    struct range_tree *mappings = &tree;
    uint64_t page = (uint64_t)getpagesize();
    uint32_t sites[PAGES] = {0};
    for (uint32_t step = 1; step < 2000; step++) {
        int first = g_rand_int_range(chance, 0, PAGES);
        int count = g_rand_int_range(chance, 1, PAGES - first + 1);
        uint32_t site = g_rand_boolean(chance) ? step : 0;
        struct object object = {(uint64_t)first * page, (uint64_t)count * page - 100, site};
        if (site)
            mappings_add(mappings, object);
        else
            mappings_remove(mappings, object.start, object.size);
        for (int at = 0; at < PAGES; at++) {
            sites[at] = at >= first && at < first + count ? site : sites[at];
            bool found = mappings_find(mappings, (uint64_t)at * page + 8, &object);
            assert_int_equal(found ? object.site : 0, sites[at]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_agree_with_a_list_across_forks),
        cmocka_unit_test(memory_follows_the_live_objects_and_has_a_limit),
        cmocka_unit_test(mappings_agree_with_an_array_of_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
