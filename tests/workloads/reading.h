/* Reads memory for long enough to be sampled, and says when. For C and C++. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Each address depends on the last load, so nearly every tick follows one. */
static __attribute__((noinline, unused)) void read_for(void *start, size_t size, uint64_t cpu_ns)
{
    const volatile unsigned char *bytes = (const volatile unsigned char *)start;
    size_t mask = ((size_t)1 << (63 - __builtin_clzl(size))) - 1, at = 0;
    for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (size_t step = 0; step < 50000; step++)
            /* NOLINTNEXTLINE(clang-analyzer-core.*): whatever the memory holds will do. */
            at = (at + step + bytes[at]) & mask;
}

static inline void read_part(const char *mark, void *object, size_t size, size_t offset,
                             size_t length)
{
    uint64_t from = clock_ns(CLOCK_MONOTONIC);
    read_for((char *)object + offset, length, 20000000);
    uint64_t to = clock_ns(CLOCK_MONOTONIC);
    char line[200]; /* No stream, which would allocate. */
    int count = snprintf(line, sizeof(line), "%s %d %lu %lu %lu %zu\n", mark, (int)getpid(),
                         (unsigned long)from, (unsigned long)to, (unsigned long)object, size);
    if (write(STDOUT_FILENO, line, (size_t)count) != count)
        _exit(1);
}

static inline void read_object(const char *mark, void *object, size_t size)
{
    read_part(mark, object, size, 0, size);
}
