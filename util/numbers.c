#include "util/numbers.h"

#include "util/order.h"

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return COMPARE(a, b);
}

GArray *numbers_sort_unique(GArray *numbers)
{
    g_array_sort(numbers, compare_numbers);
    uint32_t *values = (uint32_t *)numbers->data;
    guint kept = 0;
    for (guint at = 0; at < numbers->len; at++)
        if (!kept || values[kept - 1] != values[at])
            values[kept++] = values[at];
    return g_array_set_size(numbers, kept);
}

bool numbers_contain(const GArray *sorted, uint32_t number)
{
    return g_array_binary_search((GArray *)sorted, &number, compare_numbers, NULL);
}
