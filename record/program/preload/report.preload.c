/* Writes allocation events to the channel. */
#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#include "record/program/preload/preload.h"

enum {
    CROWDED_CHUNKS = MEMREC_MOST_CHUNKS_ / 8 * 7,
    LINE_WORDS = 8,
};

__thread struct preload_thread preload_thread;
bool preload_uses_ticks;

/* Written before there are threads: by the constructor at the latest. */
static struct {
    uintptr_t start, end; /* Of the segment that holds malloc. */
    size_t (*usable_size)(const void *);
} allocator;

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
        dl_iterate_phdr(find_allocator, NEXT(void *, "malloc"));
    return address >= allocator.start && address < allocator.end;
}

MEMREC_FAST_ void write_event(struct memrec_channel_ *channel, enum memrec_kind_ kind,
                              const uint64_t *values, uint32_t count)
{
    struct memrec_thread_ *thread = &memrec_thread_1_;
    uint64_t *words = memrec_reserve_(channel, thread, count, MEMREC_LOST_LARGE_);
    if (!words)
        return;
    for (uint32_t at = 0; at < count; at++)
        words[at] = values[at];
    memrec_publish_(channel, thread, kind, count, event_time(memrec_now_()));
}

/* False while the dynamic loader has yet to set the environment up. */
static bool find_recorder(void)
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

static struct memrec_channel_ *get_channel(void)
{
    static uint32_t greeted_serial;
    int32_t recorder = MEMREC_LOAD_(memrec_switch_1_.recorder);
    if (!recorder || (recorder < 0 && !find_recorder()))
        return NULL;
    struct memrec_channel_ *channel = memrec_get_channel_(MEMREC_MOST_CHUNKS_);
    if (channel && MEMREC_LOAD_(greeted_serial) != channel->serial) {
        MEMREC_STORE_(greeted_serial, channel->serial);
        write_event(channel, MEMREC_HEAP_, NULL, 0);
    }
    return channel;
}

static bool is_small(enum memrec_kind_ kind, const uint64_t *values, bool is_from_malloc)
{
    if (kind == MEMREC_ALLOCATE_)
        return values[1] < HEAP_LARGE_OBJECT;
    return is_from_malloc && allocator.usable_size &&
           allocator.usable_size((const void *)values[0]) < HEAP_LARGE_OBJECT;
}

void report(enum memrec_kind_ kind, const uint64_t *values, uint32_t count, bool is_from_malloc)
{
    const struct memrec_thread_ *thread = &memrec_thread_1_;
    const struct memrec_chunk_ *old_chunk = thread->chunk;
    preload_thread.channel = NULL;
    struct memrec_channel_ *channel = get_channel();
    if (!channel)
        return;
    bool is_crowded = MEMREC_LOAD_(channel->claimed_count) > CROWDED_CHUNKS;
    if (is_crowded && is_small(kind, values, is_from_malloc))
        memrec_lose_(channel, MEMREC_LOST_SMALL_);
    else
        write_event(channel, kind, values, count);
    if (is_crowded || !preload_uses_ticks || !thread->chunk || thread->serial != channel->serial)
        return;
    preload_thread.channel = channel;
    for (uint32_t at = 0; thread->chunk != old_chunk && at < PREFETCHED_WORDS; at += LINE_WORDS)
        prefetch_word(thread->chunk, at);
}

/* Apart, so that its caller needs no stack frame. */
static __attribute__((noinline)) void *report_allocation_slowly(void *address, size_t size,
                                                                uintptr_t caller)
{
    report(MEMREC_ALLOCATE_, (uint64_t[]){(uintptr_t)address, size, caller}, 3, false);
    return address;
}

void *report_allocation(void *address, size_t size, uintptr_t caller)
{
    if (preload_thread.is_wrapped) {
        preload_thread.is_wrapped = false;
        preload_thread.unreported = address;
        return address;
    }
    if (!address ||
        report_quickly(MEMREC_ALLOCATE_, (uint64_t[]){(uintptr_t)address, size, caller}, 3))
        return address;
    return report_allocation_slowly(address, size, caller);
}

/* The caller is often a container of the standard library: memrec looks for who called that. */
void *report_new(void *address, size_t size, uintptr_t caller)
{
    struct memrec_channel_ *channel = quick_channel() ?: get_channel();
    if (preload_thread.is_wrapped || !address || !channel || heap_has_hint(channel, caller))
        return report_allocation(address, size, caller);
    uint64_t values[MEMREC_MOST_WORDS_];
    values[0] = (uintptr_t)address;
    values[1] = size;
    values[2] = caller;
    uint32_t count = 2 + find_callers(channel, values + 2);
    if (!report_quickly(MEMREC_ALLOCATE_, values, count))
        report(MEMREC_ALLOCATE_, values, count, false);
    return address;
}

/* memrec names a child's inherited objects only once it knows that their ends will be reported. */
static void greet(void)
{
    get_channel();
}

static __attribute__((constructor)) void start(void)
{
    void *usable_size = NEXT(void *, "malloc_usable_size");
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
