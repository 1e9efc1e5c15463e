/* Each worker counts its packets in its own element of a global array. */
#include <stdatomic.h>

#include "common.h"

static struct statistics {
    atomic_ulong packets;
    atomic_ulong bytes;
#ifdef FIXED
    char padding[112];
#endif
} statistics[2] __attribute__((aligned(128)));

static void *receive(void *id)
{
    struct statistics *mine = &statistics[*(int *)id];
    uint64_t state = 1;
    for (int i = 0; i < 10000000; i++) {
        mine->packets++;
        mine->bytes += next_random(&state) % 1500;
    }
    return NULL;
}

int main(void)
{
    run_two_threads(receive);
    printf("%lu\n", statistics[0].bytes + statistics[1].bytes);
}
