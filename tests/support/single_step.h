/*
 * Holds the x86 lifter and the interpreter against the processor: single-steps a traced process
 * beside a micro-op machine, and compares all that the machine claims to know.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct step_counts {
    uint64_t steps;
    uint64_t blind_steps; /* After which a general register or the next instruction was unknown. */
    uint64_t addresses;   /* Accesses whose address was confirmed by the bytes found there. */
    uint64_t errors;      /* Each is printed. */
};

/* Steps a stopped process until it exits or stops by a signal, or for `limit` steps. */
void single_step(pid_t pid, uint64_t limit, struct step_counts *counts);
