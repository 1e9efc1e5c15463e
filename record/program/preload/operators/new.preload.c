/*
 * C++'s operators new and delete, by their mangled names, over malloc and free. jemalloc, tcmalloc
 * and mimalloc have operators that do the same without calling those, so their objects would go
 * unseen. Only a program with such an allocator gets this library: in any other, it would displace
 * the operators of a plug-in, which may not be interchangeable with malloc and free.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "record/program/heap/protocol.h"

static inline __attribute__((always_inline)) void *allocate(size_t size, size_t alignment)
{
    void *address = NULL;
    if (alignment <= _Alignof(max_align_t))
        return malloc(size ?: 1);
    return posix_memalign(&address, alignment, size ?: 1) ? NULL : address;
}

/* When memory runs out, the allocator's own operator runs the new-handler and throws. */
#define NEW(name, alignment, parameters, ...)                           \
    void *operator##name parameters __asm__(#name);                     \
    void *operator##name parameters                                     \
    {                                                                   \
        void *address = allocate(size, alignment);                      \
        __typeof__(&operator##name) next =                              \
            address ? NULL : (__typeof__(next))dlsym(RTLD_NEXT, #name); \
        return next ? next(__VA_ARGS__) : address;                      \
    }

/* The arguments after the address are not needed. */
#define DELETE(name)                                   \
    void operator##name(void *address) __asm__(#name); \
    void operator##name(void *address)                 \
    {                                                  \
        free(address);                                 \
    }

/* Each form, for one object and for an array. A std::nothrow_t comes by reference. */
#define OPERATORS(new, delete)                                                                    \
    NEW(new##m, 0, (size_t size), size)                                                           \
    NEW(new##mRKSt9nothrow_t, 0, (size_t size, void *tag), size, tag)                             \
    NEW(new##mSt11align_val_t, align, (size_t size, size_t align), size, align)                   \
    NEW(new##mSt11align_val_tRKSt9nothrow_t, align, (size_t size, size_t align, void *tag), size, \
        align, tag)                                                                               \
    DELETE(delete##Pv)                                                                            \
    DELETE(delete##Pvm)                                                                           \
    DELETE(delete##PvRKSt9nothrow_t)                                                              \
    DELETE(delete##PvSt11align_val_t)                                                             \
    DELETE(delete##PvmSt11align_val_t)                                                            \
    DELETE(delete##PvSt11align_val_tRKSt9nothrow_t)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)

/* Other programs inherit this library only if they inherit the allocator. */
static __attribute__((constructor)) void leave_environment(void)
{
    char *list = getenv("LD_PRELOAD");
    char *name = list && !heap_names_allocator(list) ? strstr(list, HEAP_NEW_LIBRARY) : NULL;
    if (!name)
        return;
    const char *rest = name + strlen(HEAP_NEW_LIBRARY);
    while (name > list && *name != ':')
        name--;
    memmove(name, rest, strlen(rest) + 1);
}
