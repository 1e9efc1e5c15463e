/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the probe's kernel side and memrec share: the maps' contents and the rings' messages. */
#pragma once

#include "arch/uop/machine.h"

/* Lifted code. memrec writes it, and the probe compares `bytes` with memory before each use. */

enum {
    PROBE_BLOCKS = 1 << 15,
    PROBE_BLOCK_BYTES = 64,
    PROBE_BLOCK_UOPS = 27,
    PROBE_BUCKETS = 1 << 18,
    PROBE_BUCKET_ENTRIES = 4,
};

/* The parts of a published micro-op's tag. */
enum probe_tag {
    TAG_OFFSET = 63,      /* Of its instruction in the block. */
    TAG_LENGTH_SHIFT = 6, /* Four bits: the length of its instruction. */
    TAG_TIMED = 1 << 10,  /* The load by which its instruction is timed. */
    TAG_FENCE = 1 << 11,  /* The processor has not run past here. */
    TAG_SYSTEM_CALL = 1 << 12,
    TAG_PREFETCH = 1 << 13,
    TAG_FLOAT_FLAGS = 1 << 14, /* The last micro-op of a floating-point comparison. */
    TAG_FIRST_SHIFT = 15,      /* One bit: it is the first of its instruction. */
};

/* Registers that x86 does not have, which hold the time of the tick. */
enum {
    PROBE_MONOTONIC_NS = UOP_ARCH_REGISTERS - 2,
    PROBE_REAL_TIME_NS,
};

/* Consecutive instructions. The last micro-op in use jumps or stops. */
struct probe_block {
    uint64_t address;
    uint32_t serial; /* Tells code that was lifted again from what was there before. */
    uint32_t length;
    uint64_t bytes[PROBE_BLOCK_BYTES / 8]; /* Zero from `length` on. */
    struct uop uops[PROBE_BLOCK_UOPS];
};

/* Each entry is 0, or says where an instruction's micro-ops begin. */
struct probe_bucket {
    uint32_t entries[PROBE_BUCKET_ENTRIES];
};

UOP_INLINE uint64_t probe_hash(uint64_t value)
{
    return value * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

/* `layout` keeps apart programs that have different code at one address. */
UOP_INLINE uint32_t probe_bucket_of(uint64_t layout, uint64_t address)
{
    return (probe_hash((address >> 6) + layout) + address % 64 / 2) % PROBE_BUCKETS;
}

/* Never 0. */
UOP_INLINE uint32_t probe_check_of(uint64_t layout, uint64_t address)
{
    return probe_hash(address + layout) >> 21 | 1 << 11;
}

#define PROBE_ENTRY(check, block, uop) ((check) << 20 | (block) << 5 | (uop))
#define PROBE_ENTRY_CHECK(entry) ((entry) >> 20)
#define PROBE_ENTRY_BLOCK(entry) (((entry) >> 5) % PROBE_BLOCKS)
#define PROBE_ENTRY_UOP(entry) ((entry) % 32)

/* Which user memory may be read. */

enum {
    PROBE_SPACES = 2048,
    PROBE_DENIED_RANGES = 8,
};

struct probe_space_key {
    uint64_t mm;
    uint32_t pid;
    uint32_t execs;
};

/*
 * An address space may be read, apart from its denied ranges, while `approved` equals `generation`.
 * The kernel side advances `generation` before any change that could map a device. So does memrec,
 * before it writes the other fields.
 */
struct probe_space {
    uint32_t generation;
    uint32_t approved;
    struct probe_space_key key;
    struct uop_range denied[PROBE_DENIED_RANGES]; /* Ascending; the unused ones are 0. */
};

UOP_INLINE uint32_t probe_space_of(uint64_t mm)
{
    return probe_hash(mm) % PROBE_SPACES;
}

enum {
    PROBE_KERNEL_RANGES = 3,
    PROBE_TEXT_CHUNK = 4096,
};

/* The kernel's image and its modules, in x86-64's memory map. */
#define PROBE_KERNEL_TEXT_START UINT64_C(0xffffffff80000000)
#define PROBE_KERNEL_TEXT_END UINT64_C(0xfffffffffe000000)

struct probe_globals {
    /* From the program `describe`. */
    uint64_t direct_map_address; /* Some address in the direct map of physical memory. */
    uint64_t vmalloc_address;
    uint64_t run_per_cpu_address;
    uint64_t system_call_return; /* Where the kernel's handler of system calls returns to. */
    uint64_t pid_namespace;      /* memrec's. */
    uint32_t pid_level;

    /* From memrec. */
    uint32_t code_epoch;          /* Advanced before blocks are reused. */
    uint32_t window;              /* How many instructions the processor can have in flight. */
    uint64_t real_time_offset_ns; /* From the monotonic clock. */
    uint64_t system_call_handler; /* 0 if system calls are not to be followed. */
    struct uop_range kernel_ranges[PROBE_KERNEL_RANGES];

    uint8_t text[PROBE_TEXT_CHUNK]; /* From the program `read_text`. */
};

/* Messages. */

enum probe_need {
    NEED_CODE,
    NEED_SPACE,
};

struct probe_request {
    uint32_t need; /* enum probe_need */
    uint32_t tid;
    uint64_t address;
    uint64_t layout;
    struct probe_space_key key;
    uint32_t generation;
    uint32_t pid;
};

enum timing_kind {
    TIMING_CONTROL, /* A read that must hit. It has no instruction. */
    TIMING_LOAD,
    TIMING_LOOK_AHEAD, /* Where a load with a constant stride will be, beyond the prefetchers. */
    /* These have no time. */
    TIMING_PREFETCHED,   /* The program had prefetched the load's line. */
    TIMING_LINE_KEPT,    /* The load's line stayed the same while this thread stood still, */
    TIMING_LINE_CHANGED, /* or it did not, so another thread writes there. */
};

struct probe_timing {
    uint64_t ip;
    uint64_t address;
    uint32_t serial; /* Of the instruction's block. */
    uint16_t ns;     /* With the time that the reading itself takes. */
    uint8_t kind;    /* enum timing_kind */
    bool is_guess;   /* The way here passed a floating-point comparison. */
};

enum {
    PROBE_MOST_TIMINGS = 192
};

/* One run-ahead. Only `count` timings are sent. */
struct probe_report {
    uint64_t start_ns;
    uint32_t duration_ns;
    uint32_t pid;
    uint32_t tid;
    uint32_t tick_serial;        /* Of the block in which the tick landed, found unchanged; or 0. */
    uint32_t slowest_recheck_ns; /* Of the reads, sure to hit, that follow each slow timing. */
    uint16_t count;
    uint16_t code_changed;
    struct probe_timing timings[PROBE_MOST_TIMINGS];
};
