/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Every read that a run-ahead makes of the program's memory, and the guard on them. */
#pragma once

#include "record/sources/probe/kernel/state.h"

enum {
    MOST_FAULTS = 2, /* Each takes about as long as a hundred instructions. */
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
    return ns < UINT16_MAX ? ns : UINT16_MAX;
}

/* Reads 1 to 8 bytes, through the copies of lines. */
UOP_INLINE bool read_value(struct run_ahead *run, uint64_t address, uint64_t size, uint64_t *value)
{
    uint64_t offset = address % LINE_BYTES, line = address - offset, slot = line_slot(line);
    if (offset + size > LINE_BYTES) {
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
