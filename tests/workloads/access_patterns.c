/*
 * Loops whose time and addresses are known.
 *
 *     access_patterns MILLISECONDS [PATTERN[:KIB]...]
 *
 * The patterns take turns in short slices until the thread has spent that much CPU time in them.
 * Each numbers its accesses, and the number fixes the address (see SCATTER), so an address can be
 * checked against the few that were due at its sample's time. The output is:
 *
 *     pattern NAME FUNCTION-ADDRESS ARRAY-ADDRESS ELEMENT-BYTES ELEMENTS CPU-NS STEPS
 *     slice NAME BEGIN-NS END-NS FIRST-STEP STEPS          (times by CLOCK_MONOTONIC)
 *     stack main ADDRESS                                   (of one of its variables)
 *
 * The loops are leaf functions that take their arrays as arguments: without optimisation that is
 * the hardest case, since their variables lie below the stack pointer.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define MEASURED __attribute__((noinline))

enum {
    LINE_WORDS = 8,
    SLICE_NS = 300000,
    MAX_SLICES = 1 << 18,
};

/* Shuffles 0..mask, a power of two less one. scripts/known_answers.py inverts it. */
#define SCATTER_MIX(step, mask) (((step)*0x9e3779b1U) & (mask))
#define SCATTER(step, mask) \
    (((SCATTER_MIX(step, mask) ^ SCATTER_MIX(step, mask) >> 7) * 0x85ebca6bU) & (mask))

typedef uintptr_t pattern_loop(uintptr_t *array, size_t mask, size_t first, size_t end);
pattern_loop chase, gather, stream, stores, update, cached, compute;

/* Each line holds the address of the next, so no load can start before the last has finished. */
MEASURED uintptr_t chase(uintptr_t *array, size_t mask, size_t first, size_t end)
{
    uintptr_t *node = array + SCATTER(first, mask) * LINE_WORDS;
    for (size_t step = first; step < end; step++)
        node = (uintptr_t *)*node;
    return (uintptr_t)node;
}

MEASURED uintptr_t gather(uintptr_t *array, size_t mask, size_t first, size_t end)
{
    uintptr_t sum = 0;
    for (size_t step = first; step < end; step++)
        sum += array[SCATTER(step, mask)];
    return sum;
}

MEASURED uintptr_t stream(uintptr_t *array, size_t mask, size_t first, size_t end)
{
    uintptr_t sum = 0;
    for (size_t step = first; step < end; step++)
        sum += array[(step & mask) * LINE_WORDS];
    return sum;
}

MEASURED uintptr_t stores(uintptr_t *array, size_t mask, size_t first, size_t end)
{
    for (size_t step = first; step < end; step++)
        array[SCATTER(step, mask)] = step;
    return 0;
}

MEASURED uintptr_t update(uintptr_t *array, size_t mask, size_t first, size_t end)
{
    for (size_t step = first; step < end; step++)
        __atomic_fetch_add(&array[SCATTER(step, mask)], 1, __ATOMIC_RELAXED);
    return 0;
}

/* A gather over an array that fits the first-level cache. */
MEASURED uintptr_t cached(uintptr_t *array, size_t mask, size_t first, size_t end)
{
    uintptr_t sum = 0;
    for (size_t step = first; step < end; step++)
        sum ^= array[SCATTER(step, mask)];
    return sum;
}

/* Touches no memory, provided that the compiler keeps variables in registers. */
MEASURED uintptr_t compute(uintptr_t *array, size_t mask, size_t first, size_t end)
{
    uintptr_t state = (uintptr_t)array + mask;
    for (size_t step = first; step < end; step++)
        state = (state ^ state >> 11) * 0x2545f491U + step;
    return state;
}

struct pattern {
    const char *name;
    pattern_loop *loop;
    size_t element_words;
    size_t kib;
    uintptr_t *array;
    size_t elements;
    size_t steps;
    uint64_t cpu_ns;
};

struct slice {
    const struct pattern *pattern;
    uint64_t begin_ns;
    uint64_t end_ns;
    size_t first;
    size_t steps;
};

static const struct pattern known_patterns[] = {
    {.name = "chase", .loop = chase, .element_words = LINE_WORDS, .kib = 64 << 10},
    {.name = "gather", .loop = gather, .element_words = 1, .kib = 64 << 10},
    {.name = "stream", .loop = stream, .element_words = LINE_WORDS, .kib = 64 << 10},
    {.name = "stores", .loop = stores, .element_words = 1, .kib = 64 << 10},
    {.name = "update", .loop = update, .element_words = 1, .kib = 64 << 10},
    {.name = "cached", .loop = cached, .element_words = 1, .kib = 8},
    {.name = "compute", .loop = compute, .element_words = 1, .kib = 4},
};
enum {
    PATTERNS = sizeof known_patterns / sizeof *known_patterns
};

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void fail(const char *problem, const char *subject)
{
    fprintf(stderr, "access_patterns: %s: %s\n", problem, subject);
    exit(2);
}

static struct pattern parse_pattern(const char *word)
{
    size_t length = strcspn(word, ":");
    for (size_t i = 0; i < PATTERNS; i++) {
        struct pattern pattern = known_patterns[i];
        if (strlen(pattern.name) != length || strncmp(pattern.name, word, length) != 0)
            continue;
        if (word[length])
            pattern.kib = strtoul(word + length + 1, NULL, 10);
        if (!pattern.kib || pattern.kib & (pattern.kib - 1))
            fail("the size must be a power of two", word);
        return pattern;
    }
    fail("unknown pattern", word);
    abort();
}

static void prepare(struct pattern *pattern)
{
    size_t bytes = pattern->kib << 10;
    pattern->array = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (pattern->array == MAP_FAILED)
        fail("out of memory", pattern->name);
    pattern->elements = bytes / sizeof(uintptr_t) / pattern->element_words;
    if (pattern->loop != chase)
        return;
    size_t mask = pattern->elements - 1;
    for (size_t step = 0; step <= mask; step++)
        pattern->array[SCATTER(step, mask) * LINE_WORDS] =
            (uintptr_t)(pattern->array + SCATTER(step + 1, mask) * LINE_WORDS);
}

/* Slices vary in length, so that they cannot keep step with a timer. */
static struct slice run_slice(struct pattern *pattern, size_t number)
{
    uint64_t wanted_ns = SLICE_NS / 2 + SCATTER(number, 0xffffU) * (uint64_t)SLICE_NS / 0x10000;
    struct slice slice = {.pattern = pattern, .first = pattern->steps, .steps = 1000};
    if (pattern->cpu_ns)
        slice.steps += wanted_ns * pattern->steps / pattern->cpu_ns;

    slice.begin_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    volatile uintptr_t result = pattern->loop(pattern->array, pattern->elements - 1, slice.first,
                                              slice.first + slice.steps);
    (void)result;
    pattern->cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    slice.end_ns = clock_ns(CLOCK_MONOTONIC);
    pattern->steps += slice.steps;
    return slice;
}

int main(int argc, char **argv)
{
    static struct slice slices[MAX_SLICES];
    struct pattern patterns[PATTERNS];
    if (argc < 2 || argc > 2 + PATTERNS)
        fail("usage", "MILLISECONDS [PATTERN[:KIB]...]");
    size_t count = argc > 2 ? (size_t)argc - 2 : PATTERNS;
    for (size_t i = 0; i < count; i++) {
        patterns[i] = argc > 2 ? parse_pattern(argv[2 + i]) : known_patterns[i];
        prepare(&patterns[i]);
    }

    uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + strtoull(argv[1], NULL, 10) * 1000000;
    size_t done = 0;
    for (; done < MAX_SLICES && clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns; done++)
        slices[done] = run_slice(&patterns[done % count], done);

    for (const struct pattern *p = patterns; p < patterns + count; p++)
        printf("pattern %s %" PRIuPTR " %" PRIuPTR " %zu %zu %" PRIu64 " %zu\n", p->name,
               (uintptr_t)p->loop, (uintptr_t)p->array, p->element_words * sizeof(uintptr_t),
               p->elements, p->cpu_ns, p->steps);
    for (const struct slice *s = slices; s < slices + done; s++)
        printf("slice %s %" PRIu64 " %" PRIu64 " %zu %zu\n", s->pattern->name, s->begin_ns,
               s->end_ns, s->first, s->steps);
    printf("stack main %" PRIuPTR "\n", (uintptr_t)patterns);
    return 0;
}
