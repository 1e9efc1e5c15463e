/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows the program through the published blocks. */
#pragma once

#include "record/sources/probe/kernel/timing.h"

enum {
    /* The timed stretch moves about, so that no load of a long loop is always missed. */
    WINDOW_JITTER = 64,
    /* How far past the window to look for more executions of the loads that ticks follow. */
    SEARCH_INSTRUCTIONS = 1024,
    ANY_TIMINGS = 112,
    TICKED_TIMINGS = 28,
    FLOAT_FLAGS_LIFE = 8, /* Instructions from a comparison to the last branch on it. */
    EXPLORING_ONE_IN = 4,
    MOST_TURNS = 512,
    /* Where returns are hardened a call costs more than a micro-op, but the verifier checks each
     * turn of a loop anew, and start-up waits for it. */
    UOPS_PER_BATCH = 6,
    BATCHES_PER_TURN = 8,
    LONGEST_RUN_NS = 100000,
    /* For the whole round of a long loop, such as a server's request. */
    LONGEST_ROUND_NS = 400000,
    ROUNDS = 8, /* One is not enough: a look-up function serves small tables too. */
    TURNS_BETWEEN_CLOCK_READINGS = 8,
};

/* Compares a block with the code that is in memory now. */
UOP_SEPARATE int check_block(struct run_ahead *run, uint32_t number)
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

UOP_INLINE uint32_t find_entry(const struct run_ahead *run, uint64_t address)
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

/* Readies the block that holds the machine's next instruction. Returns whether it could. */
UOP_INLINE bool enter_block(struct run_ahead *run)
{
    uint64_t ip = run->machine.ip;
    if (is_kernel_address(ip) != run->in_kernel)
        return false;
    uint32_t entry = find_entry(run, ip), number = PROBE_ENTRY_BLOCK(entry);
    uint64_t first = PROBE_ENTRY_UOP(entry);
    const struct probe_block *block = element(&blocks, number);
    UOP_PIN(first);
    if (!entry || !block || first >= PROBE_BLOCK_UOPS ||
        block->address + (block->uops[first].tag & TAG_OFFSET) != ip) {
        run->lacked_code = true;
        request(run, NEED_CODE, ip);
        return false;
    }
    if (run->checked[number % CHECKED_BLOCKS] != number + 1 && !check_block(run, number))
        return false;
    run->block_address = block->address;
    run->block_serial = block->serial;
    run->entry = entry;
    return true;
}

/* Returns whether the run-ahead goes on. */
UOP_INLINE bool pass_fence(struct run_ahead *run, const struct uop *op)
{
    if (op->tag & TAG_SYSTEM_CALL) {
        run->at_system_call = true;
        run->machine.ip = next_ip_of(run, op->tag);
        return false;
    }
    if (run->window > run->instructions)
        run->window = run->instructions;
    return true;
}

/*
 * Floating point is not interpreted, so a branch on it is guessed. Unlike a test of a pointer or an
 * index, it seldom decides whether an address is valid. Compilers put the likely way straight
 * ahead, or backwards in a loop; some run-aheads take either, to reach the loads of the other way.
 */
UOP_SEPARATE int guess_branch(struct run_ahead *run, const struct uop *op)
{
    if (!run || !op || op->code != UOP_BRANCH || run->instructions >= run->float_flags_until)
        return UOP_STOPPED;
    bool taken = op->imm <= ip_of(run, op->tag);
    if (op->condition / 2 == UOP_IF_UNKNOWN / 2) /* The parity flag, which only a NaN sets. */
        taken = op->condition == UOP_IF_NOT_UNKNOWN;
    else if (run->number % EXPLORING_ONE_IN == 0)
        taken = next_random(run) & 1;
    run->has_guessed = true;
    return run_branch(&run->machine, true, taken, op->imm);
}

/* Runs a few micro-ops, up to the next jump at most. Returns whether the run-ahead goes on. */
UOP_SEPARATE int run_batch(struct run_ahead *run)
{
    if (!run || (!run->entry && !enter_block(run)))
        return false;
    const struct probe_block *block = element(&blocks, PROBE_ENTRY_BLOCK(run->entry));
    if (!block)
        return false;
#pragma nounroll
    for (unsigned i = 0; i < UOPS_PER_BATCH; i++) {
        uint64_t at = PROBE_ENTRY_UOP(FRESH(run->entry)++);
        UOP_PIN(at);
        if (at >= PROBE_BLOCK_UOPS)
            return false;
        const struct uop *op = &block->uops[at];
        run->instructions += op->tag >> TAG_FIRST_SHIFT;
        if (run->instructions > run->window + 1 && ip_of(run, op->tag) == run->tick_ip)
            run->rounds_wanted -= run->rounds_wanted && op->tag >> TAG_FIRST_SHIFT;
        if (op->tag & TAG_FENCE && !pass_fence(run, op))
            return false;
        enum uop_outcome outcome = uop_step(&run->machine, op, run);
        if (op->tag & TAG_FLOAT_FLAGS)
            run->float_flags_until = run->instructions + FLOAT_FLAGS_LIFE;
        if (outcome == UOP_STOPPED)
            outcome = guess_branch(run, op);
        if (outcome != UOP_CONTINUES) {
            run->entry = 0;
            return outcome == UOP_JUMPED;
        }
    }
    return true;
}

UOP_INLINE bool has_enough(const struct run_ahead *run)
{
    bool has_timings =
        run->ticked_left <= 0 || (run->any_left <= 0 && run->ticked_left == TICKED_TIMINGS);
    bool is_far = run->instructions > run->window + SEARCH_INSTRUCTIONS;
    return run->done ||
           (!run->rounds_wanted && (is_far || (has_timings && !run->seeks_system_call)));
}

UOP_SEPARATE int take_turn(struct run_ahead *run, uint32_t turn)
{
    for (unsigned i = 0; i < BATCHES_PER_TURN; i++) {
        if (!run || !run_batch(run) || has_enough(run))
            return false;
    }
    return (turn + 1) % TURNS_BETWEEN_CLOCK_READINGS ||
           bpf_ktime_get_ns() - run->report.start_ns <
               (run->rounds_wanted ? run->longest_round_ns : LONGEST_RUN_NS);
}

/* A bpf_loop callback: returns 1 to end the loop. */
static long next_turn(uint32_t turn, struct run_ahead **context)
{
    int goes_on = take_turn(*context, turn);
    /* Newer clangs know that it is 0 or 1 and would only flip it. The verifier does not know. */
    __asm__ volatile("" : "+r"(goes_on));
    return goes_on ? 0 : 1;
}

/* Forgets the last tick's copies of memory, and checks the code at which this one landed. */
UOP_SEPARATE int begin_tick(struct run_ahead *run)
{
    if (!run)
        return false;
    run->tick_ip = run->machine.ip;
    uint32_t *recent = &run->tick_ips[probe_hash(run->tick_ip) % RECENT_TICKS];
    run->rounds_wanted = *recent == (uint32_t)run->tick_ip && !run->in_kernel ? ROUNDS : 0;
    *recent = run->tick_ip;
    run->entry = run->faults = run->done = run->at_system_call = run->has_guessed =
        run->lacked_code = 0;
    run->code_epoch = FRESH(globals.code_epoch);
    __builtin_memset(run->checked, 0, sizeof run->checked);
    __builtin_memset(run->line_addresses, 0, sizeof run->line_addresses);
    run->report.tick_serial = enter_block(run) ? run->block_serial : 0;
    return run->report.tick_serial != 0;
}

/* Fills the report's timings. `drained` if the processor has fetched nothing ahead. */
UOP_SEPARATE int run_ahead(struct run_ahead *run, int drained)
{
    if (!run)
        return 0;
    uint32_t random = run->random = bpf_get_prandom_u32();
    run->window = !drained       ? globals.window + random % WINDOW_JITTER
                  : random >> 31 ? 0
                                 : random % SEARCH_INSTRUCTIONS;
    /* Where one system call has just ended, the next is often near. */
    if (drained)
        run->rounds_wanted = 0;
    run->seeks_system_call = drained && !run->in_kernel && globals.system_call_handler;
    run->number++;
    run->any_left = ANY_TIMINGS;
    run->ticked_left = TICKED_TIMINGS;
    run->instructions = run->last_timed = run->has_control = 0;
    run->watched.ip = run->watched_digest = run->float_flags_until = 0;

    struct run_ahead *context = run;
    bpf_loop(MOST_TURNS, next_turn, &context, 0);
    if (run->last_timed && !run->has_control)
        time_control(run);
    end_watch(run);
    if (FRESH(globals.code_epoch) != run->code_epoch)
        run->report.count = 0;
    return 0;
}
