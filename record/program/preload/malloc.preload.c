/* The C library's allocating functions, passed on to whichever library comes next. */
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "record/program/preload/preload.h"

/* For what dlsym allocates while it looks for the allocator. It is never reused, so it is zero. */
static _Alignas(max_align_t) char early_memory[16 << 10];

static void *allocate_early(size_t size)
{
    static size_t used;
    if (size > sizeof(early_memory))
        return NULL;
    size = (size / sizeof(max_align_t) + 1) * sizeof(max_align_t);
    size_t start = __atomic_fetch_add(&used, size, __ATOMIC_RELAXED);
    return start + size <= sizeof(early_memory) ? early_memory + start : NULL;
}

static bool is_early(const void *address)
{
    return (uintptr_t)address - (uintptr_t)early_memory < sizeof(early_memory);
}

/* Set by the first calls, so that the usual ones have little to check. */
static void *first_malloc(size_t size);
static void *(*next_malloc)(size_t) = first_malloc;
static void (*next_free)(void *);

static void *first_malloc(size_t size)
{
    if (preload_thread.resolving)
        return allocate_early(size);
    MEMREC_STORE_(next_free, NEXT_OF(free));
    MEMREC_STORE_(next_malloc, NEXT_OF(malloc));
    return NEXT_OF(malloc)(size);
}

/*
 * LeakSanitizer knows the dynamic loader's blocks by malloc's return address, and would take them
 * for leaks if that were in this library. So the loader's calls are passed on by a jump,
 * unreported.
 */
static struct code_range loader;

static __attribute__((constructor)) void find_loader(void)
{
    loader = code_range_around((uintptr_t)NEXT(void *, "_dl_allocate_tls"));
}

EXPORT void *malloc(size_t size)
{
    if (__builtin_expect(code_range_holds(&loader, CALLER), 0))
        return MEMREC_LOAD_(next_malloc)(size);
    void *address = MEMREC_LOAD_(next_malloc)(size);
    return report_malloc(address, size, CALLER);
}

EXPORT void *calloc(size_t count, size_t size)
{
    if (preload_thread.resolving)
        return allocate_early(count * size);
    if (code_range_holds(&loader, CALLER))
        return NEXT_OF(calloc)(count, size);
    return report_malloc(NEXT_OF(calloc)(count, size), count * size, CALLER);
}

static __attribute__((noinline)) void free_slowly(void *address)
{
    if (!address || is_early(address))
        return;
    /* dlsym frees its last message, and a report might have to look a function up in turn. */
    if (address != preload_thread.freeing && !preload_thread.resolving)
        report_free(address);
    /* What dlsym frees while it looks for free itself is left as it is. */
    if (!MEMREC_LOAD_(next_free) && !preload_thread.resolving)
        MEMREC_STORE_(next_free, NEXT_OF(free));
    if (MEMREC_LOAD_(next_free))
        next_free(address);
}

EXPORT void free(void *address)
{
    void (*next)(void *) = MEMREC_LOAD_(next_free);
    if (next && address && !is_early(address) &&
        (address == preload_thread.freeing ||
         report_quickly(MEMREC_FREE_, (uint64_t[]){(uintptr_t)address}, 1)))
        next(address);
    else
        free_slowly(address);
}

static void *reallocate(void *old, size_t size, uintptr_t caller)
{
    if (is_early(old)) {
        size_t most = (size_t)(early_memory + sizeof(early_memory) - (char *)old);
        void *moved = malloc(size);
        return moved ? memmove(moved, old, size < most ? size : most) : NULL;
    }
    if (old)
        report(MEMREC_RESIZE_, (uint64_t[]){(uintptr_t)old}, 1);
    void *address = NEXT_OF(realloc)(old, size);
    if (!address && old && size)
        report(MEMREC_RESTORE_, (uint64_t[]){(uintptr_t)old}, 1);
    return report_malloc(address, size, caller);
}

EXPORT void *realloc(void *old, size_t size)
{
    if (code_range_holds(&loader, CALLER) && !is_early(old)) {
        report_free(old);
        return NEXT_OF(realloc)(old, size);
    }
    return reallocate(old, size, CALLER);
}

EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return reallocate(old, total, CALLER);
    errno = ENOMEM;
    return NULL;
}

EXPORT int posix_memalign(void **address, size_t alignment, size_t size)
{
    int code = NEXT_OF(posix_memalign)(address, alignment, size);
    report_malloc(code ? NULL : *address, size, CALLER);
    return code;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return report_malloc(NEXT_OF(aligned_alloc)(alignment, size), size, CALLER);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return report_malloc(NEXT_OF(memalign)(alignment, size), size, CALLER);
}

EXPORT void *valloc(size_t size)
{
    return report_malloc(NEXT_OF(valloc)(size), size, CALLER);
}

EXPORT void *pvalloc(size_t size)
{
    return report_malloc(NEXT_OF(pvalloc)(size), size, CALLER);
}

/*
 * Ways to free that C23 and jemalloc add, without which an object would outlive its memory. A
 * program may test for them by weak reference, so they must work where no library has them.
 */
#define FREE_WITH(function, parameters, ...)              \
    EXPORT void function parameters;                      \
    void function parameters                              \
    {                                                     \
        __typeof__(&(function)) next = NEXT_OF(function); \
        const void *outer = release_begin(address);       \
        if (next)                                         \
            next(address, __VA_ARGS__);                   \
        else                                              \
            free(address);                                \
        preload_thread.freeing = outer;                   \
    }

FREE_WITH(free_sized, (void *address, size_t size), size)
FREE_WITH(free_aligned_sized, (void *address, size_t alignment, size_t size), alignment, size)
FREE_WITH(sdallocx, (void *address, size_t size, int flags), size, flags)

static char *copied(char *text, bool was_wrapped, uintptr_t caller)
{
    preload_thread.is_wrapped = was_wrapped;
    return report_malloc(text, text ? strlen(text) + 1 : 0, caller);
}

EXPORT char *strdup(const char *text)
{
    bool was_wrapped = wrapper_begin();
    return copied(NEXT_OF(strdup)(text), was_wrapped, CALLER);
}

EXPORT char *strndup(const char *text, size_t most)
{
    bool was_wrapped = wrapper_begin();
    return copied(NEXT_OF(strndup)(text, most), was_wrapped, CALLER);
}

static void *mapped(void *address, size_t size, uintptr_t caller)
{
    if (address != MAP_FAILED && !is_in_allocator(caller))
        report(MEMREC_MAP_, (uint64_t[]){(uintptr_t)address, size, caller}, 3);
    return address;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int fd, off_t offset)
{
    return mapped(NEXT_OF(mmap)(hint, size, protection, flags, fd, offset), size, CALLER);
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset)
{
    return mapped(NEXT_OF(mmap64)(hint, size, protection, flags, fd, offset), size, CALLER);
}

static void report_unmap(const void *address, size_t size)
{
    report(MEMREC_UNMAP_, (uint64_t[]){(uintptr_t)address, size}, 2);
}

EXPORT int munmap(void *address, size_t size)
{
    report_unmap(address, size);
    return NEXT_OF(munmap)(address, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & MREMAP_FIXED ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    report_unmap(old, old_size);
    return mapped(NEXT_OF(mremap)(old, old_size, size, flags, wanted), size, CALLER);
}
