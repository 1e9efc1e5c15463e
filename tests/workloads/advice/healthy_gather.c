/* Short, independent look-ups in huge pages. Their misses overlap already. */
#include "common.h"

int main(void)
{
    enum {
        VALUES = 1 << 24,
        INDICES = 1 << 22,
    };
    uint64_t *values = allocate_huge(VALUES, sizeof *values), state = 1, sum = 0;
    uint32_t *indices = allocate_huge(INDICES, sizeof *indices);
    for (int i = 0; i < VALUES; i++)
        values[i] = i;
    for (int i = 0; i < INDICES; i++)
        indices[i] = next_random(&state) % VALUES;
    for (int round = 0; round < 25; round++, end_round())
        for (int i = 0; i < INDICES; i++)
            sum += values[indices[i]];
    printf("%lu\n", sum);
    free(values);
    free(indices);
}
