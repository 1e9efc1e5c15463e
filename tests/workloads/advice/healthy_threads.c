/* Two threads read one small table, and each counts atomically on a line of its own. */
#include <stdatomic.h>

#include "common.h"

static uint32_t weights[1024];
static struct {
    _Alignas(128) atomic_ulong sum;
} totals[2];

static void *add_weights(void *id)
{
    uint64_t state = 1;
    for (int i = 0; i < 40000000; i++)
        totals[*(int *)id].sum += weights[next_random(&state) % 1024];
    return NULL;
}

int main(void)
{
    for (int i = 0; i < 1024; i++)
        weights[i] = i;
    run_two_threads(add_weights);
    printf("%lu\n", totals[0].sum);
}
