/* parallel_work THREADS MILLIONS: shares that many table look-ups, and prints the nanoseconds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/clock.h"

enum {
    MOST_THREADS = 4096,
    SLOTS = 4096,
};

static volatile unsigned table[SLOTS];
static long steps;

static void *work(void *unused)
{
    unsigned slot = 0;
    for (long step = 0; step < steps; step++)
        slot = (table[slot] + 1) % SLOTS;
    return unused;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MOST_THREADS];
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    steps = strtol(argv[2], NULL, 10) * 1000000 / count;
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (long at = 0; at < count; at++)
        pthread_create(&threads[at], NULL, work, NULL);
    for (long at = 0; at < count; at++)
        pthread_join(threads[at], NULL);
    printf("%llu\n", (unsigned long long)(clock_ns(CLOCK_MONOTONIC) - start_ns));
    return 0;
}
