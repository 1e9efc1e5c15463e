/*
 * Hides stops from system calls. To a call, a stop looks like a signal, and so does a signal that
 * the program ignores, which only a traced thread receives. Most calls restart by themselves. Some
 * fail with EINTR: these are repeated, and we end them when their first timeout would have. Some
 * return with part of their work done: the thread does the rest in further calls.
 */
#pragma once /* Private to this folder. */

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A call that we follow to its end. */
struct resumed_call;

/* Bounds for the start of a sleep, as times of g_get_monotonic_time; both 0 if it is unknown. */
struct sleep_start {
    int64_t earliest, latest;
};

/*
 * Call it at a stop for an interrupt (`signal` is 0) or for a signal. `sleep` is the one that the
 * thread woke from just before. While `*call` is not NULL, continue the thread with PTRACE_SYSCALL.
 * g_free releases it if the thread dies.
 */
void system_call_resume(pid_t tid, int signal, struct sleep_start sleep,
                        struct resumed_call **call);

/* Call it at each stop for PTRACE_SYSCALL. */
void system_call_step(pid_t tid, struct resumed_call **call);

/* When the thread must be interrupted; INT64_MAX for never. */
int64_t system_call_deadline(const struct resumed_call *call);

/* Whether the thread waits in the program's own call, and so can do without us. */
bool system_call_may_be_left(const struct resumed_call *call);
