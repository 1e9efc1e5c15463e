/*
 * Finds a number's rank among sorted numbers. A table indexed by the leading bits leaves a step or
 * two of binary search, in place of a dozen cache misses for each sample.
 */
#pragma once

#include <stdint.h>

#include "util/order.h"

/* All zeros is an empty one. */
struct sorted_index {
    uint64_t *numbers;
    uint32_t *firsts; /* By bucket, and one more: how many numbers lie in earlier buckets. */
    uint32_t count;
    uint32_t shift; /* Turns a number's distance from the least into its bucket. */
};

/* Takes over `numbers`. Unless they ascend, answers are wrong, though never above `count`. */
void sorted_index_init(struct sorted_index *index, uint64_t *numbers, uint32_t count);
void sorted_index_deinit(struct sorted_index *index);

/* How many of the numbers are at most `value`. */
static inline size_t sorted_index_count(const struct sorted_index *index, uint64_t value)
{
    if (!index->count || value < index->numbers[0])
        return 0;
    if (value >= index->numbers[index->count - 1])
        return index->count;
    const uint32_t *first = &index->firsts[(value - index->numbers[0]) >> index->shift];
    return first[0] +
           COUNT_LEADING(at, first[1] - first[0], index->numbers[first[0] + at] <= value);
}
