/*
 * regions CASE: marks regions of known lengths. It is also compiled as C++.
 *
 * For each stretch of reading it prints "PATH PID FROM_NS TO_NS ...", the path of its region.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "include/memrec.h"
#include "tests/workloads/reading.h"

static char data[4096];

static void work(const char *path)
{
    read_object(path, data, sizeof(data));
}

static void *in_thread(void *name)
{
    MEMREC_REGION((const char *)name);
    work((const char *)name);
    return NULL;
}

#ifdef __cplusplus
extern "C" void in_library(void);
#else
void in_library(void);
#endif

void in_library(void)
{
    MEMREC_REGION("library");
    work("outer/library");
}

static void nested(const char *library)
{
    pthread_t one, two;
    char name[100];
    memrec_end(); /* Without a region, it does nothing. */
    work("none");
    memrec_begin("outer");
    work("outer");
    for (int round = 0; round < 3; round++) {
        strcpy(name, "inner");
        memrec_begin(name);
        memset(name, 0, sizeof(name));
        work("outer/inner");
        memrec_end();
    }
    pthread_create(&one, NULL, in_thread, (void *)"one");
    pthread_create(&two, NULL, in_thread, (void *)"two");
    work("outer");
    pthread_join(one, NULL);
    pthread_join(two, NULL);
    if (library)
        ((void (*)(void))dlsym(dlopen(library, RTLD_NOW), "in_library"))();
    if (fork() == 0) {
        work("outer");
        memrec_begin("child");
        work("outer/child");
        memrec_end();
        memrec_end();
        work("none");
        _exit(0);
    }
    wait(NULL);
    memrec_end();
    work("none");
}

static void recurse(int depth)
{
    MEMREC_REGION("r");
    if (depth > 1)
        recurse(depth - 1);
}

static __attribute__((noinline)) void count_down(long steps)
{
    for (long step = 0; step < steps; step++)
        __asm__ volatile("" : "+r"(step));
}

/* Prints the mean time of a pair of markers, in nanoseconds. */
static void pairs(long count)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    memrec_begin("all");
    for (long at = 0; at < count; at++) {
        memrec_begin("empty");
        memrec_end();
    }
    memrec_end();
    printf("%.3f\n", (double)(clock_ns(CLOCK_MONOTONIC) - start) / (double)count);
}

/* Regions named by their number of steps, which goes up tenfold from `steps`. */
static void loops(long steps)
{
    for (int round = 0; round < 5; round++) {
        for (long scale = 1; scale <= 10000; scale *= 10) {
            char name[32];
            snprintf(name, sizeof(name), "%ld", steps * scale);
            memrec_begin(name);
            count_down(steps * scale);
            memrec_end();
        }
    }
}

/* Waits for a line before memrec.h's constructor has run, if asked to. */
static __attribute__((constructor(101))) void hesitate(void)
{
    if (getenv("REGIONS_HESITATE")) {
        work("none");
        getchar();
    }
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "", *argument = argc > 2 ? argv[2] : NULL;
    if (!strcmp(name, "nested")) {
        nested(argument);
    } else if (!strcmp(name, "serve")) {
        for (MEMREC_REGION("forever");;) {
            MEMREC_REGION("request");
            work("request");
        }
    } else if (!strcmp(name, "named")) {
        for (int at = 2; at < argc; at++)
            in_thread(argv[at]);
    } else if (!strcmp(name, "deep")) {
        recurse(100);
        in_thread((void *)"after");
    } else if (!strcmp(name, "pairs") && argument) {
        getchar();
        pairs(atol(argument));
    } else if (!strcmp(name, "loops") && argument) {
        loops(atol(argument));
    } else {
        return 2;
    }
    return 0;
}
