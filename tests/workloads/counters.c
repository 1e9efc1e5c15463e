/*
 * Two workers, each on a CPU of its own, use memory in a way whose verdict is known.
 *
 *     counters PATTERN atomic|plain threads|processes|private [CPU_MS]
 *
 * `processes` puts the data in shared memory, and `private` leaves each forked process its copy.
 * The workers stop when they have run side by side for long enough, or each has used CPU_MS.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    LINE = 128,
    BATCH = 2000,
    BATCH_NS_AT_MOST = 500000,
    WANTED_OVERLAP_NS = 50000000,
    TURN_NS = 25000000,
    TURNS = 12,
};

struct counters {
    _Alignas(LINE) long hits;
    long misses;
    long limit;
    _Alignas(LINE) long apart;
};

/* Kept off the counters' lines, and touched once a batch. */
struct progress {
    struct {
        _Alignas(LINE) atomic_long batches;
    } of[2];
    _Alignas(LINE) atomic_bool done;
    pthread_barrier_t turn;
};

struct guarded {
    _Alignas(LINE) pthread_mutex_t lock;
    int scale;
};

struct counters counters;
struct guarded guarded = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct counters *data = &counters;
static struct progress *progress;
static const char *pattern;
static bool atomic;
static long most_cpu_ns = 20 * 1000000000L;

static long read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

__attribute__((noinline)) static void add_atomically(long *counter)
{
    for (int left = BATCH; left--;)
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

__attribute__((noinline)) static void add_plainly(volatile long *counter)
{
    for (int left = BATCH; left--;)
        ++*counter;
}

__attribute__((noinline)) static void read_half(const volatile int *half)
{
    for (int left = BATCH; left--;)
        (void)*half;
}

/* It never sleeps, so that the workers stay side by side. */
static void lock_then_read(void)
{
    for (int left = BATCH / 10; left--;)
        if (!pthread_mutex_trylock(&guarded.lock))
            pthread_mutex_unlock(&guarded.lock);
    read_half(&guarded.scale);
}

static void add(long *counter)
{
    if (atomic)
        add_atomically(counter);
    else
        add_plainly(counter);
}

static bool is(const char *name)
{
    return !strcmp(pattern, name);
}

static void run_batch(long worker)
{
    if (is("packed"))
        add(worker ? &data->misses : &data->hits);
    else if (is("mutex"))
        lock_then_read();
    else if (is("padded"))
        add(worker ? &data->apart : &data->hits);
    else if (is("shared") || (!worker && !is("read-only")))
        add(&data->hits);
    else if (is("upper-half"))
        read_half((int *)&data->hits + 1);
    else /* neighbour, or read-only */
        read_half((int *)&data->limit);
}

/* On a busy machine the workers seldom run at once, so they go on until they have done enough. */
static void work_together(long worker)
{
    for (long overlap_ns = 0; !progress->done;) {
        long start = read_clock(CLOCK_MONOTONIC), others = progress->of[!worker].batches;
        for (int batch = 0; batch < 4; batch++)
            run_batch(worker);
        progress->of[worker].batches++;
        long ns = read_clock(CLOCK_MONOTONIC) - start;
        if (progress->of[!worker].batches != others && ns < 4L * BATCH_NS_AT_MOST)
            overlap_ns += ns;
        bool is_late = progress->of[worker].batches % 256 == 0 &&
                       read_clock(CLOCK_THREAD_CPUTIME_ID) > most_cpu_ns;
        if (overlap_ns > WANTED_OVERLAP_NS || is_late)
            progress->done = true;
    }
}

/* Each has a line to itself, and now and then they swap. */
static void take_turns(long worker)
{
    for (int turn = 0; turn < TURNS; turn++) {
        for (long end = read_clock(CLOCK_MONOTONIC) + TURN_NS; read_clock(CLOCK_MONOTONIC) < end;)
            add((turn + worker) % 2 ? &data->apart : &data->hits);
        pthread_barrier_wait(&progress->turn);
    }
}

static void *work(void *argument)
{
    long worker = (long)argument, skipped = 0;
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof(cpus), &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && skipped++ != worker)
            CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
    if (is("turns"))
        take_turns(worker);
    else
        work_together(worker);
    return NULL;
}

static void *share(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fputs("usage: counters packed|shared|padded|neighbour|upper-half|read-only|mutex|turns "
              "atomic|plain threads|processes|private [CPU_MS]\n",
              stderr);
        return 2;
    }
    if (argc > 4)
        most_cpu_ns = 1000000 * strtol(argv[4], NULL, 10);
    pattern = argv[1];
    atomic = !strcmp(argv[2], "atomic");
    progress = share(sizeof(*progress));
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&progress->turn, &attributes, 2);
    if (!strcmp(argv[3], "processes"))
        data = share(sizeof(*data));
    data->limit = 1;

    if (!strcmp(argv[3], "threads")) {
        pthread_t other;
        pthread_create(&other, NULL, work, (void *)1);
        work(0);
        return pthread_join(other, NULL);
    }
    bool is_child = !fork();
    work((void *)(long)is_child);
    return !is_child && wait(NULL) < 0;
}
