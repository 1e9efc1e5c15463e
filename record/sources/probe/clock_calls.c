#include "record/sources/probe/clock_calls.h"

#include <dlfcn.h>
#include <glib.h>
#include <string.h>

#include "arch/x86_64/uop_registers.h"
#include "record/sources/probe/protocol.h"

enum {
    NS_PER_SECOND = 1000000000,
    PAGE_BYTES = 4096,
    COMPARED_BYTES = 32,
};

enum clock_function {
    CLOCK_GETTIME,
    GETTIMEOFDAY,
    TIME,
    CLOCK_FUNCTIONS,
};

/* All 64-bit processes have the same vDSO, so memrec's own serves to recognise it. */
static void *find_own_functions(void *found)
{
    static const char *const names[CLOCK_FUNCTIONS] = {"__vdso_clock_gettime",
                                                       "__vdso_gettimeofday", "__vdso_time"};
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    for (unsigned i = 0; vdso && i < CLOCK_FUNCTIONS; i++)
        ((const void **)found)[i] = dlsym(vdso, names[i]);
    return found;
}

/* CLOCK_FUNCTIONS if it is none of them. */
static enum clock_function recognise(const uint8_t *code, uint64_t address)
{
    static GOnce once = G_ONCE_INIT;
    static const void *storage[CLOCK_FUNCTIONS];
    const void *const *own = g_once(&once, find_own_functions, storage);
    for (unsigned i = 0; i < CLOCK_FUNCTIONS; i++) {
        if (own[i] && (uintptr_t)own[i] % PAGE_BYTES == address % PAGE_BYTES &&
            !memcmp(own[i], code, COMPARED_BYTES))
            return i;
    }
    return CLOCK_FUNCTIONS;
}

/* Stores the seconds of register `ns` at `pointer`, and leaves them in the result register. */
static void store_seconds(struct lifted *lifted, unsigned ns, unsigned pointer)
{
    lifted_emit(lifted, UOP_DIVIDE, 8, X86_AX, ns, UOP_ZERO, NS_PER_SECOND);
    lifted_emit(lifted, UOP_STORE, 8, X86_AX, pointer, UOP_ZERO, 0);
}

/* Fills a struct timespec or timeval, and makes the result 0. */
static void store_time(struct lifted *lifted, unsigned ns, unsigned pointer, unsigned ns_per_unit)
{
    store_seconds(lifted, ns, pointer);
    lifted_emit(lifted, UOP_MULTIPLY, 8, UOP_T1, X86_AX, UOP_ZERO, NS_PER_SECOND);
    lifted_emit(lifted, UOP_SUB, 8, UOP_T1, ns, UOP_T1, 0);
    lifted_emit(lifted, UOP_DIVIDE, 8, UOP_T1, UOP_T1, UOP_ZERO, ns_per_unit);
    lifted_emit(lifted, UOP_STORE, 8, UOP_T1, pointer, UOP_ZERO, 8);
    lifted_emit(lifted, UOP_ADDRESS, 8, X86_AX, UOP_ZERO, UOP_ZERO, 0);
}

bool clock_call_lift(const uint8_t *code, size_t size, uint64_t address, struct lifted *lifted)
{
    enum clock_function function =
        size >= COMPARED_BYTES ? recognise(code, address) : CLOCK_FUNCTIONS;
    if (function == CLOCK_FUNCTIONS)
        return false;
    *lifted = (struct lifted){.address = address, .length = 8, .flow = FLOW_RETURN};
    if (function == CLOCK_GETTIME) {
        /* CLOCK_REALTIME is 0. Every other clock is taken to be the monotonic one. */
        lifted_emit(lifted, UOP_AND, 4, UOP_SINK, X86_DI, X86_DI, 0)->flags = UOP_IS_ZERO;
        lifted_emit(lifted, UOP_SELECT, 8, UOP_T0, PROBE_MONOTONIC_NS, PROBE_REAL_TIME_NS, 0)
            ->condition = UOP_IF_EQUAL;
        store_time(lifted, UOP_T0, X86_SI, 1);
    } else if (function == GETTIMEOFDAY) {
        store_time(lifted, PROBE_REAL_TIME_NS, X86_DI, 1000);
    } else {
        store_seconds(lifted, PROBE_REAL_TIME_NS, X86_DI);
    }
    lifted_emit(lifted, UOP_LOAD, 8, UOP_T0, X86_SP, UOP_ZERO, 0);
    lifted_emit(lifted, UOP_ADDRESS, 8, X86_SP, X86_SP, UOP_ZERO, 8);
    lifted_emit(lifted, UOP_JUMP, 8, UOP_SINK, UOP_T0, UOP_ZERO, 0);
    return true;
}
