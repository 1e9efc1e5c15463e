/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps of the probe's kernel side, and the state of one run-ahead. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "record/sources/probe/protocol.h"

enum {
    LINE_BYTES = 64,
    COPIED_LINES = 32,
    CHECKED_BLOCKS = 128,
    RECENT_TICKS = 256,
    FRUITLESS_TICKS = 32,
    STRIDED_LOADS = 64,
    PREFETCHED_LINES = 256,
    TIMED_LOADS = 2048,
};

/* How a load's address moves from one execution to the next. */
struct load_stride {
    uint64_t ip;
    uint64_t address;
    int64_t stride;
    uint32_t repeats;   /* Of this stride, in this run-ahead and earlier ones. */
    uint8_t run_number; /* Of the run-ahead that found `address`. */
    bool looked_ahead;  /* In that run-ahead. */
};

/* The kernel allows 32 KiB for each CPU. */
struct run_ahead {
    struct probe_report report;
    int64_t credit_ns; /* What this CPU may still spend on running ahead. */

    uint32_t tick_ips[RECENT_TICKS];     /* Where this CPU's last ticks landed, by hash. */
    uint32_t fruitless[FRUITLESS_TICKS]; /* Likewise, where the last run-ahead got nowhere. */
    uint8_t number;                      /* Counts this CPU's run-aheads. */
    uint8_t timed_in[TIMED_LOADS];       /* By hash of thread and load: the last that timed it. */
    struct load_stride strides[STRIDED_LOADS]; /* By hash of the load. */
    uint32_t prefetched[PREFETCHED_LINES];     /* By hash; see prefetch_mark. */

    uint64_t tick_ip;
    struct probe_timing watched; /* The load that the tick followed; its ip is 0 until it is met. */
    uint64_t watched_digest;     /* Of its line. */
    uint64_t layout;
    struct uop_range kernel_stack;
    struct probe_space_key key;
    uint32_t generation;
    uint32_t code_epoch;
    bool in_kernel;
    bool may_read_user;
    bool was_denied; /* A range stopped a read. Ordinary memory may have taken its place. */
    bool done;
    bool at_system_call;
    bool seeks_system_call;
    bool has_control;
    bool lacked_code;
    uint8_t rounds_wanted; /* Where ticks recur at `tick_ip`: how often it is still to be passed. */
    bool has_guessed;      /* At a branch on floating point. */

    uint32_t instructions;
    uint32_t window;     /* Loads up to this many instructions on may have been fetched already. */
    int32_t any_left;    /* Timings left for loads that have not had one of late, */
    int32_t ticked_left; /* and for those that recent ticks followed. */
    uint32_t float_flags_until; /* Of `instructions`: unknown flags are a float comparison's. */
    uint32_t longest_round_ns;
    uint32_t faults;
    uint32_t random;
    int32_t control_ns;  /* The last control's, of this run-ahead or an earlier one. */
    uint64_t last_timed; /* An address that is now in the cache; 0 for none. */
    uint64_t block_address;
    uint32_t block_serial;
    uint32_t entry; /* Of the next micro-op; 0 after a jump. */

    uint16_t checked[CHECKED_BLOCKS]; /* The numbers, plus 1, of blocks that match memory. */
    uint64_t code[PROBE_BLOCK_BYTES / 8];
    /* A helper call costs several micro-ops' time, so memory is copied a line at a time. */
    uint64_t line_addresses[COPIED_LINES];
    uint8_t lines[COPIED_LINES * LINE_BYTES + 8];
    uint64_t straddling;

    struct uop_machine machine;
};

#define ARRAY_MAP(name, kind, flags, count, value_type) \
    struct {                                            \
        __uint(type, kind);                             \
        __uint(map_flags, flags);                       \
        __uint(max_entries, count);                     \
        __uint(key_size, sizeof(uint32_t));             \
        __uint(value_size, sizeof(value_type));         \
    } name SEC(".maps")

#define RING(name, size)                    \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, size);          \
    } name SEC(".maps")

ARRAY_MAP(runs, BPF_MAP_TYPE_PERCPU_ARRAY, 0, 1, struct run_ahead);
ARRAY_MAP(blocks, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, PROBE_BLOCKS, struct probe_block);
ARRAY_MAP(buckets, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, PROBE_BUCKETS, struct probe_bucket);
ARRAY_MAP(spaces, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, PROBE_SPACES, struct probe_space);
RING(requests, 1 << 16);
RING(reports, 1 << 16); /* memrec sizes it for the machine. */

struct probe_globals globals;

#define FRESH(place) (*(volatile typeof(place) *)&(place))

UOP_INLINE void *element(void *map, uint32_t index)
{
    return bpf_map_lookup_elem(map, &index);
}

/* Neither ring wakes memrec: that takes an interrupt, which is dear in a virtual machine. */
UOP_INLINE void request(const struct run_ahead *run, enum probe_need need, uint64_t address)
{
    struct probe_request *message = bpf_ringbuf_reserve(&requests, sizeof *message, 0);
    if (!message)
        return;
    *message = (struct probe_request){need,     run->report.tid, address,        run->layout,
                                      run->key, run->generation, run->report.pid};
    bpf_ringbuf_submit(message, BPF_RB_NO_WAKEUP);
}
