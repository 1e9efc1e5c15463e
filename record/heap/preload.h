/* What the files of the library that --heap preloads share. It uses libc alone. */
#pragma once

#include <stdbool.h>

extern bool preload_uses_ticks __attribute__((visibility("hidden")));

#define MEMREC_USES_TICKS_ preload_uses_ticks
#define MEMREC_CHECK_HEADER_
#define MEMREC_NO_MARKERS_
#include "include/memrec.h"
#include "record/heap/protocol.h"

#define EXPORT __attribute__((visibility("default")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* The definition of `name` that the program would have used without this library; may be NULL. */
void *find_next(const char *name);

/* Looks it up once, at the first call: that may come before the library's constructor. */
#define NEXT(type, name)                                            \
    ({                                                              \
        static void *cached_ = &cached_;                            \
        void *found_ = __atomic_load_n(&cached_, __ATOMIC_RELAXED); \
        if (__builtin_expect(found_ == &cached_, 0)) {              \
            found_ = find_next(name);                               \
            __atomic_store_n(&cached_, found_, __ATOMIC_RELAXED);   \
        }                                                           \
        (type) found_;                                              \
    })

#define NEXT_OF(function) NEXT(__typeof__(&(function)), #function)

enum {
    MOST_CALLERS = MEMREC_MOST_WORDS_ - 2,
    PREFETCHED_WORDS = 128,
};

struct preload_thread {
    struct memrec_channel_ *channel; /* That of its chunk, while report_quickly may be used. */
    const void *deleting;            /* operator delete has reported it, so free need not. */
    const void *unreported;          /* What the allocator last gave to a wrapper. */
    unsigned cached_rules;
    bool is_wrapped;    /* The next allocation is for a wrapper, which will report it. */
    bool new_is_malloc; /* operator new has been seen to return what malloc gave it. */
    bool resolving;     /* It is in dlsym, which may allocate. */
};

extern __thread struct preload_thread preload_thread;

/* Writes any event. `is_from_malloc`: it ends an object whose size the allocator can tell. */
void report(enum memrec_kind_ kind, const uint64_t *values, uint32_t count, bool is_from_malloc);

/* NULL if the thread must look at the channel again. A fork changes the current one. */
MEMREC_FAST_ struct memrec_channel_ *quick_channel(void)
{
    struct memrec_channel_ *channel = preload_thread.channel;
    return channel && channel == MEMREC_LOAD_(*memrec_process_1_.current) ? channel : NULL;
}

/*
 * memrec has read these lines before, and taking each back from its core's cache can last longer
 * than ten mallocs. So they are asked for early.
 */
MEMREC_FAST_ void prefetch_word(struct memrec_chunk_ *chunk, uint32_t index)
{
    __builtin_prefetch((uint64_t *)chunk + index % (MEMREC_CHUNK_WORDS_ + 1), 1);
}

/* The usual case of report: the event fits in the thread's chunk. False if it did nothing. */
MEMREC_FAST_ bool report_quickly(enum memrec_kind_ kind, const uint64_t *values, uint32_t count)
{
    struct memrec_thread_ *thread = &memrec_thread_1_;
    struct memrec_channel_ *channel = quick_channel();
    if (__builtin_expect(!channel || thread->busy, 0))
        return false;
    thread->busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    struct memrec_chunk_ *chunk = thread->chunk;
    uint32_t used = thread->used;
    bool fits = used + count < MEMREC_CHUNK_WORDS_;
    if (__builtin_expect(fits, 1)) {
        prefetch_word(chunk, used + PREFETCHED_WORDS);
        for (uint32_t at = 0; at < count; at++)
            (chunk->words + used + 1)[at] = values[at];
        chunk->words[used] = memrec_head_(channel, kind, count, memrec_ticks_());
        thread->used = used + count + 1;
        MEMREC_STORE_(chunk->used, used + count + 1);
    }
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = 0;
    return fits;
}

/* An allocation is reported after it is made, and its end before: so the times are in order. */
MEMREC_FAST_ void *report_allocation(void *address, size_t size, uintptr_t caller)
{
    if (preload_thread.is_wrapped) {
        preload_thread.is_wrapped = false;
        preload_thread.unreported = address;
    } else if (address && !report_quickly(MEMREC_ALLOCATE_,
                                          (uint64_t[]){(uintptr_t)address, size, caller}, 3)) {
        report(MEMREC_ALLOCATE_, (uint64_t[]){(uintptr_t)address, size, caller}, 3, false);
    }
    return address;
}

/* The same, with the caller's callers. */
void *report_new(void *address, size_t size, uintptr_t caller);

MEMREC_FAST_ void report_free(const void *address, bool is_from_malloc)
{
    if (address && !report_quickly(MEMREC_FREE_, (uint64_t[]){(uintptr_t)address}, 1))
        report(MEMREC_FREE_, (uint64_t[]){(uintptr_t)address}, 1, is_from_malloc);
}

/* Before a function that frees, perhaps through free. Afterwards, put the result in `deleting`. */
static inline const void *release_begin(const void *address, bool is_from_malloc)
{
    const void *outer = preload_thread.deleting;
    if (address != outer)
        report_free(address, is_from_malloc);
    preload_thread.deleting = address;
    return outer;
}

/*
 * Before a function that allocates for its caller, perhaps through malloc. Afterwards, put the
 * result in `is_wrapped` and report. Any report clears that flag, so an exception does not leave
 * it.
 */
static inline bool wrapper_begin(void)
{
    bool outer = preload_thread.is_wrapped;
    preload_thread.is_wrapped = true;
    return outer;
}

/* Adds to callers[0] those outside it, up to a site or MOST_CALLERS. Returns how many there are. */
uint32_t find_callers(struct memrec_channel_ *channel, uintptr_t *callers);

/* Whether the code at `address` belongs to the allocator, whose own mappings are no objects. */
bool is_in_allocator(uintptr_t address);
