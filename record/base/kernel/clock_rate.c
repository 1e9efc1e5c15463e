#include "record/base/kernel/clock_rate.h"

#include <math.h>

#include "util/clock.h"

enum {
    TRIALS = 6,
    TURNS = 512,
    STEPS_IN_A_TURN = 64,
};

/* Both operands are registers: recent Intel cores add a constant in no time at all. */
#if defined(__x86_64__)
#define ADD "add %1, %0"
#define CYCLES_IN_A_STEP 1
#elif defined(__powerpc64__)
#define ADD "add %0, %0, %1"
#define CYCLES_IN_A_STEP 2
#else
#define ADD "add %0, %0, %1"
#define CYCLES_IN_A_STEP 1
#endif

static double time_additions(int turns)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC), sum = start, step = start | 1;
    for (int turn = 0; turn < turns; turn++)
        __asm__ volatile(".rept 64\n" ADD "\n.endr" : "+r"(sum) : "r"(step));
    return (double)(clock_ns(CLOCK_MONOTONIC) - start);
}

/* The difference between two lengths leaves out the time that reading the clock takes. */
double clock_rate_mhz(void)
{
    double shorter = INFINITY, longer = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        shorter = fmin(shorter, time_additions(TURNS / 8));
        longer = fmin(longer, time_additions(TURNS / 8 + TURNS));
    }
    return 1000.0 * TURNS * STEPS_IN_A_TURN * CYCLES_IN_A_STEP / fmax(longer - shorter, 1);
}
