/*
 * C++'s operators new and delete, by their mangled names. They are passed on, since an allocator
 * may have its own. A C program that loads C++ privately has none to pass them to: then malloc and
 * free serve.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <unwind.h>

#include "record/heap/preload.h"

enum {
    /* Unwinding takes microseconds: it is for objects of this size, and for a part of the time. */
    UNWOUND_OBJECT = 1024,
    UNWIND_INTERVAL = 200000, /* On the channel's clock: nanoseconds or cycles. */
    UNWIND_BURST = 4096,
    MOST_CALLERS = MEMREC_MOST_WORDS_ - 2,
};

struct callers {
    uintptr_t addresses[MOST_CALLERS];
    uint32_t count; /* 0 until the unwinder reaches the first, which is known. */
};

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *context, void *argument)
{
    struct callers *callers = argument;
    uintptr_t address = _Unwind_GetIP(context);
    if (callers->count || address == callers->addresses[0])
        callers->addresses[callers->count++] = address;
    return callers->count < MOST_CALLERS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool may_unwind(void)
{
    uint64_t now = memrec_thread_1_.last_time, *clock = &preload_thread.unwind_clock;
    if (!memrec_is_on_() || *clock > now + (uint64_t)UNWIND_BURST * UNWIND_INTERVAL)
        return false;
    *clock = (*clock > now ? *clock : now) + UNWIND_INTERVAL;
    return true;
}

/* The caller is often a container of the standard library: memrec looks for who called that. */
static void *created(void *address, size_t size, uintptr_t caller)
{
    if (preload_thread.newest && preload_thread.newest[0] == (uintptr_t)address)
        preload_thread.new_is_malloc = true;
    if (size < UNWOUND_OBJECT || !address || !may_unwind())
        return wrapper_end(address, size, caller);
    struct callers callers = {{caller}, 0};
    _Unwind_Backtrace(add_caller, &callers);
    report_allocation_by(address, size, callers.addresses, callers.count ?: 1);
    return address;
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
        wrapper_begin();                                                            \
        void *address = next ? next(__VA_ARGS__) : allocate(size, alignment);       \
        if (!address && !next)                                                      \
            address = ((__typeof__(next))find_private(#name, CALLER))(__VA_ARGS__); \
        return created(address, size, CALLER);                                      \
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
