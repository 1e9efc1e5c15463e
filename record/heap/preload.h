/* What the files of the library that --heap preloads share. It uses libc alone. */
#pragma once

#include <stdbool.h>

extern bool preload_uses_ticks __attribute__((visibility("hidden")));

#define MEMREC_USES_TICKS_ preload_uses_ticks
#define MEMREC_CHECK_HEADER_
#define MEMREC_NO_MARKERS_
#include "include/memrec.h"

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

struct preload_thread {
    const void *deleting;  /* operator delete has reported it, so free need not. */
    uint64_t *newest;      /* The words of the thread's last event, if that is an allocation. */
    uint64_t unwind_clock; /* Runs ahead of the time as call stacks are unwound. */
    bool new_is_malloc;    /* operator new has been seen to return what malloc gave it. */
    bool resolving;        /* It is in dlsym, which may allocate. */
};

extern __thread struct preload_thread preload_thread;

/* An allocation is reported after it is made, and its end before: so the times are in order. */
void *report_allocation(void *address, size_t size, uintptr_t caller); /* Returns `address`. */
void report_allocation_by(const void *address, size_t size, const uintptr_t *callers,
                          uint32_t count);
void report_free(const void *address, bool is_from_malloc);
void report_resize(const void *address);
void report_restore(const void *address);
void report_map(const void *address, size_t size, uintptr_t caller);
void report_unmap(const void *address, size_t size);

/* Before a function that frees, perhaps through free. Afterwards, put the result in `deleting`. */
static inline const void *release_begin(const void *address, bool is_from_malloc)
{
    const void *outer = preload_thread.deleting;
    if (address != outer)
        report_free(address, is_from_malloc);
    preload_thread.deleting = address;
    return outer;
}

/* Before a function that allocates for its caller, perhaps through malloc. */
static inline void wrapper_begin(void)
{
    preload_thread.newest = NULL;
}

/* After it: gives the object to `caller`. Returns `address`. */
void *wrapper_end(void *address, size_t size, uintptr_t caller);

/* Whether the code at `address` belongs to the allocator, whose own mappings are no objects. */
bool is_in_allocator(uintptr_t address);
