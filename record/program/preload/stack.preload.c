/* Tells the unwinder which addresses it can read without a fault. */
#include <errno.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/program/preload/frames.h"

enum {
    DEEPEST_STACK = 8 << 20,
    STACK_MARGIN = 256 << 10,
    NO_MASK_OPERATION = -1,
    KERNEL_MASK_BYTES = 8,
};

/* The part of the thread's own stack that is known so far. Unlike a fiber's, it stays mapped. */
static __thread struct {
    uintptr_t top, size;
} own_stack;

static bool has_filter;

/* The kernel reads the mask before it rejects the operation. */
static bool kernel_can_read(uintptr_t address)
{
    if (__atomic_load_n(&has_filter, __ATOMIC_RELAXED))
        return false;
    int saved = errno;
    bool can_read =
        syscall(SYS_rt_sigprocmask, NO_MASK_OPERATION, address, NULL, KERNEL_MASK_BYTES) &&
        errno == EINVAL;
    errno = saved;
    return can_read;
}

static void begin_stack(uintptr_t near_top)
{
    own_stack.size = 0;
    own_stack.top = (near_top | (SMALLEST_PAGE - 1)) + 1;
}

/* The kernel leaves these bytes above the main thread's frames. */
static __attribute__((constructor)) void begin_main_stack(void)
{
    begin_stack(getauxval(AT_RANDOM));
}

bool stack_is_readable(uintptr_t address)
{
    if (!own_stack.top)
        begin_stack((uintptr_t)&own_stack); /* glibc puts a thread's variables above its stack. */
    uintptr_t depth = own_stack.top - 1 - address, size = own_stack.size;
    while (depth < DEEPEST_STACK && depth >= size &&
           kernel_can_read(own_stack.top - size - SMALLEST_PAGE))
        own_stack.size = size += SMALLEST_PAGE;
    return depth < size || kernel_can_read(address);
}

void stack_prepare_for_filter(void)
{
    stack_is_readable((uintptr_t)__builtin_frame_address(0) - STACK_MARGIN);
    __atomic_store_n(&has_filter, true, __ATOMIC_RELAXED);
}
