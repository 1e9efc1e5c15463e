/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Every read that a run-ahead makes of the program's memory, and the guard on them. */
#pragma once

#include "record/sources/probe/kernel/state.h"

enum {
    MOST_FAULTS = 2, /* Each takes about as long as a hundred instructions. */
    CONTROL_ONE_IN = 5,
    SLOW_NS = 30, /* Over a control. */
    RUNS_BETWEEN_TIMINGS = 32,
};

UOP_INLINE bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

UOP_INLINE bool range_holds(const struct uop_range *range, uint64_t address, uint64_t size)
{
    return address >= range->start && address < range->end && size <= range->end - address;
}

UOP_INLINE bool may_read_kernel(const struct run_ahead *run, uint64_t address, uint64_t size)
{
    /* The direct map starts on a gigabyte, and its first megabyte has the legacy video memory. */
    const uint64_t gigabyte = 1 << 30, megabyte = 1 << 20;
    if (!run->in_kernel)
        return false;
    if (range_holds(&globals.kernel_ranges[0], address, size))
        return address % gigabyte >= megabyte;
    return range_holds(&run->kernel_stack, address, size) ||
           range_holds(&globals.kernel_ranges[1], address, size) ||
           range_holds(&globals.kernel_ranges[2], address, size);
}

UOP_INLINE bool may_read_user(struct run_ahead *run, uint64_t address, uint64_t size)
{
    const struct probe_space *space = element(&spaces, probe_space_of(run->key.mm));
    if (!space || !run->may_read_user)
        return false;
    for (unsigned i = 0;
         i < PROBE_DENIED_RANGES && address + size > space->denied[i].start && space->denied[i].end;
         i++) {
        if (address < space->denied[i].end) {
            run->was_denied = true;
            return false;
        }
    }
    /* Last, since another thread may be mapping a device, or memrec rewriting the ranges. */
    __asm__ volatile("" ::: "memory");
    return FRESH(space->generation) == run->generation;
}

UOP_INLINE bool may_read(struct run_ahead *run, uint64_t address, uint64_t size)
{
    return is_kernel_address(address) ? may_read_kernel(run, address, size)
                                      : may_read_user(run, address, size);
}

UOP_INLINE bool count_fault(struct run_ahead *run)
{
    if (++run->faults >= MOST_FAULTS)
        run->done = true;
    return false;
}

UOP_INLINE bool copy_memory(struct run_ahead *run, void *buffer, uint32_t size, uint64_t address)
{
    if (!may_read(run, address, size))
        return false;
    long failed = is_kernel_address(address) ? bpf_probe_read_kernel(buffer, size, (void *)address)
                                             : bpf_probe_read_user(buffer, size, (void *)address);
    return !failed || count_fault(run);
}

UOP_INLINE uint64_t line_slot(uint64_t address)
{
    return probe_hash(address / LINE_BYTES) % COPIED_LINES;
}

UOP_SEPARATE int copy_line(struct run_ahead *run, uint64_t line)
{
    if (!run)
        return false;
    uint64_t slot = line_slot(line);
    bool copied = copy_memory(run, &run->lines[slot * LINE_BYTES], LINE_BYTES, line);
    run->line_addresses[slot] = copied ? line + 1 : 0;
    return copied;
}

UOP_SEPARATE int copy_straddling(struct run_ahead *run, uint64_t address)
{
    return run && copy_memory(run, &run->straddling, sizeof run->straddling, address);
}

/*
 * Times a read of one byte, or returns -1. The string helpers make an ordinary load, whose whole
 * latency shows. The others use `rep movsb`, whose start-up hides the first 10 ns or so.
 */
UOP_SEPARATE int read_ns(struct run_ahead *run, uint64_t address)
{
    if (!run || !may_read(run, address, 1))
        return -1;
    char byte;
    uint64_t start = bpf_ktime_get_ns();
    long result = is_kernel_address(address) ? bpf_probe_read_kernel_str(&byte, 1, (void *)address)
                                             : bpf_probe_read_user_str(&byte, 1, (void *)address);
    uint64_t ns = bpf_ktime_get_ns() - start;
    if (result < 0) {
        count_fault(run);
        return -1;
    }
    return ns < INT32_MAX ? ns : INT32_MAX;
}

/*
 * Now and then a core is slow at everything for some hundreds of nanoseconds, which would pass for
 * misses. So a slow timing is followed by a read of the code, which was just compared and must hit.
 */
UOP_INLINE bool time_read(struct run_ahead *run, uint64_t address, uint64_t ip)
{
    int ns = read_ns(run, address);
    if (ns < 0)
        return false;
    int recheck_ns = ns - SLOW_NS > run->control_ns ? read_ns(run, run->block_address) : 0;
    if (recheck_ns > (int)run->report.slowest_recheck_ns)
        run->report.slowest_recheck_ns = recheck_ns;
    if (!ip)
        run->control_ns = recheck_ns > 0 ? recheck_ns : ns;
    uint64_t count = run->report.count;
    if (count < PROBE_MOST_TIMINGS) {
        run->report.timings[count] = (struct probe_timing){ip, address, ns, run->block_serial};
        run->report.count = count + 1;
    }
    return true;
}

UOP_INLINE void time_control(struct run_ahead *run)
{
    run->has_control = time_read(run, run->last_timed, 0);
}

/*
 * A control takes a load's turn, at random. Straight after another timing it would be a few
 * nanoseconds quicker, since the helpers' branches are then better predicted.
 */
UOP_INLINE bool time_or_control(struct run_ahead *run, uint64_t address, uint64_t ip, bool ticked)
{
    run->random = run->random * 1664525 + 1013904223;
    if (!run->last_timed) { /* Brings the helpers' own code and data into the caches. */
        read_ns(run, run->block_address);
        run->last_timed = run->block_address;
    } else if ((run->random >> 16) % CONTROL_ONE_IN == 0) {
        time_control(run);
        return false;
    }
    if (ticked)
        run->ticked_left--;
    else
        run->any_left--;
    if (!time_read(run, address, ip))
        return false;
    run->last_timed = address;
    return true;
}

/* Times a load that the processor cannot have fetched yet, if there is a timing left for it. */
UOP_SEPARATE int time_load(struct run_ahead *run, uint64_t tag, uint64_t address)
{
    if (!run)
        return 0;
    uint64_t ip = run->block_address + (tag & TAG_OFFSET);
    uint64_t next = ip + (tag >> TAG_LENGTH_SHIFT & 15);
    bool ticked = run->tick_ips[probe_hash(next) % RECENT_TICKS] == next && run->ticked_left > 0;
    /* A load that is due stays so for the whole run: its first execution alone is no fair sample.
     */
    uint8_t *timed_in =
        &run->timed_in[probe_hash(ip + ((uint64_t)run->report.tid << 20)) % TIMED_SITES];
    bool due = run->any_left > 0 && (uint8_t)(run->number - *timed_in - 1) >= RUNS_BETWEEN_TIMINGS;
    /* The two kinds of address take different helpers, and the controls hold for one. */
    if ((ticked || due) && is_kernel_address(address) == run->in_kernel &&
        time_or_control(run, address, ip, ticked))
        *timed_in = run->number;
    return 0;
}

UOP_INLINE bool uop_read(struct uop_machine *machine __attribute__((unused)), const struct uop *op,
                         uint64_t address, uint64_t *value, void *context)
{
    struct run_ahead *run = context;
    if (op->tag & TAG_TIMED && run->instructions > run->window)
        time_load(run, op->tag, address);

    /* Even a value that nothing wants is read, to leave the caches as the program would. */
    uint64_t offset = address % LINE_BYTES, line = address - offset, slot = line_slot(line);
    if (offset + op->size > LINE_BYTES) {
        bool copied = copy_straddling(run, address);
        *value = run->straddling;
        return copied;
    }
    if (run->line_addresses[slot] != line + 1 && !copy_line(run, line))
        return false;
    uint64_t at = slot * LINE_BYTES + offset;
    UOP_PIN(at);
    *value = *(const uint64_t *)&run->lines[at % (COPIED_LINES * LINE_BYTES)];
    return true;
}
