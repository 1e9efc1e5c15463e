#include <dlfcn.h>

#include "record/program/preload/preload.h"

void forget_dlerror(void)
{
    /* A look-up that succeeds frees glibc's message. dlerror alone would allocate another. */
    (void)dlsym(RTLD_NEXT, "malloc");
    dlerror();
}

__attribute__((noinline)) void wipe_stack(void)
{
    volatile uint64_t words[256];
    for (size_t at = 0; at < sizeof(words) / sizeof(*words); at++)
        words[at] = 0;
}

void *find_next(struct next *next)
{
    int saved = errno;
    preload_thread.resolving = true;
    void *found = dlsym(RTLD_NEXT, next->name);
    __atomic_store_n(&next->function, found, __ATOMIC_RELAXED);
    if (!found)
        forget_dlerror();
    preload_thread.resolving = false;
    errno = saved;
    wipe_stack();
    return found;
}

static __attribute__((constructor)) void find_all(void)
{
    extern struct next first[] __asm__("__start_next_functions");
    extern struct next end[] __asm__("__stop_next_functions");
    for (struct next *next = first; next < end; next++)
        find_next(next);
}
