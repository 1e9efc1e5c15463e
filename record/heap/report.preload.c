/* Writes allocation events to the channel. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#include "record/heap/preload.h"
#include "record/heap/protocol.h"

enum {
    CROWDED_CHUNKS = MEMREC_MOST_CHUNKS_ / 8 * 7,
};

__thread struct preload_thread preload_thread;
bool preload_uses_ticks;

/* Written before there are threads: by the constructor at the latest. */
static struct {
    uintptr_t start, end; /* Of the segment that holds malloc. */
    size_t (*usable_size)(const void *);
} allocator;

void *find_next(const char *name)
{
    int saved = errno;
    preload_thread.resolving = true;
    void *found = dlsym(RTLD_NEXT, name);
    if (!found)
        dlerror(); /* The failure is not the program's. */
    preload_thread.resolving = false;
    errno = saved;
    return found;
}

static int find_allocator(struct dl_phdr_info *binary, size_t size __attribute__((unused)),
                          void *function)
{
    for (int at = 0; at < binary->dlpi_phnum; at++) {
        const ElfW(Phdr) *segment = &binary->dlpi_phdr[at];
        uintptr_t start = binary->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)function - start < segment->p_memsz) {
            allocator.start = start;
            allocator.end = start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

bool is_in_allocator(uintptr_t address)
{
    if (!allocator.end && !preload_thread.resolving)
        dl_iterate_phdr(find_allocator, find_next("malloc"));
    return address >= allocator.start && address < allocator.end;
}

MEMREC_FAST_ void write_event(struct memrec_channel_ *channel, enum memrec_kind_ kind,
                              const uint64_t *values, uint32_t count, const uintptr_t *callers,
                              uint32_t caller_count)
{
    struct memrec_thread_ *thread = &memrec_thread_1_;
    uint64_t *words = memrec_reserve_(channel, thread, count + caller_count, MEMREC_LOST_LARGE_);
    preload_thread.newest = kind == MEMREC_ALLOCATE_ ? words : NULL;
    if (!words)
        return;
    for (uint32_t at = 0; at < count; at++)
        words[at] = values[at];
    for (uint32_t at = 0; at < caller_count; at++)
        words[count + at] = callers[at];
    memrec_publish_(channel, thread, kind, count + caller_count, memrec_now_());
}

/* False while the dynamic loader has yet to set the environment up. */
static __attribute__((noinline)) bool find_recorder(void)
{
    extern char **environ;
    if (!environ)
        return false;
    const char *text = getenv(HEAP_RECORDER_VARIABLE);
    int saved = errno;
    long pid = text ? strtol(text, NULL, 10) : 0;
    errno = saved;
    preload_uses_ticks = text && strstr(text, HEAP_TICKS_SUFFIX);
    if (pid > 0 && pid <= INT32_MAX)
        MEMREC_STORE_(memrec_switch_1_.recorder, (int32_t)pid);
    return true;
}

MEMREC_FAST_ struct memrec_channel_ *get_channel(void)
{
    static uint32_t greeted_serial;
    int32_t recorder = MEMREC_LOAD_(memrec_switch_1_.recorder);
    if (!recorder || (recorder < 0 && !find_recorder()))
        return NULL;
    struct memrec_channel_ *channel = memrec_get_channel_(MEMREC_MOST_CHUNKS_);
    if (channel && MEMREC_LOAD_(greeted_serial) != channel->serial) {
        MEMREC_STORE_(greeted_serial, channel->serial);
        write_event(channel, MEMREC_HEAP_, NULL, 0, NULL, 0);
    }
    return channel;
}

static inline bool is_crowded(struct memrec_channel_ *channel)
{
    return __builtin_expect(MEMREC_LOAD_(channel->claimed_count) > CROWDED_CHUNKS, 0);
}

static void lose_small(struct memrec_channel_ *channel)
{
    preload_thread.newest = NULL;
    memrec_lose_(channel, MEMREC_LOST_SMALL_);
}

MEMREC_FAST_ void report_start(const void *address, size_t size, const uintptr_t *callers,
                               uint32_t count)
{
    struct memrec_channel_ *channel = address ? get_channel() : NULL;
    if (!channel)
        return;
    if (is_crowded(channel) && size < HEAP_LARGE_OBJECT)
        lose_small(channel);
    else
        write_event(channel, MEMREC_ALLOCATE_, (uint64_t[]){(uintptr_t)address, size}, 2, callers,
                    count);
}

void *report_allocation(void *address, size_t size, uintptr_t caller)
{
    report_start(address, size, &caller, 1);
    return address;
}

void report_allocation_by(const void *address, size_t size, const uintptr_t *callers,
                          uint32_t count)
{
    report_start(address, size, callers, count);
}

MEMREC_FAST_ void report_end(enum memrec_kind_ kind, const void *address, bool is_from_malloc)
{
    struct memrec_channel_ *channel = address ? get_channel() : NULL;
    if (!channel)
        return;
    if (is_crowded(channel) && is_from_malloc && allocator.usable_size &&
        allocator.usable_size(address) < HEAP_LARGE_OBJECT)
        lose_small(channel);
    else
        write_event(channel, kind, (uint64_t[]){(uintptr_t)address}, 1, NULL, 0);
}

void report_free(const void *address, bool is_from_malloc)
{
    report_end(MEMREC_FREE_, address, is_from_malloc);
}

void report_resize(const void *address)
{
    report_end(MEMREC_RESIZE_, address, true);
}

static void report(enum memrec_kind_ kind, const uint64_t *values, uint32_t count)
{
    struct memrec_channel_ *channel = get_channel();
    if (channel)
        write_event(channel, kind, values, count, NULL, 0);
}

void report_restore(const void *address)
{
    report(MEMREC_RESTORE_, (uint64_t[]){(uintptr_t)address}, 1);
}

void report_map(const void *address, size_t size, uintptr_t caller)
{
    report(MEMREC_MAP_, (uint64_t[]){(uintptr_t)address, size, caller}, 3);
}

void report_unmap(const void *address, size_t size)
{
    report(MEMREC_UNMAP_, (uint64_t[]){(uintptr_t)address, size}, 2);
}

/*
 * Changing malloc's event costs less than a second one, and needs no state that an exception could
 * leave behind. The chunk is still this thread's, and memrec reads it milliseconds later.
 */
void *wrapper_end(void *address, size_t size, uintptr_t caller)
{
    uint64_t *newest = preload_thread.newest;
    if (newest && newest[0] == (uintptr_t)address)
        __atomic_store_n(&newest[2], caller, __ATOMIC_RELAXED);
    else
        report_allocation(address, size, caller);
    return address;
}

/* memrec names a child's inherited objects only once it knows that their ends will be reported. */
static void greet(void)
{
    get_channel();
}

static __attribute__((constructor)) void start(void)
{
    void *usable_size = find_next("malloc_usable_size");
    /* Only the allocator's own function can be given its pointers. */
    if (is_in_allocator((uintptr_t)usable_size))
        allocator.usable_size = (size_t(*)(const void *))usable_size;
    pthread_atfork(NULL, NULL, greet);
    greet();
}

/* AddressSanitizer would refuse to start behind another library. */
EXPORT const char *__asan_default_options(void); // NOLINT(bugprone-reserved-identifier,cert-dcl*)
const char *__asan_default_options(void)         // NOLINT(bugprone-reserved-identifier,cert-dcl*)
{
    return "verify_asan_link_order=0";
}
