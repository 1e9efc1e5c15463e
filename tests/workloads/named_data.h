#pragma once

#include <stddef.h>
#include <time.h>

enum {
    PAGE = 4096,
    OBJECT_SIZE = 16 * PAGE,
};

/* `name` is the variable's, or "-". */
typedef void visitor(const char *name, const char *region, const char *start, size_t size);

/* Reads the memory for a while. */
static inline __attribute__((always_inline)) void burn(const volatile char *start, size_t size)
{
    struct timespec now, began;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
    do {
        for (int round = 0; round < 200; round++)
            for (size_t at = size; at; at -= 64)
                (void)start[at - 1];
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - began.tv_sec) * 1000000000 + now.tv_nsec - began.tv_nsec < 15000000);
}
