/*
 * Times loops whose waiting is known: run one on 16 KiB and on large data, and the share of its
 * time that waits for memory is 1 - small / large.
 *
 * Usage: PROGRAM SECONDS LOOP:BYTES...
 * Prints a line for each: the loop, the bytes, and its CPU time for one operation in nanoseconds.
 */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    LINE = 64,
    PAGE = 4096,
    SMALL = 16 << 10,
    RANDOM_ROUNDS = 1 << 20,
};

/* A loop takes `bytes` of data, a power of two, and returns how many operations it did. */
#define LOOP(name) __attribute__((noinline)) static uint64_t name(void *data, size_t bytes)

static volatile uint64_t sink;
static uint64_t seed = 1;
/* A sum goes on from call to call. Short sums that began afresh would overlap, unlike a long one.
 */
static volatile double carried;

static inline uint64_t mix(uint64_t x)
{
    x *= UINT64_C(0x9e3779b97f4a7c15);
    return x ^ x >> 32;
}

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
    return *state >> 29;
}

/* Where a chase goes on, or NULL at first. */
static void *cursor;
static _Thread_local size_t thread_index;

static void fill_random(void *data, size_t bytes)
{
    uint64_t *words = data;
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = mix(mix(i + 1));
}

static void fill_ones(void *data, size_t bytes)
{
    double *reals = data;
    for (size_t i = 0; i < bytes / 8; i++)
        reals[i] = 1;
}

/* An order of `count` things, a power of two, that no prefetcher can follow. */
static size_t scramble(size_t i, size_t count)
{
    unsigned half = (unsigned)__builtin_ctzll(count) / 2;
    for (int round = 0; round < 3; round++) {
        i = i * 0x9e3779b1 % count;
        i ^= i >> half;
    }
    return i;
}

static void stay_on_cpu(int which)
{
    static cpu_set_t allowed;
    if (!CPU_COUNT(&allowed))
        sched_getaffinity(0, sizeof allowed, &allowed);
    cpu_set_t chosen = allowed;
    for (int cpu = 0, seen = 0; which >= 0 && cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ != which)
            CPU_CLR(cpu, &chosen);
    sched_setaffinity(0, sizeof chosen, &chosen);
}

struct loop {
    const char *name;
    uint64_t (*run)(void *data, size_t bytes);
    void (*prepare)(void *data, size_t bytes);
    int threads;
};

#define ON(loop, fill)                                                \
    {                                                                 \
        .name = #loop, .run = (loop), .prepare = (fill), .threads = 1 \
    }

struct job {
    const struct loop *loop;
    void *data;
    size_t bytes;
    size_t index;
    double seconds;
    double ns_each;
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void *work(void *pointer)
{
    struct job *job = pointer;
    thread_index = job->index;
    if (job->loop->threads > 1)
        stay_on_cpu((int)job->index);
    uint64_t done = 0;
    double start = cpu_seconds(), spent = 0;
    while (spent < job->seconds) {
        /* Reading the clock is a system call, which must stay rare beside a pass over 16 KiB. */
        for (uint64_t goal = done + RANDOM_ROUNDS / 2; done < goal;) {
            done += job->loop->run(job->data, job->bytes);
            __asm__ volatile("" ::: "memory");
        }
        spent = cpu_seconds() - start;
    }
    job->ns_each = spent * 1e9 / (double)done;
    return NULL;
}

static void measure(const struct loop *loop, void *data, size_t bytes, double seconds)
{
    struct job jobs[2] = {{loop, data, bytes, 0, seconds, 0}, {loop, data, bytes, 1, seconds, 0}};
    pthread_t other = 0;
    loop->prepare(data, bytes);
    cursor = NULL;
    stay_on_cpu(-1);
    if (loop->threads > 1)
        pthread_create(&other, NULL, work, &jobs[1]);
    work(&jobs[0]);
    if (loop->threads > 1)
        pthread_join(other, NULL);
    printf("%s %zu %.4f\n", loop->name, bytes, jobs[0].ns_each);
}

static int run_loops(const struct loop *loops, size_t count, int argc, char **argv)
{
    const size_t most_bytes = (size_t)1 << 30;
    void *data = mmap(NULL, most_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (argc < 3 || data == MAP_FAILED)
        return 2;
    /* The machine's setting for huge pages must not decide the answers. */
    madvise(data, most_bytes, MADV_NOHUGEPAGE);
    for (int at = 2; at < argc; at++) {
        const char *name = strtok(argv[at], ":"), *size = strtok(NULL, "");
        size_t bytes = size ? strtoull(size, NULL, 0) : 0;
        const struct loop *loop = loops, *end = loops + count;
        while (loop < end && strcmp(loop->name, name) != 0)
            loop++;
        if (loop == end || bytes < SMALL || bytes > most_bytes)
            return 2;
        measure(loop, data, bytes, strtod(argv[1], NULL));
    }
    return 0;
}
