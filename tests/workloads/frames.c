/*
 * Walks the stack by the heap library's rules, through frames of many shapes, and compares the
 * result with libgcc's. It prints how many frames agreed, and fails at the first that does not.
 */
#include <alloca.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unwind.h>

#include "record/program/preload/frames.preload.c" /* NOLINT(bugprone-suspicious-include) */
#include "record/program/preload/stack.preload.c"  /* NOLINT(bugprone-suspicious-include) */

#define SHAPE static __attribute__((noinline)) int

enum {
    MOST_FRAMES = 64,
    FIBER_BYTES = 1 << 20,
};

static volatile int unknown = 100;
static int agreed;

/* With -DOLD_LIBC, there is no _dl_find_object. */
void *find_next(struct next *next)
{
#ifdef OLD_LIBC
    return next->function = NULL;
#else
    return next->function = dlsym(RTLD_NEXT, next->name);
#endif
}

struct trace {
    uintptr_t codes[MOST_FRAMES];
    int count;
};

static _Unwind_Reason_Code note(struct _Unwind_Context *context, void *argument)
{
    struct trace *trace = argument;
    trace->codes[trace->count] = _Unwind_GetIP(context);
    trace->count += trace->codes[trace->count] != 0;
    return trace->count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

SHAPE compare(void)
{
    struct trace expected = {0};
    _Unwind_Backtrace(note, &expected);
    int at = 1;
    for (struct frame frame = frame_here(); frame_step(&frame, frame_rule_at(frame.code)); at++)
        if (at == expected.count || frame.code != expected.codes[at])
            exit(1);
    if (at != expected.count)
        exit(2);
    agreed += at;
    return 0;
}

static int in_libc(const void *left, const void *right)
{
    return compare() + (left < right);
}

SHAPE calling_back(void)
{
    int numbers[4] = {0};
    qsort(numbers, 4, sizeof(*numbers), in_libc);
    return numbers[0];
}

SHAPE with_many_registers(void)
{
    int a = unknown, b = unknown, c = unknown, d = unknown, e = unknown, f = unknown, g = unknown;
    if (a == 1)
        return compare() + b;
    return (((((calling_back() * a ^ b) * c ^ d) * e ^ f) * g) ^ a) & 1;
}

SHAPE large(void)
{
    volatile char bytes[70000];
    bytes[unknown] = 0;
    return with_many_registers() + bytes[unknown];
}

SHAPE of_variable_size(int depth)
{
    volatile char *bytes = alloca((size_t)unknown * (size_t)depth + 1);
    *bytes = 0;
    return (depth ? of_variable_size(depth - 1) : large()) + *bytes;
}

static void *in_thread(void *argument)
{
    unknown += of_variable_size(3) & 0;
    return argument;
}

static void in_fiber(void)
{
    in_thread(NULL);
}

int main(void)
{
    pthread_t thread;
    in_thread(NULL);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);

    /* Reading past the top of this stack would be fatal. */
    static ucontext_t home, fiber;
    char *stack =
        mmap(NULL, 2UL * FIBER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + FIBER_BYTES, FIBER_BYTES, PROT_NONE);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_BYTES};
    fiber.uc_link = &home;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&home, &fiber);
    printf("%d\n", agreed);
    return 0;
}
