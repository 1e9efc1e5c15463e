/* The tracing process's work: it follows threads, forks and execs, and passes signals on. */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/ticks.h"

struct supervisor {
    struct ticker ticker;
    GHashTable *tracees; /* By tid. */
    GHashTable *notes;   /* Those that were said; NULL to say none. */
    uint64_t shortest_period_ns;
    int64_t deadline;   /* No followed call has an earlier one. */
    bool adapts_period; /* To the number of busy threads. */
    bool is_sampling;
    bool is_leaving;
};

/* Returns 0 or an errno. A command is sampled from its exec on. */
int supervisor_attach(struct supervisor *supervisor, pid_t pid, bool is_command);

/*
 * Returns when no thread is left, or after SIGTERM once no thread is in a state of our making. The
 * process's exit then detaches them all, without waking any. SIGTERM and SIGCHLD must be blocked.
 */
void supervisor_run(struct supervisor *supervisor);
