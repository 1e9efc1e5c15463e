/*
 * allocations CASE: makes objects in known places, and reads each for a while.
 *
 * It prints "MARK PID FROM_NS TO_NS START SIZE" for each stretch of reading, where MARK is the word
 * in the comment on the line that made the object; none stands for memory that is no object.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/reading.h"

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
};

#define MAP_ARGUMENTS(size) NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0

static void family(void)
{
    void *aligned = NULL;
    read_object("malloc", malloc(40), 40);                        /* malloc */
    read_object("calloc", calloc(100, 30), 3000);                 /* calloc */
    read_object("large", calloc(5, MIB), 5UL * MIB);              /* large */
    read_object("aligned", aligned_alloc(256, 512), 512);         /* aligned */
    read_object("memalign", memalign(64, 70000), 70000);          /* memalign */
    read_object("valloc", valloc(100), 100);                      /* valloc */
    read_object("array", reallocarray(NULL, 10, 20), 200);        /* array */
    read_object("strdup", strdup("twenty-four bytes, with"), 24); /* strdup */
    if (posix_memalign(&aligned, 128, 900) == 0)                  /* posix */
        read_object("posix", aligned, 900);
}

static void reuse(void)
{
    for (int round = 0; round < 3; round++) {
        char *first = malloc(600); /* first */
        read_object("first", first, 600);
        free(first);
        char *second = malloc(590); /* second */
        read_object("second", second, 590);
        free(second);
    }
    char *old = malloc(500); /* old */
    volatile size_t too_much = SIZE_MAX / 2;
    char *failed = realloc(old, too_much);
    if (!failed)
        read_object("old", old, 500);
    char *grown = realloc(failed ? failed : old, 9000); /* grown */
    read_object("grown", grown, 9000);
    char *shrunk = realloc(grown, 100); /* shrunk */
    read_object("shrunk", shrunk, 100);

    char *volatile freed = malloc(400);
    free(freed);
    read_object("none", freed, 400); /* The allocator keeps so small a block mapped. */
}

/* The second load's address comes from the first, and both are overwritten: no tick can tell it. */
static __attribute__((noinline)) void look_up_twice(const volatile size_t *table)
{
    size_t at = 0;
    for (size_t step = 0; step < 10000000; step++) {
#if defined(__x86_64__)
        /* A compiler might leave an index in another register. */
        __asm__ volatile("mov (%1,%0,8), %0; add %2, %0; and $31, %0; mov (%1,%0,8), %0"
                         : "+&r"(at)
                         : "r"(table), "r"(step)
                         : "memory", "cc");
#else
        at = table[(table[at] + step) & 31];
#endif
    }
}

static void hidden_addresses(void)
{
    for (int round = 0; round < 2; round++) {
        size_t *first = calloc(1, 6000); /* earlier */
        read_object("earlier", first, 6000);
        look_up_twice(first);
        free(first);
        size_t *second = calloc(1, 5990); /* later */
        read_object("later", second, 5990);
        look_up_twice(second);
        free(second);
    }
}

static void maps(void)
{
    size_t page = (size_t)getpagesize();
    char *whole = mmap(MAP_ARGUMENTS(3 * page)); /* whole */
    munmap(whole + page, page);
    read_part("whole", whole, 3 * page, 2 * page, page);
    syscall(SYS_mmap, whole + page, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
            0L);
    read_object("none", whole + page, page);
    char *small = mmap(MAP_ARGUMENTS(page));
    read_object("moved", mremap(small, page, MIB, MREMAP_MAYMOVE), MIB); /* moved */
}

static void *take_over(void *given)
{
    read_object("given", given, 300);
    free(given);
    char *own = malloc(300); /* own */
    read_object("own", own, 300);
    return own;
}

static void threads(void)
{
    pthread_t ids[3];
    for (int at = 0; at < 3; at++)
        pthread_create(&ids[at], NULL, take_over, malloc(300)); /* given */
    for (int at = 0; at < 3; at++) {
        void *result;
        pthread_join(ids[at], &result);
        read_object("own", result, 300);
    }
}

static void forks(char *program)
{
    char *kept = malloc(700); /* kept */
    if (fork() == 0) {
        read_object("kept", kept, 700);
        free(kept);
        read_object("child", malloc(700), 700); /* child */
        execl(program, program, "reuse", NULL);
        _exit(1);
    }
    wait(NULL);
    read_object("kept", kept, 700);
}

static void *churn(void *count)
{
    void *held[256] = {0};
    for (uintptr_t at = 0; at < (uintptr_t)count; at++) {
        free(held[at * 37 % 256]);
        held[at * 37 % 256] = malloc(16 + at % 13 * 24);
        *(volatile char *)held[at * 37 % 256] = 1;
    }
    return NULL;
}

#define WALK(name, steps)                                                           \
    static __attribute__((noinline)) void name(const volatile unsigned char *bytes) \
    {                                                                               \
        for (unsigned at = 0, step = 0; step < (steps); step++)                     \
            at = (at + step + bytes[at]) % 64;                                      \
    }

/* NOLINTBEGIN(clang-analyzer-core.*): whatever the memory holds will do. */
WALK(walk_left, 40)
WALK(walk_right, 41)
/* NOLINTEND(clang-analyzer-core.*) */

/* Each site's objects are read by one function alone, and some are freed by another thread. */
static void *racer(void *unused)
{
    static void *passed;
    for (uint64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 150000000;
         clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int round = 0; round < 1000; round++) {
            void *object = malloc(64); /* left */
            walk_left(object);
            free(round % 8 ? object : __atomic_exchange_n(&passed, object, __ATOMIC_ACQ_REL));
            object = malloc(65); /* right */
            walk_right(object);
            free(object);
        }
    }
    return unused;
}

static void race(void)
{
    pthread_t ids[3];
    for (int at = 0; at < 3; at++)
        pthread_create(&ids[at], NULL, racer, NULL);
    for (int at = 0; at < 3; at++)
        pthread_join(ids[at], NULL);
}

/* Makes many objects between two lines of input, with one reused address among them. */
static void flood(void)
{
    char *steady = calloc(1, MIB); /* steady */
    char *before = malloc(1000);   /* before */
    read_object("before", before, 1000);
    getchar();
    churn((void *)7000000);
    free(before);
    char *during = malloc(1000);
    read_object("none", during, 1000);
    puts("flooded");
    fflush(stdout);
    getchar();
    read_object("steady", steady, MIB);
    read_object("after", malloc(800), 800); /* after */
}

static void short_threads(void)
{
    for (int count = 0; count < 20000; count++) {
        pthread_t id;
        pthread_create(&id, NULL, churn, (void *)1);
        pthread_join(id, NULL);
    }
    read_object("late", malloc(640), 640); /* late */
}

/* Reads after other processes have come and gone for over a second. */
static void slow(void)
{
    usleep(1200000);
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    read_object("slow", malloc(640), 640); /* slow */
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (!strcmp(name, "family"))
        family();
    else if (!strcmp(name, "reuse"))
        reuse();
    else if (!strcmp(name, "hidden"))
        hidden_addresses();
    else if (!strcmp(name, "maps"))
        maps();
    else if (!strcmp(name, "threads"))
        threads();
    else if (!strcmp(name, "forks"))
        forks(argv[0]);
    else if (!strcmp(name, "race"))
        race();
    else if (!strcmp(name, "slow"))
        slow();
    else if (!strcmp(name, "flood"))
        flood();
    else if (!strcmp(name, "short-threads"))
        short_threads();
    else if (!strcmp(name, "churn") && argc > 2)
        churn((void *)strtoul(argv[2], NULL, 10));
    else
        return 2;
    return 0;
}
