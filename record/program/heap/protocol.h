/* What the preloaded library and memrec agree on, beyond the events of include/memrec.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define HEAP_LIBRARY "libmemrec-heap.so"
#define HEAP_NEW_LIBRARY "libmemrec-new.so"

/* Whether the text names an allocator whose own operator new does not call malloc. */
static inline bool heap_names_allocator(const char *text)
{
    return strstr(text, "libjemalloc") || strstr(text, "libtcmalloc") ||
           strstr(text, "libmimalloc");
}

/* memrec's pid, which a daemon has no other way to find, and perhaps the suffix. */
#define HEAP_RECORDER_VARIABLE "MEMREC_HEAP"
#define HEAP_TICKS_SUFFIX ",tsc"

#define HEAP_HASH UINT64_C(0x9e3779b97f4a7c15) /* The top bits of a product with it are a hash. */

enum {
    /* When the channel is nearly full, objects below this size go unreported to spare the rest. */
    HEAP_LARGE_OBJECT = 32 << 10,
    HEAP_HINTS_OFFSET = 8 << 10, /* From the channel's start: the spare half of its header. */
    HEAP_HINT_BITS = 11,
};

/*
 * Only memrec has the symbols that tell the program's functions from libraries' and wrappers. It
 * leaves a hint for each return address that it takes as a site, and the library unwinds no further
 * there for a small object. A hint is the address's low half. Without one, unwinding takes longer
 * and has the same result.
 */
static inline uint32_t *heap_hint_at(void *channel, uint64_t return_address)
{
    return (uint32_t *)((char *)channel + HEAP_HINTS_OFFSET) +
           (return_address * HEAP_HASH >> (64 - HEAP_HINT_BITS));
}

static inline bool heap_has_hint(void *channel, uint64_t return_address)
{
    return __atomic_load_n(heap_hint_at(channel, return_address), __ATOMIC_RELAXED) ==
           (uint32_t)return_address;
}
