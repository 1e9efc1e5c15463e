/*
 * What the workloads with known data types share. Each prints a line for every field that one of
 * its functions accesses: function|type|field|first address|distance|count|size.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CASE __attribute__((noinline))

static double seconds_each = 0.02;
static volatile long sink;

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define RUN(call)                                                                 \
    for (double end = thread_seconds() + seconds_each; thread_seconds() < end;) { \
        sink += (long)(call);                                                     \
        __asm__ volatile("" ::: "memory");                                        \
    }

static void expect(const char *function, const char *type, const char *field, const void *first,
                   size_t distance, size_t count, size_t size)
{
    printf("%s|%s|%s|%lu|%zu|%zu|%zu\n", function, type, field, (unsigned long)first, distance,
           count, size);
}

#define EXPECT(function, type, array, count, field)                               \
    expect(#function, type, #field, &(array)[0].field, sizeof((array)[0]), count, \
           sizeof((array)[0].field))

/* For objects that are not in one array. */
#define EXPECT_ANYWHERE(function, type, field) expect(#function, type, field, NULL, 0, 0, 0)

/* Visits every index below a power of two, in no order that a prefetcher follows. */
static inline size_t scatter(size_t index, size_t count)
{
    return (index * 20021 + 7919) & (count - 1);
}
