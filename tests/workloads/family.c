/*
 * Runs loads in threads, children and new programs, for tests of whom the recorder follows.
 *   family tree            a thread, a forked child and an exec, each in a function of its own
 *   family wait            starts a thread and a child, says "ready", and works once stdin closes
 *   family threads N MS    N threads at once, each working for MS milliseconds
 *   family processes N MS  N short processes in turn, each a new exec
 *   family thread-exec     an exec from a thread that is not the first
 *   family spin MS [NAME]  works for MS milliseconds, under that thread name
 *   family churn N         works and maps memory N times
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    CELLS = 1 << 12
};

/* Not a constant, or the compiler would clone the workers for it under other names. */
static volatile long usual_ms = 150;
static volatile unsigned cells[CELLS];
static pthread_barrier_t all_started;

static long cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The step differs, so that no two of these functions are folded into one. */
#define WORKER(name, step)                                                                   \
    static __attribute__((noinline)) void name(long milliseconds)                            \
    {                                                                                        \
        unsigned at = 0;                                                                     \
        for (long end = cpu_microseconds() + 1000 * milliseconds; cpu_microseconds() < end;) \
            for (int round = 0; round < 50000; round++)                                      \
                at = (cells[at] + at + (step)) % CELLS;                                      \
    }

WORKER(in_main, 1)
WORKER(in_thread, 3)
WORKER(in_child, 5)
WORKER(in_spin, 7)

static void *run_thread(void *milliseconds)
{
    pthread_barrier_wait(&all_started);
    in_thread(*(const long *)milliseconds);
    return NULL;
}

static void *exec_spin(void *milliseconds)
{
    execl("/proc/self/exe", "family", "spin", (const char *)milliseconds, "after-exec", NULL);
    abort();
}

static void run_threads(long count, long milliseconds, void (*meanwhile)(void))
{
    pthread_t *threads = calloc((size_t)count, sizeof(*threads));
    pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
    for (long at = 0; at < count; at++)
        if (pthread_create(&threads[at], NULL, run_thread, &milliseconds))
            abort();
    if (meanwhile)
        meanwhile();
    pthread_barrier_wait(&all_started);
    for (long at = 0; at < count; at++)
        pthread_join(threads[at], NULL);
    free(threads);
}

static void await_end_of_input(void)
{
    while (getchar() != EOF)
        ;
}

static void announce_and_await(void)
{
    puts("ready");
    fflush(stdout);
    await_end_of_input();
}

static void run_tree(int waits)
{
    if (fork() == 0) {
        if (waits)
            await_end_of_input();
        in_child(usual_ms);
        exec_spin("150");
    }
    run_threads(1, usual_ms, waits ? announce_and_await : NULL);
    in_main(usual_ms);
    wait(NULL);
}

static void churn(long count)
{
    for (long round = 0; round < count; round++) {
        for (int at = 0; at < 200; at++)
            munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
        in_main(usual_ms / 150);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long number = argc > 2 ? atol(argv[2]) : 0;
    pthread_t thread;

    if (!strcmp(mode, "tree") || !strcmp(mode, "wait")) {
        run_tree(!strcmp(mode, "wait"));
    } else if (!strcmp(mode, "threads") && argc == 4) {
        run_threads(number, atol(argv[3]), NULL);
    } else if (!strcmp(mode, "processes") && argc == 4) {
        for (; number--; wait(NULL))
            if (fork() == 0)
                exec_spin(argv[3]);
    } else if (!strcmp(mode, "thread-exec")) {
        in_main(usual_ms);
        pthread_create(&thread, NULL, exec_spin, "150");
        pause();
    } else if (!strcmp(mode, "spin")) {
        if (argc > 3)
            prctl(PR_SET_NAME, argv[3]);
        in_spin(number);
    } else if (!strcmp(mode, "churn")) {
        churn(number);
    } else {
        return 2;
    }
    return 0;
}
