/*
 * What the programs of `scripts/bench advice` share. One that is named after a fix is built twice,
 * and -DFIXED makes the change. One that is named healthy_* has nothing to gain.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline))

static inline uint64_t hash64(uint64_t x)
{
    x = (x ^ x >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    return x ^ x >> 32;
}

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (uint32_t)(*state >> 32);
}

/* Keeps the compiler from merging or dropping rounds of the same work. */
static inline void end_round(void)
{
    __asm__ volatile("" ::: "memory");
}

static inline void *allocate(size_t count, size_t size)
{
    void *block = calloc(count, size);
    if (!block)
        abort();
    return block;
}

static inline void *allocate_huge(size_t count, size_t size)
{
    void *block = NULL;
    if (posix_memalign(&block, 2 << 20, count * size))
        abort();
    madvise(block, count * size, MADV_HUGEPAGE);
    return block;
}

/* The numbers below `count`, shuffled. */
static inline uint32_t *permutation(uint32_t count)
{
    uint32_t *order = (uint32_t *)allocate(count, sizeof *order);
    uint64_t state = 1;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = next_random(&state) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

/* Runs `work` in two threads, each on a CPU of its own. It gets a pointer to 0 or to 1. */
static inline void run_two_threads(void *(*work)(void *))
{
    static int ids[2] = {0, 1};
    pthread_t threads[2];
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    int started = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE && started < 2; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        pthread_create(&threads[started], NULL, work, &ids[started]);
        pthread_setaffinity_np(threads[started++], sizeof one, &one);
    }
    while (started)
        pthread_join(threads[--started], NULL);
}
