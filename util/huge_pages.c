#include "util/huge_pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
};

void huge_pages_request(void *block, size_t size)
{
    /* Leaving out the first page would split the mapping, which realloc then cannot move. */
    size_t before = (uintptr_t)block % (size_t)getpagesize();
    if (size >= HUGE_PAGE)
        madvise((char *)block - before, before + size, MADV_HUGEPAGE);
}
