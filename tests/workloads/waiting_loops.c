/*
 * Loops whose waiting is known: run one on 16 KiB and on large data, and the share of its time that
 * waits for memory is 1 - small / large.
 *
 * Usage: waiting_loops SECONDS LOOP:BYTES...
 * Prints a line for each: the loop, the bytes, and its CPU time for one operation in nanoseconds.
 */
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

struct node {
    struct node *next;
    uint64_t value;
    struct node *children[2];
    char rest[LINE - 32];
};

struct order {
    uint64_t id;
    char note[200];
    double price;
    int quantity;
    char rest[36];
};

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

static void link_nodes(void *data, size_t bytes)
{
    struct node *nodes = data;
    size_t count = bytes / sizeof *nodes;
    for (size_t i = 0; i < count; i++) {
        struct node *node = &nodes[scramble(i, count)];
        node->next = &nodes[scramble((i + 1) % count, count)];
        node->value = mix(i);
        for (size_t side = 0; side < 2; side++)
            node->children[side] = &nodes[scramble((2 * i + 1 + side) % count, count)];
    }
}

/* The first quarter holds indices of the words in the second half. */
static void fill_indices(void *data, size_t bytes)
{
    fill_ones(data, bytes);
    uint32_t *indices = data;
    for (size_t i = 0; i < bytes / 16; i++)
        indices[i] = (uint32_t)scramble(i, bytes / 16);
}

static void fill_sorted(void *data, size_t bytes)
{
    uint64_t *words = data;
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = i;
}

/* Small data is read at a line's stride, and large data at a stride that meets one cache set. */
static void link_one_set(void *data, size_t bytes)
{
    enum {
        NODES = 64
    };
    size_t stride = bytes > SMALL ? PAGE : LINE;
    for (size_t i = 0; i < NODES; i++)
        *(void **)((char *)data + scramble(i, NODES) * stride) =
            (char *)data + scramble((i + 1) % NODES, NODES) * stride;
}

static struct node *cursor;

LOOP(chase)
{
    (void)bytes;
    struct node *node = cursor ? cursor : data;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        node = node->next;
    cursor = node;
    return RANDOM_ROUNDS / 8;
}

LOOP(chase_and_hash)
{
    (void)bytes;
    struct node *node = cursor ? cursor : data;
    uint64_t hash = 0;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++, node = node->next)
        hash = mix(mix(mix(hash + node->value)));
    cursor = node;
    sink = hash;
    return RANDOM_ROUNDS / 8;
}

LOOP(tree_walk)
{
    (void)bytes;
    struct node *node = cursor ? cursor : data;
    uint64_t state = seed;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        node = node->children[next_random(&state) >> 20 & 1];
    cursor = node;
    seed = state;
    return RANDOM_ROUNDS / 8;
}

LOOP(one_set)
{
    (void)bytes;
    void **node = data;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        node = *node;
    sink = (uintptr_t)node;
    return RANDOM_ROUNDS;
}

LOOP(hash_branch)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++) {
        uint64_t key = next_random(&state);
        if ((words[key & mask] ^ key >> 30) & 1)
            sink = key;
    }
    seed = state;
    return RANDOM_ROUNDS;
}

LOOP(hash_dependent)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, key = seed;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        key = mix(key + words[key & mask] + (uint64_t)i);
    seed = key;
    return RANDOM_ROUNDS / 8;
}

LOOP(random_sum)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed, sum = 0;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        sum += words[next_random(&state) & mask];
    seed = state;
    sink = sum;
    return RANDOM_ROUNDS;
}

LOOP(random_update)
{
    uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        words[next_random(&state) & mask] += 3;
    seed = state;
    return RANDOM_ROUNDS;
}

LOOP(random_store)
{
    uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, state = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++)
        words[next_random(&state) & mask] = (uint64_t)i;
    seed = state;
    return RANDOM_ROUNDS;
}

/* One look-up in 64 goes anywhere, and the rest to 8 KiB. */
LOOP(mostly_hot)
{
    const uint64_t *words = data;
    uint64_t mask = bytes / 8 - 1, key = seed;
    for (int i = 0; i < RANDOM_ROUNDS; i++) {
        uint64_t reach = (0 - (uint64_t)(i % 64 == 0)) | 1023;
        key = mix(key + words[key & mask & reach] + (uint64_t)i);
    }
    seed = key;
    return RANDOM_ROUNDS;
}

/* Touches a 64th of the data: a different line of each page, so that no cache set is crowded. */
LOOP(line_a_page)
{
    const char *start = data;
    size_t stride = bytes > SMALL ? PAGE + LINE : LINE;
    uint64_t mask = bytes > SMALL ? bytes / PAGE / 2 - 1 : SMALL / LINE - 1, key = seed;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        key = mix(key + *(const uint64_t *)(start + (key & mask) * stride) + (uint64_t)i);
    seed = key;
    return RANDOM_ROUNDS / 8;
}

LOOP(gather)
{
    const uint32_t *indices = data;
    const uint64_t *words = (uint64_t *)data + bytes / 16;
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes / 16; i++)
        sum += words[indices[i]];
    sink = sum;
    return bytes / 16;
}

LOOP(sparse_product)
{
    const uint32_t *columns = data;
    const double *vector = (double *)data + bytes / 16, *values = (double *)data + bytes / 32;
    double sum = carried;
    for (size_t i = 0; i < bytes / 32; i++)
        sum += values[i] * vector[columns[i]];
    carried = sum;
    return bytes / 32;
}

/* An operation is one step of a search. */
LOOP(binary_search)
{
    const uint64_t *words = data;
    uint64_t count = bytes / 8, state = seed, steps = 0, found = 0;
    for (int i = 0; i < RANDOM_ROUNDS / 64; i++) {
        uint64_t key = (next_random(&state) + found) & (count - 1);
        found = 0;
        for (uint64_t half = count / 2; half; half /= 2, steps++)
            found += half & (0 - (uint64_t)(words[found + half] <= key));
    }
    seed = state + found;
    return steps;
}

LOOP(two_fields)
{
    const struct order *orders = data;
    size_t count = bytes / sizeof *orders;
    double sum = carried;
    for (size_t i = 0; i < count; i++)
        sum += orders[i].price * orders[i].quantity;
    carried = sum;
    return count;
}

LOOP(columns)
{
    const float *cells = data;
    size_t side = (size_t)1 << __builtin_ctzll(bytes / 4) / 2;
    static size_t column;
    float sum = (float)carried;
    for (int turn = 0; turn < 64; turn++, column++)
        for (size_t row = 0; row < side; row++)
            sum += cells[row * side + column % side];
    carried = sum;
    return 64 * side;
}

LOOP(triad)
{
    size_t count = bytes / 32;
    double *restrict a = data, *restrict b = a + count + 8, *restrict c = b + count + 8;
    for (size_t i = 0; i < count; i++)
        a[i] = b[i] + 3 * c[i];
    return count;
}

LOOP(stencil)
{
    size_t count = bytes / 16;
    double *restrict from = data, *restrict to = from + count;
    for (size_t i = 1; i + 1 < count; i++)
        to[i] = (from[i - 1] + from[i] + from[i + 1]) / 4;
    return count;
}

LOOP(float_sum)
{
    const float *cells = data;
    float sum = (float)carried;
    for (size_t i = 0; i < bytes / 4; i++)
        sum += cells[i];
    carried = sum;
    return bytes / 4;
}

LOOP(word_sum)
{
    const uint64_t *words = data;
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes / 8; i++)
        sum += words[i];
    sink = sum;
    return bytes / 8;
}

LOOP(backward_update)
{
    uint64_t *words = data;
    for (size_t i = bytes / 8; i >= 8; i -= 8)
        words[i - 1] += i;
    return bytes / 64;
}

LOOP(fill)
{
    uint64_t *words = data;
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = i;
    return bytes / 8;
}

LOOP(arithmetic)
{
    const uint64_t *words = data;
    uint64_t hash = 0;
    for (size_t i = 0; i < bytes / 8; i++)
        hash = mix(mix(hash + words[i]));
    sink = hash;
    return bytes / 8;
}

LOOP(branches)
{
    const uint8_t *cells = data;
    uint64_t state = seed;
    size_t count = bytes / 8;
    for (size_t i = 0; i < count; i++)
        if ((cells[8 * i] ^ next_random(&state) >> 20) & 1)
            sink = i;
    seed = state;
    return count;
}

/* A wide load after a narrow store must wait until the store reaches the cache. */
LOOP(forwarding)
{
    volatile uint64_t *words = data;
    uint64_t sum = 0;
    for (size_t i = 0; i < bytes / 8; i++) {
        *(volatile uint8_t *)&words[i] = (uint8_t)sum;
        sum += words[i];
    }
    sink = sum;
    return bytes / 8;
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

/* On small data each thread has a line of its own. On large data they share one. */
static _Thread_local size_t thread_index;

LOOP(false_sharing)
{
    atomic_ulong *counter = (atomic_ulong *)data + thread_index * (bytes > SMALL ? 1 : 64);
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        ++*counter;
    return RANDOM_ROUNDS / 8;
}

LOOP(true_sharing)
{
    atomic_ulong *counter = (atomic_ulong *)data + thread_index * (bytes > SMALL ? 0 : 64);
    uint64_t hash = 1;
    for (int i = 0; i < RANDOM_ROUNDS / 8; i++)
        hash = mix(mix(hash + ++*counter));
    sink = hash;
    return RANDOM_ROUNDS / 8;
}

static const struct loop {
    const char *name;
    uint64_t (*run)(void *data, size_t bytes);
    void (*prepare)(void *data, size_t bytes);
    int threads;
} LOOPS[] = {
#define ON(name, prepare)       \
    {                           \
#name, name, prepare, 1 \
    }
    ON(chase, link_nodes),
    ON(chase_and_hash, link_nodes),
    ON(tree_walk, link_nodes),
    ON(one_set, link_one_set),
    ON(hash_branch, fill_random),
    ON(hash_dependent, fill_random),
    ON(random_sum, fill_random),
    ON(random_update, fill_random),
    ON(random_store, fill_random),
    ON(mostly_hot, fill_random),
    ON(line_a_page, fill_random),
    ON(gather, fill_indices),
    ON(sparse_product, fill_indices),
    ON(binary_search, fill_sorted),
    ON(two_fields, fill_ones),
    ON(columns, fill_ones),
    ON(triad, fill_ones),
    ON(stencil, fill_ones),
    ON(float_sum, fill_ones),
    ON(word_sum, fill_random),
    ON(backward_update, fill_random),
    ON(fill, fill_random),
    ON(arithmetic, fill_random),
    ON(branches, fill_random),
    ON(forwarding, fill_random),
    {"false_sharing", false_sharing, fill_sorted, 2},
    {"true_sharing", true_sharing, fill_sorted, 2},
};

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

int main(int argc, char **argv)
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
        const struct loop *loop = LOOPS, *end = LOOPS + sizeof LOOPS / sizeof *LOOPS;
        while (loop < end && strcmp(loop->name, name) != 0)
            loop++;
        if (loop == end || bytes < SMALL || bytes > most_bytes)
            return 2;
        measure(loop, data, bytes, strtod(argv[1], NULL));
    }
    return 0;
}
