#include "util/numbers.h"

#include <stdlib.h>
#include <string.h>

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

GArray *numbers_append_entries(GArray *numbers, const char *folder, const char *prefix)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_str_has_prefix(name, prefix) && g_ascii_isdigit(name[strlen(prefix)]))
            g_array_append_vals(numbers, &(uint32_t){strtoul(name + strlen(prefix), NULL, 10)}, 1);
    return numbers;
}
