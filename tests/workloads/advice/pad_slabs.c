/* An allocator walks the headers of its slabs, which all begin at a multiple of the slab's size. */
#include "common.h"

enum {
    SLABS = 48,
#ifdef FIXED
    SLAB_BYTES = 16384 + 64,
#else
    SLAB_BYTES = 16384,
#endif
};

struct slab {
    struct slab *next;
    uint32_t free_bytes;
    char objects[SLAB_BYTES - 12];
};

NOINLINE static struct slab *first_fit(struct slab *slab, uint32_t bytes)
{
    while (slab->free_bytes < bytes)
        slab = slab->next;
    return slab;
}

int main(void)
{
    struct slab *slabs = allocate(SLABS, sizeof *slabs);
    uint32_t *order = permutation(SLABS);
    for (int i = 0; i < SLABS; i++)
        slabs[order[i]].next = &slabs[order[(i + 1) % SLABS]];
    slabs[order[0]].free_bytes = 4096;
    struct slab *slab = slabs;
    for (uint32_t i = 0; i < 2500000; i++)
        slab = first_fit(slab->next, 16 + i % 64);
    printf("%u\n", slab->free_bytes);
}
