/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows the program through the published blocks. */
#pragma once

#include "arch/uop/interpreter.h"
#include "record/probe/kernel/memory.h"

enum {
    /* About the largest out-of-order window of any x86 core. */
    WINDOW_INSTRUCTIONS = 512,
    /* The timed stretch moves about, so that no load of a long loop is always missed. */
    WINDOW_JITTER = 128,
    /* How far past the window to look for more executions of the load that the tick follows. */
    SEARCH_INSTRUCTIONS = 512,
    ANY_TIMINGS = 24,
    TICKED_TIMINGS = 16,
    MOST_BLOCKS = 1024,
    LONGEST_RUN_NS = 100000,
    BLOCKS_BETWEEN_CLOCK_READINGS = 32,
};

/* Compares a block with the code that is in memory now. */
UOP_SEPARATE int check_block(struct run *run, uint32_t number)
{
    const struct probe_block *block = element(&blocks, number);
    if (!run || !block)
        return false;
    uint64_t length = block->length, differences = 0;
    UOP_PIN(length);
    __builtin_memset(run->code, 0, sizeof run->code);
    if (length > sizeof run->code || !copy_memory(run, run->code, length, block->address))
        return false;
    for (unsigned i = 0; i < PROBE_BLOCK_BYTES / 8; i++)
        differences |= run->code[i] ^ block->bytes[i];
    if (differences) {
        run->report.code_changed = true;
        request(run, NEED_CODE, run->machine.ip);
        return false;
    }
    run->checked[number % CHECKED_BLOCKS] = number + 1;
    return true;
}

UOP_INLINE uint32_t find_entry(const struct run *run, uint64_t address)
{
    const struct probe_bucket *bucket = element(&buckets, probe_bucket_of(run->layout, address));
    uint32_t check = probe_check_of(run->layout, address);
    for (unsigned i = 0; bucket && i < PROBE_BUCKET_ENTRIES; i++) {
        uint32_t entry = FRESH(bucket->entries[i]);
        if (PROBE_ENTRY_CHECK(entry) == check)
            return entry;
    }
    return 0;
}

/* Readies the block that holds the machine's next instruction. Returns its entry, or 0. */
UOP_INLINE uint32_t enter_block(struct run *run)
{
    uint64_t ip = run->machine.ip;
    if (is_kernel_address(ip) != run->in_kernel)
        return 0;
    uint32_t entry = find_entry(run, ip), number = PROBE_ENTRY_BLOCK(entry);
    uint64_t first = PROBE_ENTRY_UOP(entry);
    const struct probe_block *block = element(&blocks, number);
    UOP_PIN(first);
    if (!entry || !block || first >= PROBE_BLOCK_UOPS ||
        block->address + (block->uops[first].tag & TAG_OFFSET) != ip) {
        request(run, NEED_CODE, ip);
        return 0;
    }
    if (run->checked[number % CHECKED_BLOCKS] != number + 1 && !check_block(run, number))
        return 0;
    run->block_address = block->address;
    run->block_serial = block->serial;
    return entry;
}

/* Runs from an entry to the next jump. Returns whether there was one. */
UOP_SEPARATE int run_block(struct run *run, uint32_t entry)
{
    const struct probe_block *block = element(&blocks, PROBE_ENTRY_BLOCK(entry));
    if (!run || !block)
        return false;
    for (uint64_t i = PROBE_ENTRY_UOP(entry);; i++) {
        UOP_PIN(i);
        if (i >= PROBE_BLOCK_UOPS)
            return false;
        const struct uop *op = &block->uops[i];
        run->instructions += op->tag >> TAG_FIRST_SHIFT;
        if (op->tag & TAG_FENCE && run->window > run->instructions)
            run->window = run->instructions;
        enum uop_outcome outcome = uop_step(&run->machine, op, run);
        if (outcome != UOP_CONTINUES)
            return outcome == UOP_JUMPED;
    }
}

UOP_INLINE bool has_enough(const struct run *run)
{
    bool saw_ticked = run->ticked_left < TICKED_TIMINGS;
    return run->any_left <= 0 &&
           (run->ticked_left <= 0 ||
            run->instructions > run->window + (saw_ticked ? SEARCH_INSTRUCTIONS : 0));
}

/* A bpf_loop callback: returns 1 to end the run-ahead. */
static long run_next_block(uint32_t turn, struct run **context)
{
    struct run *run = *context;
    uint32_t entry = enter_block(run);
    if (!entry || !run_block(run, entry) || run->done || has_enough(run) ||
        run->instructions > run->window + SEARCH_INSTRUCTIONS)
        return 1;
    return (turn + 1) % BLOCKS_BETWEEN_CLOCK_READINGS == 0 &&
           bpf_ktime_get_ns() - run->report.start_ns > LONGEST_RUN_NS;
}

/* The machine holds the sampled registers. `drained` if the processor has fetched nothing ahead. */
UOP_INLINE void run_ahead(struct run *run, bool drained)
{
    run->tick_ip = run->machine.ip;
    run->random = bpf_get_prandom_u32();
    run->window = drained ? 0 : WINDOW_INSTRUCTIONS + run->random % WINDOW_JITTER;
    run->any_left = ANY_TIMINGS;
    run->ticked_left = TICKED_TIMINGS;
    run->instructions = run->faults = run->done = 0;
    run->code_epoch = FRESH(globals.code_epoch);
    __builtin_memset(run->checked, 0, sizeof run->checked);
    __builtin_memset(run->line_addresses, 0, sizeof run->line_addresses);

    struct run *context = run;
    bpf_loop(MOST_BLOCKS, run_next_block, &context, 0);
    if (FRESH(globals.code_epoch) != run->code_epoch)
        run->report.count = 0;
}
