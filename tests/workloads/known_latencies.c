/*
 * Loops whose loads have latencies that the program can measure for itself.
 *
 *     known_latencies MILLISECONDS LOOP
 *
 * mixed: one load of the loop always misses, and eight others always hit the first-level cache.
 * rare:  the loop's one load misses in 5% of its executions, at random.
 * In these two, every load waits for the one before it. The others are hard to time, or to reach:
 *
 * stream, small-stream: one field of each wide record, in RAM or in the first-level cache.
 * prefetched:           random loads, most of which the program has prefetched.
 * contended, padded:    two threads add to counters in one line, or in two.
 * clocked:              random loads, each of which depends on the time.
 * floats:               random loads, with a branch on the floating-point value of each.
 *
 * The output is:
 *
 *     CACHED-ARRAY-ADDRESS NANOSECONDS-A-STEP
 */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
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
    RECORD_BYTES = 256,
    BATCH = 16,
};

uint64_t mixed(const char *small, const char *large, uint64_t random);
uint64_t rare(const char *small, const char *large, uint64_t random, uint64_t misses);
uint64_t stream(const char *array, uint64_t size, uint64_t position);
uint64_t prefetched(const char *large, uint64_t random);
uint64_t floats(const char *large, uint64_t random);
uint64_t clocked(const char *large, uint64_t random);
void count(atomic_long *counter);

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
        uintptr_t address = (near ^ ((near ^ far) & is_far)) + zero;
        __asm__("" : "+r"(address));
        zero = *(const volatile uint64_t *)address;
        /* The load must not overwrite its address, or a tick would not know its own. */
        __asm__ volatile("" : : "r"(address), "r"(zero));
    }
    return random;
}

MEASURED uint64_t stream(const char *array, uint64_t size, uint64_t position)
{
    for (unsigned step = 0; step < STEPS; step++, position += RECORD_BYTES)
        (void)*(const volatile uint64_t *)(array + (position & (size - 1)));
    return position;
}

static inline const char *random_line(const char *large, uint64_t random)
{
    return large + ((random >> 32) & (LARGE_BYTES - 64));
}

/* The first load of each batch comes too soon to be prefetched. */
MEASURED uint64_t prefetched(const char *large, uint64_t random)
{
    for (unsigned batch = 0; batch < STEPS / BATCH; batch++) {
        uint64_t ahead = next_random(random), zero = 0;
        for (unsigned step = 1; step < BATCH; step++)
            __builtin_prefetch(random_line(large, ahead = next_random(ahead)));
#pragma GCC unroll 1
        for (unsigned step = 0; step < BATCH; step++)
            zero = *(const volatile uint64_t *)(random_line(large, random = next_random(random)) +
                                                zero);
    }
    return random;
}

MEASURED uint64_t floats(const char *large, uint64_t random)
{
    for (unsigned step = 0; step < STEPS; step++) {
        random = next_random(random);
        if (*(const volatile double *)random_line(large, random) > 1)
            __asm__ volatile("nop");
    }
    return random;
}

MEASURED uint64_t clocked(const char *large, uint64_t random)
{
    for (unsigned step = 0; step < STEPS; step++) {
        random = next_random(random);
        if (clock_ns(CLOCK_MONOTONIC) && time(NULL) > 0)
            (void)*(const volatile uint64_t *)random_line(large, random);
    }
    return random;
}

MEASURED void count(atomic_long *counter)
{
    for (unsigned step = 0; step < STEPS; step++)
        ++*counter;
}

/* Keeps the calling thread on the first or the second of the CPUs that it may use. */
static void pin(unsigned which)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (unsigned cpu = 0, found = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus) && found++ != which)
            CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static _Alignas(256) atomic_long counters[32];

static void *count_for_ever(void *counter)
{
    pin(1);
    while (counter)
        count(counter);
    return NULL;
}

static uint64_t run_loop(const char *name, const char *small, const char *large, uint64_t state)
{
    if (!strcmp(name, "mixed"))
        return mixed(small, large, state);
    if (!strcmp(name, "rare"))
        return rare(small, large, state, RARELY);
    if (strstr(name, "stream"))
        return stream(large, strcmp(name, "stream") ? 8 * SMALL_BYTES : LARGE_BYTES, state & -8);
    if (!strcmp(name, "prefetched"))
        return prefetched(large, state);
    if (!strcmp(name, "floats"))
        return floats(large, state);
    if (!strcmp(name, "clocked"))
        return clocked(large, state);
    count(counters);
    return state;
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
    bool contends = !strcmp(argv[2], "contended");
    if (contends || !strcmp(argv[2], "padded")) {
        pthread_t other;
        pthread_create(&other, NULL, count_for_ever, &counters[contends ? 1 : 16]);
        pin(0);
    }
    uint64_t wanted_ns = strtoull(argv[1], NULL, 10) * 1000000, ns = 0, steps = 0;
    uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t random = 1; ns < wanted_ns; steps += STEPS) {
        random = run_loop(argv[2], small, large, random);
        ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    printf("%" PRIuPTR " %.1f\n", (uintptr_t)small, (double)ns / steps);
    return 0;
}
