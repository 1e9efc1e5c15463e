#include "record/pipeline/stream/queue.h"
#include "tests/support/unit.h"

struct expected {
    uint64_t time;
    uint32_t number;
};

static int compare_expected(const void *left, const void *right)
{
    const struct expected *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->number < b->number ? -1 : 1;
}

/* Sizes that are no multiple of 8, and now and then one that ends a block early. */
static size_t size_of_item(uint32_t number)
{
    return number % 501 ? 1 + number % 97 : QUEUE_ITEM_MAX;
}

/* Takes what is due from the queue, and from `model` as a stable sort would give it. */
static void take_and_compare(struct queue *queue, GArray *model, uint64_t limit)
{
    g_array_sort(model, compare_expected);
    guint taken = 0;
    for (const struct queue_item *item; (item = queue_take(queue, limit)); taken++) {
        assert_true(taken < model->len);
        assert_int_equal(item->tag, g_array_index(model, struct expected, taken).number);
        assert_true(item->time <= limit);
        assert_int_equal(item->size, size_of_item(item->tag));
        assert_int_equal(item->bytes[0], (uint8_t)item->tag);
        assert_int_equal(item->bytes[item->size - 1], (uint8_t)item->tag);
    }
    assert_true(taken == model->len || g_array_index(model, struct expected, taken).time > limit);
    g_array_remove_range(model, 0, taken);
}

TEST(items_leave_as_a_stable_sort_would_give_them)
{
    for (uint32_t disorder = 1; disorder <= 4096; disorder *= 4) {
        g_autoptr(GRand) random = g_rand_new_with_seed(disorder);
        g_autoptr(GArray) model = g_array_new(false, false, sizeof(struct expected));
        struct queue queue;
        queue_init(&queue);
        for (uint32_t number = 0; number < 20000; number++) {
            struct expected item = {number / 3 + g_rand_int(random) % disorder, number};
            size_t size = size_of_item(number);
            memset(queue_add(&queue, item.time, number, size), (uint8_t)number, size);
            g_array_append_val(model, item);
            if (g_rand_int(random) % 300 == 0)
                take_and_compare(&queue, model, number / 3);
        }
        take_and_compare(&queue, model, UINT64_MAX);
        assert_int_equal(model->len, 0);
        assert_int_equal(queue.bytes_held, 0);
        queue_deinit(&queue);
    }
}

TEST(sorted_input_is_one_run)
{
    struct queue queue;
    queue_init(&queue);
    for (uint32_t number = 0; number < 1000; number++)
        queue_add(&queue, number / 2, number, 64);
    assert_int_equal(queue.runs->len, 1);
    queue_deinit(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_leave_as_a_stable_sort_would_give_them),
        cmocka_unit_test(sorted_input_is_one_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
