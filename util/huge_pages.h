/* Asks for transparent huge pages, so that filling a large array takes fewer page faults. */
#pragma once

#include <stddef.h>

/* For a block of the heap that is about to be filled. A small one is left alone. */
void huge_pages_request(void *block, size_t size);
