/* Counts items in a count-min sketch, in a mapping of its own. */
#include "common.h"

enum {
    COUNTERS = 1 << 26
};

NOINLINE static void count_items(uint32_t *counters, uint64_t items)
{
    for (uint64_t item = 0; item < items; item++) {
        uint64_t hash = hash64(item);
        counters[hash % COUNTERS]++;
        counters[(hash >> 32) % COUNTERS]++;
    }
}

int main(void)
{
    size_t bytes = COUNTERS * sizeof(uint32_t);
    void *counters = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (counters == MAP_FAILED)
        return 1;
#ifdef FIXED
    madvise(counters, bytes, MADV_HUGEPAGE);
#endif
    memset(counters, 0, bytes);
    count_items(counters, 35000000);
    printf("%u\n", *(uint32_t *)counters);
}
