/* Looks keys up in an open-addressed table. What it finds decides each branch. */
#include "common.h"

enum {
    SLOTS = 1 << 24,
    KEYS = 1 << 20,
    AHEAD = 16,
};

NOINLINE static long count_present(const uint64_t *table, const uint64_t *keys)
{
    long present = 0;
    for (int i = 0; i < KEYS; i++) {
#ifdef FIXED
        __builtin_prefetch(&table[hash64(keys[i + AHEAD]) % SLOTS]);
#endif
        size_t slot = hash64(keys[i]) % SLOTS;
        while (table[slot] && table[slot] != keys[i])
            slot = (slot + 1) % SLOTS;
        present += table[slot] != 0;
    }
    return present;
}

int main(void)
{
    uint64_t *table = allocate(SLOTS, sizeof *table), *keys = allocate(KEYS + AHEAD, sizeof *keys);
    uint64_t state = 1;
    for (int i = 0; i < SLOTS; i++)
        table[i] = next_random(&state) >> 31;
    for (int i = 0; i < KEYS; i++)
        keys[i] = next_random(&state);
    long present = 0;
    for (int batch = 0; batch < 18; batch++, end_round())
        present += count_present(table, keys);
    printf("%ld\n", present);
    free(table);
    free(keys);
}
