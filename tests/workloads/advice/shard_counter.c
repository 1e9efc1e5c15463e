/* Two threads count their hits in one global. */
#include <stdatomic.h>

#include "common.h"

#ifdef FIXED
static struct {
    _Alignas(128) atomic_long count;
} shards[2];
#define HITS(thread) shards[thread].count
#else
static atomic_long hits;
#define HITS(thread) hits
#endif

static void *throw_darts(void *id)
{
    int me = *(int *)id;
    uint64_t state = me;
    for (int i = 0; i < 20000000; i++) {
        uint64_t x = next_random(&state) >> 1, y = next_random(&state) >> 1;
        HITS(me) += x * x + y * y < UINT64_C(1) << 62;
    }
    return NULL;
}

int main(void)
{
    run_two_threads(throw_darts);
    printf("%ld\n", HITS(0));
}
