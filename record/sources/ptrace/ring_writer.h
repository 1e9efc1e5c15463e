/* Writes records into a ring as the kernel does, so that memrec reads them as it does any others.
 */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/cpu_state.h"
#include "record/sources/rings/ring.h"

/* The fields that every record carries. */
#define RING_WRITER_IDENTITY \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct ring_writer {
    const struct ring *ring;
    const struct perf_event_attr *attr;
    GByteArray *record;
    uint64_t lost; /* Records that did not fit, and that no LOST record has told of yet. */
};

struct record_origin {
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
    uint32_t cpu;
    uint32_t reserved;
};

/* `type` is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void ring_write_task(struct ring_writer *writer, struct record_origin origin, uint32_t type,
                     uint32_t parent_pid, uint32_t parent_tid);
void ring_write_name(struct ring_writer *writer, struct record_origin origin, const char *name,
                     bool is_exec);
void ring_write_map(struct ring_writer *writer, struct record_origin origin,
                    const struct map_record *map);

/* Reads the stack, so the thread must be stopped. A page fault's tick is marked as exact. */
void ring_write_tick(struct ring_writer *writer, struct record_origin origin,
                     const struct cpu_state *state, uint64_t period, bool in_fault);
