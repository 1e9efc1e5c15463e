/* Short, independent updates of random counters in huge pages. */
#include "common.h"

int main(void)
{
    enum {
        COUNTERS = 1 << 24
    };
    uint64_t *counters = allocate_huge(COUNTERS, sizeof *counters), state = 1;
    memset(counters, 0, COUNTERS * sizeof *counters);
    for (int i = 0; i < 70000000; i++)
        counters[next_random(&state) >> 8]++;
    printf("%lu\n", counters[9]);
    free(counters);
}
