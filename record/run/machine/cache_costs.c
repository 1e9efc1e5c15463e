#include "record/run/machine/cache_costs.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "record/base/kernel/clock_rate.h"
#include "util/clock.h"

enum {
    TRIES = 6,
    STEPS_IN_A_TRY = 8192, /* Enough to hide the time that reading the clock takes. */
    LOADS_IN_A_TURN = 8,
    ISSUED_IN_A_TURN = 16 * 16,
    MOST_BYTES = 8 << 20,
    HUGE_PAGE_BYTES = 2 << 20,
};

/* Lines that fit one level of cache, and not the one before it. */
struct working_set {
    uint8_t *memory;
    size_t line_bytes;
    size_t lines;      /* A multiple of LOADS_IN_A_TURN. */
    uint32_t *offsets; /* Of the lines, shuffled. Each line points to the next in this order. */
    void **position;   /* Of the chase. */
};

/* Returns the number of steps that it made. */
typedef size_t timed_loop(struct working_set *set);

static size_t chase(struct working_set *set)
{
    void **position = set->position;
#pragma GCC unroll 8
    for (size_t step = 0; step < STEPS_IN_A_TRY; step++)
        position = *(void *volatile *)position;
    set->position = position;
    return STEPS_IN_A_TRY;
}

static size_t load_at_random(struct working_set *set)
{
    const volatile uint8_t *memory = set->memory;
    const uint32_t *offsets = set->offsets;
    size_t steps = 0;
    for (size_t lines = set->lines; steps < STEPS_IN_A_TRY; steps += lines) {
#pragma GCC unroll 8
        for (size_t line = 0; line < lines; line++)
            (void)memory[offsets[line]];
    }
    return steps;
}

static size_t load_in_order(struct working_set *set)
{
    const volatile uint8_t *memory = set->memory;
    size_t steps = 0, line_bytes = set->line_bytes;
    for (size_t lines = set->lines; steps < STEPS_IN_A_TRY; steps += lines) {
#pragma GCC unroll 8
        for (size_t line = 0; line < lines; line++)
            (void)memory[line * line_bytes];
    }
    return steps;
}

static size_t add_atomically(struct working_set *set G_GNUC_UNUSED)
{
    volatile atomic_ulong counter = 0;
    for (size_t step = 0; step < STEPS_IN_A_TRY; step++)
        atomic_fetch_add(&counter, 1);
    return STEPS_IN_A_TRY;
}

/* The no-ops keep the number of adders from being the limit. */
#if defined(__x86_64__)
#define ADD(sum) "add %8, %" #sum "\nnop\n"
#else
#define ADD(sum) "add %" #sum ", %" #sum ", %8\nnop\n"
#endif

static size_t issue(struct working_set *set G_GNUC_UNUSED)
{
    uint64_t a = 0, b = 1, c = 2, d = 3, e = 4, f = 5, g = 6, h = 7, step = 9;
    size_t turns = STEPS_IN_A_TRY / 8;
    for (size_t turn = 0; turn < turns; turn++)
        __asm__ volatile(".rept 16\n" ADD(0) ADD(1) ADD(2) ADD(3) ADD(4) ADD(5) ADD(6)
                             ADD(7) ".endr"
                         : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h)
                         : "r"(step));
    return turns * ISSUED_IN_A_TURN;
}

/* Whatever else the machine does can only slow a try down, so the fastest one counts. */
static double cycles_in_a_step(timed_loop *loop, struct working_set *set)
{
    double least_ns = INFINITY;
    for (int try = 0; try < TRIES; try++) {
        uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
        size_t steps = loop(set);
        least_ns = fmin(least_ns, (double)(clock_ns(CLOCK_MONOTONIC) - start_ns) / (double)steps);
    }
    return least_ns * clock_rate_mhz() / 1000;
}

static void link_lines(struct working_set *set)
{
    uint64_t random = 1;
    for (size_t line = 0; line < set->lines; line++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        size_t other = (random >> 32) * (line + 1) >> 32;
        set->offsets[line] = set->offsets[other];
        set->offsets[other] = (uint32_t)(line * set->line_bytes);
    }
    set->position = (void **)(set->memory + set->offsets[0]);
    for (size_t line = 0; line < set->lines; line++)
        *(void **)(set->memory + set->offsets[line]) =
            line + 1 < set->lines ? set->memory + set->offsets[line + 1] : (void *)set->position;
}

/* 0 if the level is unknown, or too small to tell from the one before it. */
static size_t working_set_bytes(const struct caches *caches, unsigned level)
{
    const uint64_t *sizes = caches->bytes;
    uint64_t bytes =
        MIN(level < 2 ? sizes[level] / 4 : MIN(4 * sizes[1], sizes[2] / 2), MOST_BYTES);
    return !level || (sizes[level - 1] && bytes > sizes[level - 1]) ? bytes : 0;
}

static void measure_level(const struct caches *caches, unsigned level, uint8_t *memory,
                          struct cache_costs *costs)
{
    size_t lines = working_set_bytes(caches, level) / caches->line_bytes;
    lines -= lines % LOADS_IN_A_TURN;
    if (!lines)
        return;
    g_autofree uint32_t *offsets = g_new0(uint32_t, lines);
    struct working_set set = {memory, caches->line_bytes, lines, offsets, NULL};
    link_lines(&set);
    if (level) {
        costs->stream[level] = cycles_in_a_step(load_in_order, &set);
        costs->random[level] = cycles_in_a_step(load_at_random, &set);
    }
    /* The lines were last used in the chase's order, so it meets the oldest first. */
    costs->hit[level] = cycles_in_a_step(chase, &set);
}

struct cache_costs cache_costs_measure(const struct caches *caches)
{
    struct cache_costs costs = {0};
    if (!caches_move_to_core(caches))
        return costs;
    costs.issue_width = 1 / cycles_in_a_step(issue, NULL);
    costs.atomic = cycles_in_a_step(add_atomically, NULL);
    if (caches->line_bytes < sizeof(void *))
        return costs;

    size_t size = MOST_BYTES + HUGE_PAGE_BYTES;
    uint8_t *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return costs;
    /* Huge pages keep the TLB out of the figures. */
    madvise(mapping, size, MADV_HUGEPAGE);
    for (unsigned level = 0; level < CACHE_LEVELS; level++)
        measure_level(caches, level, mapping + -(uintptr_t)mapping % HUGE_PAGE_BYTES, &costs);
    munmap(mapping, size);
    return costs;
}

static void set_cost(struct writer *writer, const char *key, double value)
{
    writer_set_meta(writer, key,
                    isnormal(value) ? sql_real(round(value * 100) / 100) : sql_text(NULL));
}

void cache_costs_describe(const struct cache_costs *costs, struct writer *writer)
{
    set_cost(writer, "l1_hit_cycles", costs->hit[0]);
    set_cost(writer, "l2_hit_cycles", costs->hit[1]);
    set_cost(writer, "l3_hit_cycles", costs->hit[2]);
    set_cost(writer, "l2_random_cycles", costs->random[1]);
    set_cost(writer, "l3_random_cycles", costs->random[2]);
    set_cost(writer, "l2_stream_cycles", costs->stream[1]);
    set_cost(writer, "l3_stream_cycles", costs->stream[2]);
    set_cost(writer, "atomic_cycles", costs->atomic);
    set_cost(writer, "issue_width", costs->issue_width);
}
