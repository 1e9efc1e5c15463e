/*
 * Hides stops from system calls. To a call, a stop looks like a signal, and so does a signal that
 * the program ignores, which only a traced thread receives. Most calls restart by themselves. Some
 * fail with EINTR, and a long transfer ends early: these are run again, or run to their end.
 * Only x86-64 has this: elsewhere the functions do nothing.
 */
#pragma once /* Private to this folder. */

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

extern const bool system_calls_are_resumed;

/* A call that a thread is making on our behalf, with registers that must be put back. */
struct resumed_call;

/*
 * Call it at a stop for an interrupt (`signal` is 0) or for a signal. While `*call` is not NULL,
 * continue the thread with PTRACE_SYSCALL. g_free releases it if the thread dies.
 */
void system_call_resume(pid_t tid, int signal, struct resumed_call **call);

/* Call it at each stop for PTRACE_SYSCALL. `leaving`: follow no call further than is needed. */
void system_call_step(pid_t tid, bool leaving, struct resumed_call **call);

/* Whether the call only waits, so that an interrupt can end our part in it. */
bool system_call_is_wait(const struct resumed_call *call);

/* At the stop for an exec: makes the thread exec `path`, with the same arguments, once it runs. */
bool system_call_repeat_exec(pid_t tid, const char *path);
