/* Writes allocation events to the channel. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/program/preload/frames.h"
#include "record/program/preload/preload.h"

enum {
    CROWDED_CHUNKS = MEMREC_MOST_CHUNKS_ / 8 * 7,
    LINE_WORDS = 8,
    LOSSES_PER_CHECK = 1 << 18,
    LARGEST_PAGE = 64 << 10,
};

__thread struct preload_thread preload_thread;
bool preload_uses_ticks;
struct code_range preload_operator_new;

/* Written before there are threads: by the constructor at the latest. */
static struct {
    struct code_range code; /* Around malloc. */
    size_t (*usable_size)(const void *);
} allocator;

/* On entry, the range's start is the address to look for. */
static int find_segment(struct dl_phdr_info *binary, size_t size __attribute__((unused)),
                        void *argument)
{
    struct code_range *range = argument;
    for (int at = 0; at < binary->dlpi_phnum; at++) {
        const ElfW(Phdr) *header = &binary->dlpi_phdr[at];
        struct code_range segment = {binary->dlpi_addr + header->p_vaddr, header->p_memsz};
        if (header->p_type == PT_LOAD && code_range_holds(&segment, range->start)) {
            *range = segment;
            return 1;
        }
    }
    return 0;
}

struct code_range code_range_around(uintptr_t address)
{
    struct code_range range = {address, 0};
    dl_iterate_phdr(find_segment, &range);
    return range;
}

bool is_in_allocator(uintptr_t address)
{
    if (!allocator.code.size && !preload_thread.resolving)
        allocator.code = code_range_around((uintptr_t)NEXT(void *, "malloc"));
    return code_range_holds(&allocator.code, address);
}

/* A full channel may mean that memrec was killed. Then the process takes its memory back. */
static void check_recorder(struct memrec_channel_ *channel, enum memrec_loss_ loss)
{
    if (MEMREC_LOAD_(channel->losses[loss].count) % LOSSES_PER_CHECK != 1)
        return;
    int saved = errno;
    if (memrec_is_unrestricted_(channel->recorder)) {
        long fd = memrec_dial_(channel->recorder);
        if (fd >= 0) {
            MEMREC_CALL_(close, fd, 0, 0, 0, 0);
        } else if (errno == ECONNREFUSED) {
            MEMREC_STORE_(channel->closed, 1);
            madvise((char *)channel + LARGEST_PAGE,
                    memrec_channel_size_(channel->chunk_count) - LARGEST_PAGE, MADV_REMOVE);
        }
    }
    errno = saved;
}

MEMREC_FAST_ void write_event(struct memrec_channel_ *channel, enum memrec_kind_ kind,
                              const uint64_t *values, uint32_t count)
{
    struct memrec_thread_ *thread = &memrec_thread_1_;
    uint64_t *words = memrec_reserve_(channel, thread, count, MEMREC_LOST_LARGE_);
    if (!words) {
        check_recorder(channel, MEMREC_LOST_LARGE_);
        return;
    }
    for (uint32_t at = 0; at < count; at++)
        words[at] = values[at];
    memrec_publish_(channel, thread, kind, count, event_time(memrec_now_()));
}

/* False while the dynamic loader has yet to set the environment up. */
static bool find_recorder(void)
{
    if (!environ)
        return false;
    const char *text = getenv(HEAP_RECORDER_VARIABLE);
    long pid = text ? memrec_parse_(&text) : 0;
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
    if (!channel && memrec_process_1_.newest && !MEMREC_LOAD_(*memrec_process_1_.current))
        MEMREC_STORE_(memrec_process_1_.newest->child_gave_up, 1);
    return channel;
}

void report_no_more(void)
{
    struct memrec_channel_ *channel = get_channel();
    MEMREC_STORE_(memrec_switch_1_.recorder, 0);
    if (!channel)
        return;
    write_event(channel, MEMREC_HEAP_OFF_, NULL, 0);
    preload_thread.channel = NULL;
}

static bool is_small(enum memrec_kind_ kind, const uint64_t *values)
{
    if (kind == MEMREC_ALLOCATE_)
        return values[1] < HEAP_LARGE_OBJECT;
    return (kind == MEMREC_FREE_ || kind == MEMREC_RESIZE_) && allocator.usable_size &&
           allocator.usable_size((const void *)values[0]) < HEAP_LARGE_OBJECT;
}

void report(enum memrec_kind_ kind, const uint64_t *values, uint32_t count)
{
    const struct memrec_thread_ *thread = &memrec_thread_1_;
    const struct memrec_chunk_ *old_chunk = thread->chunk;
    preload_thread.channel = NULL;
    struct memrec_channel_ *channel = get_channel();
    if (!channel)
        return;
    bool is_crowded = MEMREC_LOAD_(channel->claimed_count) > CROWDED_CHUNKS;
    if (is_crowded && is_small(kind, values)) {
        memrec_lose_(channel, MEMREC_LOST_SMALL_);
        check_recorder(channel, MEMREC_LOST_SMALL_);
    } else {
        write_event(channel, kind, values, count);
    }
    if (is_crowded || !preload_uses_ticks || !thread->chunk ||
        thread->serial != memrec_serial_(channel))
        return;
    preload_thread.channel = channel;
    for (uint32_t at = 0; thread->chunk != old_chunk && at < PREFETCHED_WORDS; at += LINE_WORDS)
        prefetch_word(thread->chunk, at);
}

/* Apart, so that its caller needs no stack frame. */
static __attribute__((noinline)) void *report_allocation_slowly(void *address, size_t size,
                                                                uintptr_t caller)
{
    report(MEMREC_ALLOCATE_, (uint64_t[]){(uintptr_t)address, size, caller}, 3);
    return address;
}

void *report_allocation(void *address, size_t size, uintptr_t caller)
{
    if (preload_thread.is_wrapped) {
        preload_thread.is_wrapped = false;
        return address;
    }
    if (!address ||
        report_quickly(MEMREC_ALLOCATE_, (uint64_t[]){(uintptr_t)address, size, caller}, 3))
        return address;
    return report_allocation_slowly(address, size, caller);
}

/* The caller may be a wrapper or an operator new, and its caller a container: memrec looks past
 * those. */
void *report_with_callers(void *address, size_t size, uintptr_t caller)
{
    struct memrec_channel_ *channel = quick_channel() ?: get_channel();
    bool is_large = size >= HEAP_LARGE_OBJECT;
    if (preload_thread.is_wrapped || !address || !channel ||
        (!is_large && heap_has_hint(channel, caller)))
        return report_allocation(address, size, caller);
    uint64_t values[MEMREC_MOST_WORDS_];
    values[0] = (uintptr_t)address;
    values[1] = size;
    values[2] = caller;
    uint32_t count = 2 + find_callers(channel, values + 2, is_large);
    if (!report_quickly(MEMREC_ALLOCATE_, values, count))
        report(MEMREC_ALLOCATE_, values, count);
    return address;
}

/* memrec names a child's inherited objects only once it knows that their ends will be reported. */
static void greet(void)
{
    get_channel();
}

/* pthread_atfork would link to a symbol that only glibc has, and a musl program would not start. */
static void greet_after_forks(void)
{
    typedef void (*handler)(void);
    typedef int (*registrar)(handler prepare, handler parent, handler child, void *library);
    registrar add = NEXT(registrar, "__register_atfork") ?: NEXT(registrar, "pthread_atfork");
    if (add)
        add(NULL, NULL, greet, NULL);
}

/* Empty where the C library cannot tell a symbol's size. */
static struct code_range function_range(uintptr_t start)
{
    __typeof__(&dladdr1) describe = NEXT_OF(dladdr1);
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (describe && start)
        describe((void *)start, &info, (void **)&symbol, RTLD_DL_SYMENT);
    return (struct code_range){start, symbol ? symbol->st_size : 0};
}

/* The names of its dynamic symbols are in the segment that has its headers. */
static bool executable_uses_new(void)
{
    struct code_range headers = code_range_around(getauxval(AT_PHDR));
    return memmem((const void *)headers.start, headers.size, "_Znwm", sizeof("_Znwm"));
}

static void find_operator_new(void)
{
    uintptr_t found = (uintptr_t)dlsym(RTLD_DEFAULT, "_Znwm");
    forget_dlerror();
    preload_operator_new = function_range(found);
    struct memrec_channel_ *channel = get_channel();
    if (channel && is_in_allocator(found) && executable_uses_new())
        MEMREC_STORE_(channel->misses_new, 1);
}

static __attribute__((constructor)) void start(void)
{
    void *usable_size = NEXT(void *, "malloc_usable_size");
    /* Only the allocator's own function can be given its pointers. */
    if (is_in_allocator((uintptr_t)usable_size))
        allocator.usable_size = (size_t(*)(const void *))usable_size;
    greet_after_forks();
    greet();
    find_operator_new();
    wipe_stack();
}

/* AddressSanitizer would refuse to start behind another library. */
EXPORT const char *__asan_default_options(void); // NOLINT(bugprone-reserved-identifier,cert-dcl*)
const char *__asan_default_options(void)         // NOLINT(bugprone-reserved-identifier,cert-dcl*)
{
    return "verify_asan_link_order=0";
}
