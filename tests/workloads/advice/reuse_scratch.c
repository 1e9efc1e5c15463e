/* Each job maps its own scratch space, and then computes in it for a while. */
#include "common.h"

enum {
    WORDS = 1 << 16,
    BYTES = WORDS * 8,
};

NOINLINE static uint64_t derive_key(uint64_t *scratch, uint64_t key)
{
    for (int i = 0; i < WORDS; i++)
        scratch[i] = key = hash64(key + 1);
    for (int i = 0; i < WORDS; i++)
        key += scratch[i] >> 3;
    return key;
}

int main(void)
{
    void *scratch = NULL;
    uint64_t key = 0;
    for (int job = 0; job < 1200; job++) {
        if (!scratch)
            scratch = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (scratch == MAP_FAILED)
            return 1;
        key = derive_key(scratch, key);
#ifndef FIXED
        munmap(scratch, BYTES);
        scratch = NULL;
#endif
    }
    printf("%lu\n", key);
}
