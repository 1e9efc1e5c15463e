/*
 * calls: reads memory along known call paths, for 100, 50 and 50 ms of CPU time:
 *     main > left > shared > walk;  main > right > shared > walk;  main > descend (4 deep) > walk
 * With an argument it spends its time in the C library instead: main > search > memchr.
 */
#include <string.h>

#include "tests/workloads/reading.h"

/* Neither inlined, cloned nor left by a jump. */
#ifdef __clang__
#define CALLED __attribute__((noinline))
#else
#define CALLED __attribute__((noipa))
#endif
#define STAY() __asm__ volatile("" ::: "memory")

static volatile unsigned char data[1 << 20];

/* A leaf, which sets up no frame even where frame pointers are kept. */
static CALLED void walk(void)
{
    for (size_t step = 0, at = 0; step < 100000; step++)
        at = (at + step + data[at]) % sizeof(data);
}

#define FOR_MS(ms)                                                          \
    for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (ms)*1000000UL; \
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;)

static CALLED void shared(unsigned ms)
{
    FOR_MS(ms) walk();
}

static CALLED void left(void)
{
    shared(100); /* left */
    STAY();
}

static CALLED void right(void)
{
    shared(50);
    STAY();
}

static CALLED void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        FOR_MS(50) walk();
    STAY();
}

static CALLED void search(void)
{
    void *(*volatile find)(const void *, int, size_t) = memchr;
    FOR_MS(100) find((const void *)data, 1, sizeof(data));
}

int main(int argc, char **argv __attribute__((unused)))
{
    memset((void *)data, 0, sizeof(data));
    if (argc > 1) {
        search();
    } else {
        left();
        right();
        descend(4);
    }
    STAY();
    return 0;
}
