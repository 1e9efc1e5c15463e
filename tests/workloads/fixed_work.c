/*
 * Does a fixed amount of work, `compute`, `chase KIB`, `fault`, `copy` or `switch`, and prints its
 * CPU nanoseconds. `serve` switches until it is killed.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/clock.h"

enum {
    LINE_WORDS = 8,
    FAULT_BYTES = 16 << 20,
};

static volatile uint64_t sink;

static void compute(void)
{
    uint64_t state = sink;
    for (int step = 0; step < 200000000; step++)
        state = state * 6364136223846793005 + (state >> 33) + 1;
    sink = state;
}

/* `lines` is a power of two, so the generator visits them all. */
static void chase(uint64_t lines)
{
    uint64_t *next = malloc(lines * LINE_WORDS * sizeof(*next)), at = 0;
    for (uint64_t line = 0; line < lines; line++)
        next[line * LINE_WORDS] = (line * 1664525 + 1013904223) % lines * LINE_WORDS;
    for (long steps = lines > 1 << 16 ? 3000000 : 80000000; steps; steps--)
        at = next[at];
    sink = at;
    free(next);
}

static void fault(void)
{
    char *pages =
        mmap(NULL, FAULT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, FAULT_BYTES, MADV_NOHUGEPAGE);
    for (int round = 0; round < 40; round++) {
        for (int at = 0; at < FAULT_BYTES; at += 4096)
            pages[at] = 1;
        madvise(pages, FAULT_BYTES, MADV_DONTNEED);
    }
}

/* As dd does. */
static void copy(void)
{
    static char block[1 << 16];
    int in = open("/dev/zero", O_RDONLY), out = open("/dev/null", O_WRONLY);
    for (int count = 0; count < 400000 && read(in, block, sizeof(block)) > 0; count++)
        sink = write(out, block, sizeof(block));
}

static void *echo(void *pipes)
{
    const int *ends = pipes;
    for (char byte; read(ends[0], &byte, 1) > 0;)
        sink = write(ends[3], &byte, 1);
    return NULL;
}

/* Two threads on one CPU, like a server and its client. */
static void switch_threads(uint64_t rounds)
{
    static int ends[4];
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    pthread_t other;
    if (sched_setaffinity(0, sizeof(here), &here) || pipe(ends) || pipe(ends + 2) ||
        pthread_create(&other, NULL, echo, ends))
        exit(1);
    for (char byte = 0; rounds && write(ends[1], &byte, 1) > 0 && read(ends[2], &byte, 1) > 0;
         rounds--)
        for (int step = 0; step < 5000; step++)
            sink = sink * 3 + 1;
}

int main(int argc, char **argv)
{
    uint64_t start = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (argc > 2)
        chase(strtoul(argv[2], NULL, 10) * 1024 / (LINE_WORDS * sizeof(uint64_t)));
    else if (argc > 1 && !strcmp(argv[1], "fault"))
        fault();
    else if (argc > 1 && !strcmp(argv[1], "copy"))
        copy();
    else if (argc > 1 && (!strcmp(argv[1], "switch") || !strcmp(argv[1], "serve")))
        switch_threads(strcmp(argv[1], "serve") ? 30000 : UINT64_MAX);
    else
        compute();
    printf("%lu\n", (unsigned long)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start));
    return 0;
}
