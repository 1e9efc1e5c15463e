/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which of a run-ahead's loads are timed, and what else is observed of them. */
#pragma once

#include "arch/uop/interpreter.h"
#include "record/sources/probe/kernel/memory.h"

enum {
    CONTROL_ONE_IN = 5,
    SLOW_NS = 30, /* Over a control. */
    RUNS_BETWEEN_TIMINGS = 6,
    STREAM_REPEATS = 16,
    /* Prefetchers run up to a few dozen lines ahead. A look-ahead goes one to two times this far.
     */
    LOOK_AHEAD_STRIDES = 24,
    LOOK_AHEAD_BYTES = 4096,
};

UOP_INLINE uint32_t next_random(struct run_ahead *run)
{
    run->random = run->random * 1664525 + 1013904223;
    return run->random >> 16;
}

UOP_INLINE uint64_t ip_of(const struct run_ahead *run, uint64_t tag)
{
    return run->block_address + (tag & TAG_OFFSET);
}

UOP_INLINE uint64_t next_ip_of(const struct run_ahead *run, uint64_t tag)
{
    return ip_of(run, tag) + (tag >> TAG_LENGTH_SHIFT & 15);
}

UOP_INLINE struct probe_timing describe_timing(const struct run_ahead *run, enum timing_kind kind,
                                               uint64_t ip, uint64_t address, uint16_t ns)
{
    return (struct probe_timing){ip, address, run->block_serial, ns, kind, run->has_guessed};
}

UOP_INLINE void add_timing(struct run_ahead *run, struct probe_timing timing)
{
    uint64_t count = run->report.count;
    UOP_PIN(count);
    if (count < PROBE_MOST_TIMINGS) {
        run->report.timings[count] = timing;
        run->report.count = count + 1;
    }
}

/*
 * Now and then a core is slow at everything for some hundreds of nanoseconds, which would pass for
 * misses. So a slow timing is followed by a read of the code, which was just compared and must hit.
 */
UOP_SEPARATE int time_read(struct run_ahead *run, uint32_t kind, uint64_t ip, uint64_t address)
{
    int ns = read_ns(run, address);
    if (!run || ns < 0)
        return false;
    int recheck_ns = ns - SLOW_NS > run->control_ns ? read_ns(run, run->block_address) : 0;
    if (recheck_ns > (int)run->report.slowest_recheck_ns)
        run->report.slowest_recheck_ns = recheck_ns;
    if (kind == TIMING_CONTROL)
        run->control_ns = recheck_ns > 0 ? recheck_ns : ns;
    add_timing(run, describe_timing(run, kind, ip, address, ns));
    return true;
}

UOP_INLINE void time_control(struct run_ahead *run)
{
    run->has_control = time_read(run, TIMING_CONTROL, 0, run->last_timed);
}

/*
 * Returns whether a control took the load's turn, as one does at random. Straight after another
 * timing it would be a few nanoseconds quicker, since the helpers' branches are better predicted.
 */
UOP_INLINE bool time_control_instead(struct run_ahead *run)
{
    if (!run->last_timed) { /* Brings the helpers' own code and data into the caches. */
        read_ns(run, run->block_address);
        run->last_timed = run->block_address;
        return false;
    }
    if (next_random(run) % CONTROL_ONE_IN)
        return false;
    time_control(run);
    return true;
}

/* A line that this run-ahead prefetched, as `prefetched` holds it. */
UOP_INLINE uint32_t prefetch_mark(const struct run_ahead *run, uint64_t address)
{
    return address / LINE_BYTES << 8 | run->number;
}

UOP_INLINE uint32_t *prefetch_slot(struct run_ahead *run, uint64_t address)
{
    return &run->prefetched[probe_hash(address / LINE_BYTES) % PREFETCHED_LINES];
}

/*
 * The probe is so slow that the processor's prefetchers turn any constant stride into hits. Where
 * such a load's data really lies shows at an address that it has yet to reach. That is taken at
 * random, since the loads of an unrolled loop would otherwise fetch it for each other.
 */
UOP_SEPARATE int follow_stride(struct run_ahead *run, uint64_t ip, uint64_t address)
{
    if (!run)
        return 0;
    struct load_stride *load = &run->strides[probe_hash(ip) % STRIDED_LOADS];
    int64_t stride = address - load->address;
    load->address = address;
    if (load->ip != ip || load->run_number != run->number) {
        *load = (struct load_stride){
            ip, address, load->stride, load->ip == ip ? load->repeats : 0, run->number, false};
        return 0;
    }
    load->repeats = stride && stride == load->stride ? load->repeats + 1 : 0;
    load->stride = stride;
    if (load->repeats < STREAM_REPEATS || load->looked_ahead || !run->last_timed)
        return 0;
    uint64_t size = stride < 0 ? -stride : stride, steps = LOOK_AHEAD_BYTES / size;
    steps = steps > LOOK_AHEAD_STRIDES ? steps : LOOK_AHEAD_STRIDES;
    uint32_t faults = run->faults; /* The end of the array is no reason to stop. */
    run->faults = 0;
    time_read(run, TIMING_LOOK_AHEAD, ip, address + stride * (steps + next_random(run) % steps));
    run->faults = faults;
    load->looked_ahead = true;
    return 0;
}

/* Times a load that the processor cannot have fetched yet, if there is a timing left for it. */
UOP_SEPARATE int time_load(struct run_ahead *run, uint64_t tag, uint64_t address)
{
    /* The two kinds of address take different helpers, and the controls hold for one. */
    if (!run || is_kernel_address(address) != run->in_kernel)
        return 0;
    uint64_t ip = ip_of(run, tag), next = next_ip_of(run, tag);
    bool ticked = run->tick_ips[probe_hash(next) % RECENT_TICKS] == (uint32_t)next &&
                  (run->ticked_left > 0 || (run->rounds_wanted && next == run->tick_ip));
    /* A load that is due stays so for the whole run: its first execution is no fair sample. */
    uint8_t *timed_in =
        &run->timed_in[probe_hash(ip + ((uint64_t)run->report.tid << 20)) % TIMED_LOADS];
    bool due = run->any_left > 0 && (uint8_t)(run->number - *timed_in - 1) >= RUNS_BETWEEN_TIMINGS;
    if (!ticked && !due)
        return 0;
    follow_stride(run, ip, address);
    if (time_control_instead(run))
        return 0;
    run->ticked_left -= ticked;
    run->any_left -= !ticked;
    *timed_in = run->number;
    if (*prefetch_slot(run, address) == prefetch_mark(run, address))
        add_timing(run, describe_timing(run, TIMING_PREFETCHED, ip, address, 0));
    else if (time_read(run, TIMING_LOAD, ip, address))
        run->last_timed = address;
    return 0;
}

/* A digest of the line's present contents; 0 if they cannot be read. */
UOP_SEPARATE uint64_t digest_line(struct run_ahead *run, uint64_t address)
{
    uint64_t words[LINE_BYTES / 8], digest = 0;
    if (!run || !copy_memory(run, words, sizeof words, address - address % LINE_BYTES))
        return 0;
    for (unsigned i = 0; i < LINE_BYTES / 8; i++)
        digest = (digest ^ digest >> 32 ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return digest ? digest : 1;
}

/* The thread stands still during a run-ahead, so a line that changes has another writer. */
UOP_SEPARATE int begin_watch(struct run_ahead *run, uint64_t tag, uint64_t address)
{
    if (!run)
        return 0;
    run->watched = describe_timing(run, TIMING_LINE_KEPT, ip_of(run, tag), address, 0);
    /* The interrupt may be using the same kernel stack. */
    run->watched_digest =
        range_holds(&run->kernel_stack, address, 1) ? 0 : digest_line(run, address);
    return 0;
}

UOP_INLINE void end_watch(struct run_ahead *run)
{
    uint64_t digest = run->watched_digest ? digest_line(run, run->watched.address) : 0;
    if (digest != run->watched_digest)
        run->watched.kind = TIMING_LINE_CHANGED;
    if (digest)
        add_timing(run, run->watched);
}

UOP_INLINE bool uop_read(struct uop_machine *machine __attribute__((unused)), const struct uop *op,
                         uint64_t address, uint64_t *value, void *context)
{
    struct run_ahead *run = context;
    if (op->tag & TAG_TIMED) {
        if (run->instructions > run->window)
            time_load(run, op->tag, address);
        if (!run->watched.ip && next_ip_of(run, op->tag) == run->tick_ip)
            begin_watch(run, op->tag, address);
    } else if (op->tag & TAG_PREFETCH) {
        /* Not read: unlike a load, a prefetch may name any address. */
        *prefetch_slot(run, address) = prefetch_mark(run, address);
        return false;
    }
    /* Even a value that nothing wants is read, to leave the caches as the program would. */
    return read_value(run, address, op->size, value);
}
