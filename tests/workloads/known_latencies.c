/*
 * Loops whose loads have latencies that the program can measure for itself.
 *
 *     known_latencies MILLISECONDS mixed|rare
 *
 * mixed: one load of the loop always misses, and eight others always hit the first-level cache.
 * rare:  the loop's one load misses in 5% of its executions, at random.
 *
 * Every load waits for the one before it. The output is:
 *
 *     CACHED-ARRAY-ADDRESS NANOSECONDS-A-STEP
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "util/clock.h"

#define MEASURED __attribute__((noinline))

enum {
    SMALL_BYTES = 1024,
    LARGE_BYTES = 256 << 20,
    STEPS = 20000,
    ALWAYS = 1000,
    RARELY = 50,
};

uint64_t mixed(const char *small, const char *large, uint64_t random);
uint64_t rare(const char *small, const char *large, uint64_t random, uint64_t misses);

static inline uint64_t next_random(uint64_t random)
{
    return random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

/* The arrays hold zeros, so adding a loaded value changes nothing but the timing. */
MEASURED uint64_t mixed(const char *small, const char *large, uint64_t random)
{
    uint64_t zero = 0;
    for (unsigned step = 0; step < STEPS; step++) {
        random = next_random(random);
        zero = *(const volatile uint64_t *)(large + zero + ((random >> 32) & (LARGE_BYTES - 64)));
        /* Several hits, so that some ticks fall on them. */
#pragma GCC unroll 8
        for (unsigned hit = 0; hit < 8; hit++)
            zero = *(const volatile uint64_t *)(small + zero);
    }
    return random;
}

MEASURED uint64_t rare(const char *small, const char *large, uint64_t random, uint64_t misses)
{
    uint64_t zero = 0;
    for (unsigned step = 0; step < STEPS; step++) {
        random = next_random(random);
        uintptr_t near = (uintptr_t)small + ((random >> 32) & (SMALL_BYTES - 64));
        uintptr_t far = (uintptr_t)large + ((random >> 20) & (LARGE_BYTES - 64));
        uintptr_t is_far = -(uintptr_t)((random >> 48) * ALWAYS >> 16 < misses);
        __asm__("" : "+r"(is_far)); /* Keeps the compiler from making two loads of it. */
        zero = *(const volatile uint64_t *)((near ^ ((near ^ far) & is_far)) + zero);
    }
    return random;
}

static char *zeros(size_t size)
{
    char *array =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (array == MAP_FAILED)
        exit(2);
    return array;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *small = zeros(SMALL_BYTES), *large = zeros(LARGE_BYTES);
    uint64_t wanted_ns = strtoull(argv[1], NULL, 10) * 1000000, ns = 0, steps = 0;
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t random = 1; ns < wanted_ns; steps += STEPS) {
        random = strcmp(argv[2], "rare") ? mixed(small, large, random)
                                         : rare(small, large, random, RARELY);
        ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    printf("%" PRIuPTR " %.1f\n", (uintptr_t)small, (double)ns / steps);
    return 0;
}
