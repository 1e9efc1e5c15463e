#include "util/sorted_index.h"

#include <glib.h>

void sorted_index_init(struct sorted_index *index, uint64_t *numbers, uint32_t count)
{
    *index = (struct sorted_index){.numbers = numbers, .count = count};
    if (!count)
        return;
    const uint64_t spread = numbers[count - 1] - numbers[0];
    while (spread >> index->shift >= 2 * (uint64_t)count)
        index->shift++;
    const size_t buckets = (spread >> index->shift) + 1;
    index->firsts = g_new(uint32_t, buckets + 1);
    uint32_t before = 0;
    for (size_t bucket = 0; bucket <= buckets; bucket++) {
        while (before < count && (numbers[before] - numbers[0]) >> index->shift < bucket)
            before++;
        index->firsts[bucket] = before;
    }
}

void sorted_index_deinit(struct sorted_index *index)
{
    g_free(index->numbers);
    g_free(index->firsts);
}
