#include "record/sources/probe/calibration.h"

#include <emmintrin.h>
#include <math.h>

#include "record/base/kernel/clock_rate.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/order.h"

enum {
    TRIALS = 9,
    NODES = 32,
    NODE_BYTES = 4096 + 64, /* Prefetchers stay within a page, and the lines share no cache set. */
    L1_STEPS = 16384,
    CLOCK_READINGS = 4096,
    LONGEST_GAP_NS = 1024,
    COARSEST_CLOCK_NS = 50,
    WINDOW_STEP = 32,
    SMALLEST_WINDOW = 192,
    LARGEST_WINDOW = 640,
};

/* The nanoseconds of a step along a ring of pointers. */
static double time_chase(void *node, unsigned steps)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC);
    for (unsigned step = 0; step < steps; step++)
        node = *(void *volatile *)node;
    return (double)(clock_ns(CLOCK_MONOTONIC) - start) / steps;
}

static char *create_ring(void)
{
    char *nodes = g_malloc((size_t)NODES * NODE_BYTES);
    for (unsigned node = 0; node < NODES; node++) /* This order visits them all, with no stride. */
        *(void **)(nodes + node * NODE_BYTES) = nodes + (node * 13 + 7) % NODES * NODE_BYTES;
    return nodes;
}

static void flush_ring(const char *nodes)
{
    for (unsigned node = 0; node < NODES; node++)
        _mm_clflush(nodes + node * NODE_BYTES);
    _mm_mfence();
}

/* Runs up to LARGEST_WINDOW nops, by jumping into a row of them. */
#define RUN_NOPS(count)                                                                   \
    __asm__ volatile(                                                                     \
        "lea 1f(%%rip), %%rax; sub %0, %%rax; notrack jmp *%%rax; .fill %c1, 1, 0x90; 1:" \
        :                                                                                 \
        : "r"((uint64_t)(count)), "i"(LARGEST_WINDOW)                                     \
        : "rax", "cc")

/* The nanoseconds of a step along two flushed rings, with nops between their loads. */
static double time_two_chases(void *first, void *second, unsigned nops)
{
    double least = INFINITY;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        flush_ring(first);
        flush_ring(second);
        uint64_t start = clock_ns(CLOCK_MONOTONIC);
        for (unsigned step = 0; step < NODES; step++) {
            first = *(void *volatile *)first;
            RUN_NOPS(nops);
            second = *(void *volatile *)second;
            RUN_NOPS(nops);
        }
        least = fmin(least, (double)(clock_ns(CLOCK_MONOTONIC) - start) / NODES);
    }
    return least;
}

/*
 * The two rings' misses overlap until the nops between them fill the window. The search is from
 * above: a core whose other thread is busy has only half of its window.
 */
static unsigned measure_window(char *nodes)
{
    g_autofree char *others = create_ring();
    double overlapped = time_two_chases(nodes, others, WINDOW_STEP);
    unsigned window = LARGEST_WINDOW;
    while (window > SMALLEST_WINDOW &&
           time_two_chases(nodes, others, window - WINDOW_STEP) > overlapped * 1.6)
        window -= WINDOW_STEP;
    return window;
}

static void measure_latencies(struct calibration *calibration, char *nodes)
{
    double l1_ns = INFINITY, memory_ns[TRIALS];
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        l1_ns = fmin(l1_ns, time_chase(nodes, L1_STEPS));
        flush_ring(nodes);
        memory_ns[trial] = time_chase(nodes, NODES);
    }
    calibration->l1_cycles = MAX(lround(l1_ns * calibration->cycles_per_ns), 1);
    calibration->memory_ns = median_of(memory_ns, TRIALS);
}

/* Times delays of many lengths. If the clock moves in steps, the times fall in clusters. */
static unsigned measure_resolution(void)
{
    unsigned seen[LONGEST_GAP_NS] = {0};
    for (unsigned reading = 0; reading < CLOCK_READINGS; reading++) {
        uint64_t start = clock_ns(CLOCK_MONOTONIC), product = start;
        for (unsigned step = 0; step < reading % 160; step++)
            __asm__ volatile("imul %0, %0" : "+r"(product));
        uint64_t gap = clock_ns(CLOCK_MONOTONIC) - start;
        seen[gap < LONGEST_GAP_NS ? gap : 0]++;
    }
    /* Rounding spreads a cluster over neighbouring nanoseconds. */
    double steps[LONGEST_GAP_NS];
    unsigned step_count = 0, values = 0, cluster = 0;
    for (unsigned gap = 2; gap < LONGEST_GAP_NS; gap++) {
        values += seen[gap] > 0;
        if (seen[gap] && !seen[gap - 1]) {
            if (cluster)
                steps[step_count++] = gap - cluster;
            cluster = gap;
        }
    }
    if (values > 3 * (step_count + 1))
        return 1;
    return step_count ? (unsigned)median_of(steps, step_count) : LONGEST_GAP_NS;
}

bool calibration_measure(struct calibration *calibration, GError **error)
{
    calibration->resolution_ns = measure_resolution();
    calibration->cycles_per_ns = clock_rate_mhz() / 1000;
    g_autofree char *nodes = create_ring();
    measure_latencies(calibration, nodes);
    calibration->window = measure_window(nodes);
    if (calibration->resolution_ns <= COARSEST_CLOCK_NS)
        return true;
    return set_error(error,
                     "the kernel's clock is too slow or coarse to time a load; choose tsc or "
                     "kvm-clock in /sys/devices/system/clocksource");
}
