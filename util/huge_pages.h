/* Asks for transparent huge pages, so that filling a large array takes fewer page faults. */
#pragma once

#include <stddef.h>

/* For a block of the heap that is about to be filled. A small one is left alone. */
void huge_pages_request(void *block, size_t size);

/* As g_malloc0_n, for an array that will be filled. It starts on a cache line. */
void *huge_pages_zeros(size_t count, size_t size);
