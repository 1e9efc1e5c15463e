/* What the files of the library that --heap preloads share. It uses libc alone. */
#pragma once

#include <stdbool.h>

extern bool preload_uses_ticks __attribute__((visibility("hidden")));

#define MEMREC_USES_TICKS_ preload_uses_ticks
#define MEMREC_CHECK_HEADER_
#define MEMREC_NO_MARKERS_
#include "include/memrec.h"
#include "record/program/heap/protocol.h"
#include "record/program/preload/next.h"

#define EXPORT __attribute__((visibility("default")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

enum {
    MOST_CALLERS = MEMREC_MOST_WORDS_ - 2,
    PREFETCHED_WORDS = 128,
};

struct preload_thread {
    struct memrec_channel_ *channel; /* That of its chunk, while report_quickly may be used. */
    const void *freeing; /* A function such as free_sized has reported it, so free need not. */
    unsigned cached_rules;
    bool is_wrapped; /* The next allocation is for a wrapper, which will report it. */
    bool resolving;  /* It is in dlsym, which may allocate. */
};

extern __thread struct preload_thread preload_thread;

/* Writes any event. */
void report(enum memrec_kind_ kind, const uint64_t *values, uint32_t count);

/* NULL if the thread must look at the channel again. A fork changes the current one. */
MEMREC_FAST_ struct memrec_channel_ *quick_channel(void)
{
    struct memrec_channel_ *channel = preload_thread.channel;
    return channel && channel == MEMREC_LOAD_(*memrec_process_1_.current) ? channel : NULL;
}

/*
 * A reused chunk is in the cache of the core on which memrec read it. Fetching a line from there
 * can take longer than ten mallocs, so lines are prefetched.
 */
MEMREC_FAST_ void prefetch_word(struct memrec_chunk_ *chunk, size_t index)
{
    __builtin_prefetch((uint64_t *)chunk + index, 1);
}

/*
 * The latency probe emulates the instructions after a sample, and names their addresses by the
 * objects that were live at the sample. So it must stop at an allocation or a free. It cannot know
 * the clock's value, and stops at this branch on it.
 */
MEMREC_FAST_ uint64_t event_time(uint64_t now)
{
    if (__builtin_expect(!now, 0))
        __asm__ volatile("nop");
    return now;
}

/*
 * The usual case of report: the event fits in the thread's chunk. False if it did nothing. Each
 * instruction counts: they fill the window in which the processor overlaps the program's misses.
 */
MEMREC_FAST_ bool report_quickly(enum memrec_kind_ kind, const uint64_t *values, uint32_t count)
{
    struct memrec_thread_ *thread = &memrec_thread_1_;
    struct memrec_channel_ *channel = quick_channel();
    if (__builtin_expect(!channel || thread->busy, 0))
        return false;
    thread->busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct memrec_chunk_ *chunk = thread->chunk;
    size_t used = thread->used;
    bool fits = used + count < MEMREC_CHUNK_WORDS_;
    if (__builtin_expect(fits, 1)) {
        prefetch_word(chunk, used + PREFETCHED_WORDS);
#pragma GCC unroll 3
        for (uint32_t at = 0; at < count; at++)
            (chunk->words + used + 1)[at] = values[at];
        chunk->words[used] = memrec_head_(channel, kind, count, event_time(memrec_ticks_()));
        uint32_t end = (uint32_t)used + count + 1;
        thread->used = end;
        MEMREC_STORE_(chunk->used, end);
    }
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = 0;
    return fits;
}

/*
 * An allocation is reported after it is made, and its end before: so the times are in order.
 * Returns `address`.
 */
void *report_allocation(void *address, size_t size, uintptr_t caller);

/* The same, with the caller's callers. */
void *report_with_callers(void *address, size_t size, uintptr_t caller);

struct code_range {
    uintptr_t start, size;
};

/* The loaded segment that holds `address`; empty if there is none. */
struct code_range code_range_around(uintptr_t address);

MEMREC_FAST_ bool code_range_holds(const struct code_range *range, uintptr_t address)
{
    return address - range->start < range->size;
}

/* The global operator new, which is never a site. */
extern struct code_range preload_operator_new __attribute__((visibility("hidden")));

/* Unwinds, unless the object is small and memrec has said that `caller` is a site. */
MEMREC_FAST_ void *report_malloc(void *address, size_t size, uintptr_t caller)
{
    struct memrec_channel_ *channel = quick_channel();
    if (channel && size < HEAP_LARGE_OBJECT && heap_has_hint(channel, caller))
        return report_allocation(address, size, caller);
    return report_with_callers(address, size, caller);
}

/* Tells memrec to forget the process's objects, and reports no more. */
void report_no_more(void);

MEMREC_FAST_ void report_free(const void *address)
{
    if (address && !report_quickly(MEMREC_FREE_, (uint64_t[]){(uintptr_t)address}, 1))
        report(MEMREC_FREE_, (uint64_t[]){(uintptr_t)address}, 1);
}

/* Before a function that frees, perhaps through free. Afterwards, put the result in `freeing`. */
static inline const void *release_begin(const void *address)
{
    const void *outer = preload_thread.freeing;
    if (address != outer)
        report_free(address);
    preload_thread.freeing = address;
    return outer;
}

/*
 * Before a function that allocates for its caller, perhaps through malloc. Afterwards, put the
 * result in `is_wrapped` and report.
 */
static inline bool wrapper_begin(void)
{
    bool outer = preload_thread.is_wrapped;
    preload_thread.is_wrapped = true;
    return outer;
}

/*
 * Adds to callers[0] those outside it, up to MOST_CALLERS or, unless `is_whole`, a site. Returns
 * how many there are. A callers[0] in the global operator new is left out.
 */
uint32_t find_callers(struct memrec_channel_ *channel, uintptr_t *callers, bool is_whole);

/* Whether the code at `address` belongs to the allocator, whose own mappings are no objects. */
bool is_in_allocator(uintptr_t address);
