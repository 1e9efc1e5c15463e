#include "util/huge_pages.h"

#include <glib.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    CACHE_LINE = 64,
};

void huge_pages_request(void *block, size_t size)
{
    /* Leaving out the first page would split the mapping, which realloc then cannot move. */
    size_t before = (uintptr_t)block % (size_t)getpagesize();
    if (size >= HUGE_PAGE)
        madvise((char *)block - before, before + size, MADV_HUGEPAGE);
}

void *huge_pages_zeros(size_t count, size_t size)
{
    void *block = NULL;
    size_t bytes = 0;
    if (!g_size_checked_mul(&bytes, count, size) ||
        posix_memalign(&block, CACHE_LINE, MAX(bytes, 1)))
        g_error("cannot allocate %zu times %zu bytes", count, size);
    huge_pages_request(block, bytes);
    return memset(block, 0, bytes);
}
