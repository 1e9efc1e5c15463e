/*
 * Decides which threads to stop, and what time each stop stands for: the CPU time that the thread
 * has used since its last. A stop in a system call gives no tick, so its time is the kernel's.
 */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/tracee.h"
#include "record/sources/rings/descriptors.h"

struct ticker {
    struct ring_writer writer;
    struct stand_in *stand_in;
    const GArray *cpus; /* Those to sample on; NULL for all. */
    uint64_t period_ns;
    unsigned thread_count;
};

/* Starts the thread's accounts from now. */
void ticker_reset(struct tracee *tracee);

/* Adds the CPU time that the thread has used since the last call to the recording's total. */
void ticker_count_time(struct ticker *ticker, struct tracee *tracee);

/* For times without a tick: the callers of an allocation are named from the maps too. */
void ticker_check_maps(struct ticker *ticker, struct tracee *tracee);

/* Whether to stop the thread now. Otherwise its look_time says when to ask again. */
bool ticker_wants_stop(struct ticker *ticker, struct tracee *tracee, uint64_t now);

/* At the stop that was wanted. */
void ticker_take(struct ticker *ticker, struct tracee *tracee);
