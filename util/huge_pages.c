#include "util/huge_pages.h"

#include <glib.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    HEAP_RESERVE = 16 * HUGE_PAGE,
    MORE_THAN_A_NEW_HEAP = 256 << 10,
};

void huge_pages_request(void *block, size_t size)
{
    /* Leaving out the first page would split the mapping, which realloc then cannot move. */
    size_t before = (uintptr_t)block % (size_t)getpagesize();
    if (size >= HUGE_PAGE)
        madvise((char *)block - before, before + size, MADV_HUGEPAGE);
}

void *huge_pages_start_heap(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 * HUGE_PAGE);
    mallopt(M_TOP_PAD, HEAP_RESERVE);
    char *filler = g_malloc(MORE_THAN_A_NEW_HEAP);
    huge_pages_request(filler, HEAP_RESERVE);
    /* The heap's first pages are small ones already, so the filler takes the rest of theirs. */
    size_t to_boundary = -((uintptr_t)filler + MORE_THAN_A_NEW_HEAP) % HUGE_PAGE;
    return g_realloc(filler, MORE_THAN_A_NEW_HEAP + to_boundary);
}
