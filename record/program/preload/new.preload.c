/*
 * C++'s operators new and delete, by their mangled names. They are passed on, since an allocator
 * may have its own. A C program that loads C++ privately has none to pass them to: then malloc and
 * free serve.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "record/program/preload/frames.h"
#include "record/program/preload/preload.h"

bool preload_may_miss_new;

static inline void *created(void *address, size_t size, bool was_wrapped, uintptr_t caller)
{
    preload_thread.new_is_malloc |= address && address == preload_thread.unreported;
    preload_thread.is_wrapped = was_wrapped;
    return report_new(address, size, caller);
}

static void *allocate(size_t size, size_t alignment)
{
    void *address = NULL;
    if (alignment <= _Alignof(max_align_t))
        return malloc(size ?: 1);
    return posix_memalign(&address, alignment, size ?: 1) ? NULL : address;
}

/* The operator of a privately loaded library, which can run the new-handler and throw. */
static void *find_private(const char *name, uintptr_t caller)
{
    Dl_info calling = {0};
    dladdr((void *)caller, &calling);
    const char *libraries[] = {"libstdc++.so.6", "libc++.so.1", calling.dli_fname};
    for (size_t at = 0; at < sizeof(libraries) / sizeof(*libraries); at++) {
        void *handle = libraries[at] ? dlopen(libraries[at], RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *found = handle ? dlsym(handle, name) : NULL;
        if (found && found != dlsym(RTLD_DEFAULT, name))
            return found;
    }
    abort();
}

#define NEW(name, alignment, parameters, ...)                                       \
    EXPORT void *operator##name parameters __asm__(#name);                          \
    void *operator##name parameters                                                 \
    {                                                                               \
        __typeof__(&operator##name) next = NEXT(__typeof__(next), #name);           \
        bool was_wrapped = wrapper_begin();                                         \
        void *address = next ? next(__VA_ARGS__) : allocate(size, alignment);       \
        if (!address && !next)                                                      \
            address = ((__typeof__(next))find_private(#name, CALLER))(__VA_ARGS__); \
        return created(address, size, was_wrapped, CALLER);                         \
    }

#define DELETE(name, parameters, ...)                                                  \
    EXPORT void operator##name parameters __asm__(#name);                              \
    void operator##name parameters                                                     \
    {                                                                                  \
        __typeof__(&operator##name) next = NEXT(__typeof__(next), #name);              \
        const void *outer = release_begin(address, is_in_allocator((uintptr_t)next) || \
                                                       preload_thread.new_is_malloc);  \
        if (next)                                                                      \
            next(__VA_ARGS__);                                                         \
        else                                                                           \
            free(address);                                                             \
        preload_thread.deleting = outer;                                               \
    }

/* Each form, for one object and for an array. A std::nothrow_t comes by reference. */
#define OPERATORS(new, delete)                                                                    \
    NEW(new##m, 0, (size_t size), size)                                                           \
    NEW(new##mRKSt9nothrow_t, 0, (size_t size, void *tag), size, tag)                             \
    NEW(new##mSt11align_val_t, align, (size_t size, size_t align), size, align)                   \
    NEW(new##mSt11align_val_tRKSt9nothrow_t, align, (size_t size, size_t align, void *tag), size, \
        align, tag)                                                                               \
    DELETE(delete##Pv, (void *address), address)                                                  \
    DELETE(delete##Pvm, (void *address, size_t size), address, size)                              \
    DELETE(delete##PvRKSt9nothrow_t, (void *address, void *tag), address, tag)                    \
    DELETE(delete##PvSt11align_val_t, (void *address, size_t align), address, align)              \
    DELETE(delete##PvmSt11align_val_t, (void *address, size_t size, size_t align), address, size, \
           align)                                                                                 \
    DELETE(delete##PvSt11align_val_tRKSt9nothrow_t, (void *address, size_t align, void *tag),     \
           address, align, tag)

OPERATORS(_Znw, _Zdl)
OPERATORS(_Zna, _Zda)

static void *own_new(size_t size) __attribute__((alias("_Znwm")));

/*
 * An executable exports its own operator if a library uses one. With -static-libstdc++ none may.
 * Other programs' mallocs are spared the unwinding.
 */
static __attribute__((constructor)) void look_for_other_new(void)
{
    bool is_replaced = dlsym(RTLD_DEFAULT, "_Znwm") != (void *)own_new;
    MEMREC_STORE_(preload_may_miss_new, is_replaced || may_hold_cxx_library(getauxval(AT_ENTRY)));
}
