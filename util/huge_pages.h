/*
 * A page fault takes microseconds, and a report is over in milliseconds. These ask the kernel for
 * huge pages, which many systems give only on request. Where it has none, nothing changes.
 */
#pragma once

#include <stddef.h>

/* For a block of the heap that is about to be filled. A small one is left alone. */
void huge_pages_request(void *block, size_t size);

/* For the main thread's next allocations. Call it first; free the result last. */
void *huge_pages_start_heap(void);
