/*
 * Causes a known number of events, and prints CLOCK_MONOTONIC before and after them.
 *
 *   known_events touch N     writes once to each of N fresh pages; also prints their address
 *   known_events write N     writes to `watched` N times
 *   known_events sleep N     sleeps N times
 *   known_events migrate N   moves N times between its first two CPUs
 *   known_events phases      for each line of input, spins in first() or second() and answers
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/clock.h"

volatile long watched;
static volatile long table[1024];

#define SPINNER(name, step)                                          \
    __attribute__((noinline)) void name(void)                        \
    {                                                                \
        uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 50000000; \
        while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)              \
            for (int at = 0; at < 100000; at++)                      \
                table[at % 1024] += (step);                          \
    }

SPINNER(first, 1)
SPINNER(second, 2)

__attribute__((noinline)) void touch(long count)
{
    long page = sysconf(_SC_PAGESIZE);
    volatile char *pages =
        mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, count * page, MADV_NOHUGEPAGE);
    for (long at = 0; at < count; at++)
        pages[at * page + 24] = 1;
    printf("%lu\n", (unsigned long)pages);
}

static void migrate(long count)
{
    cpu_set_t allowed, one;
    int cpus[2] = {0}, found = 0;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            cpus[found++] = cpu;
    for (long at = 0; at <= count; at++) {
        CPU_ZERO(&one);
        CPU_SET(cpus[at % 2], &one);
        sched_setaffinity(0, sizeof(one), &one);
    }
}

int main(int argc, char **argv)
{
    long count = argc > 2 ? atol(argv[2]) : 0;
    setlinebuf(stdout);
    printf("%lu\n", (unsigned long)clock_ns(CLOCK_MONOTONIC));
    if (!strcmp(argv[1], "touch"))
        touch(count);
    if (!strcmp(argv[1], "migrate"))
        migrate(count);
    for (long at = 0; at < count && !strcmp(argv[1], "write"); at++)
        watched = at;
    for (long at = 0; at < count && !strcmp(argv[1], "sleep"); at++)
        usleep(1000);
    for (char line[16]; !strcmp(argv[1], "phases") && fgets(line, sizeof(line), stdin);) {
        (line[0] == 'f' ? first : second)();
        puts("done");
    }
    printf("%lu\n", (unsigned long)clock_ns(CLOCK_MONOTONIC));
    return 0;
}
