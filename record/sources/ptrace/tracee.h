/* One traced thread, and what /proc says of it. */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/map_watch.h"
#include "record/sources/ptrace/system_calls.h"

enum {
    TRACEE_NAME_SIZE = 16
};

struct tracee_status {
    char name[TRACEE_NAME_SIZE];
    bool is_runnable;
    uint32_t cpu;
    uint64_t faults;
    uint64_t kernel_ns; /* The kernel's estimate from its own ticks, in hundredths of a second. */
    uint64_t mapped_bytes;
};

struct tracee {
    pid_t pid;
    pid_t tid;
    int stat_fd;
    int schedstat_fd;
    struct map_watch *maps;
    struct resumed_call *call;
    char name[TRACEE_NAME_SIZE]; /* As the recording has it. */
    bool is_sampled;             /* Not before the command's exec, nor once it is exiting. */
    bool is_interrupted;         /* Its stop is awaited. */

    /* The last sleep that it was seen in. */
    struct {
        struct sleep_start start;
        uint64_t cpu_ns, runs;
    } sleep;
    struct sleep_start quiet; /* When its CPU time last changed; 0 once `sleep` says so. */
    int64_t watch_time;       /* Of the last look at that, or stop. */

    /* The rest belongs to ticks.c. */
    struct tracee_status status;
    uint64_t counted_ns;    /* Its CPU time, as far as that is in the recording's total, */
    uint64_t charged_ns;    /* and as far as stops stand for it. */
    uint64_t kernel_ns;     /* The time that stops have put down to the kernel. */
    uint64_t faults;        /* At the last stop. */
    uint64_t stop_time;     /* Of the last stop. */
    uint64_t look_time;     /* When to look at it next, */
    uint64_t look_interval; /* which is later each time that it has not run. */
    bool is_busy;           /* It ran for most of the time between its last two stops. */
};

/* It takes over the reference to `maps`. */
struct tracee *tracee_create(pid_t pid, pid_t tid, struct map_watch *maps);
void tracee_destroy(void *pointer);

/* Updates `status`. Fails once the thread has gone. */
bool tracee_read_status(struct tracee *tracee);

/* Exact for a thread that is off its CPU; otherwise as of the scheduler's last tick. */
uint64_t tracee_cpu_ns(const struct tracee *tracee);

/*
 * No stop shows when a call began, so we note when a thread falls asleep. Call it right after each
 * look at the thread's CPU time, which is in `counted_ns`.
 */
void tracee_watch_sleep(struct tracee *tracee, bool has_run);

/* Call it once at a stop: the start of the sleep that the thread woke from for it. */
struct sleep_start tracee_end_sleep(struct tracee *tracee);

/* For a record of the present moment. */
struct record_origin tracee_origin(const struct tracee *tracee);
