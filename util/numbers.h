/* Lists of CPUs, pids and the like: GArrays of uint32_t. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

static inline GArray *numbers_new(void)
{
    return g_array_new(false, false, sizeof(uint32_t));
}

static inline uint32_t numbers_at(const GArray *numbers, guint index)
{
    return g_array_index(numbers, uint32_t, index);
}

/* Returns its argument. */
GArray *numbers_sort_unique(GArray *numbers);

/* `sorted` is ascending. */
bool numbers_contain(const GArray *sorted, uint32_t number);

/* Appends the numbers of the folder's entries that are called `prefix` and a number, as cpu12. */
GArray *numbers_append_entries(GArray *numbers, const char *folder, const char *prefix);
