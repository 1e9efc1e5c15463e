/*
 * memrec.h: names regions of a C or C++ program for memrec. There is nothing to link.
 *
 *     memrec_begin("load");        {
 *     load();                          MEMREC_REGION("solve"); // Ends with the block.
 *     memrec_end();                    solve();
 *                                  }
 *
 * Regions nest and belong to a thread. The name is copied, up to 63 bytes. While nothing records, a
 * marker is one load and one branch. With MEMREC_DISABLE defined, or anywhere but on 64-bit Linux,
 * it is nothing at all. Names that end in an underscore are private.
 *
 * The header connects to memrec before main. After that a marker makes no system call, in any
 * thread or forked child, so the program may install a seccomp filter.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef MEMREC_H
#define MEMREC_H

#if defined(MEMREC_DISABLE) || !defined(__linux__) || !defined(__LP64__) || !defined(__GNUC__) || \
    !(defined(__x86_64__) || defined(__aarch64__) || defined(__powerpc64__))

#define memrec_begin(name) ((void)sizeof(name))
#define memrec_end() ((void)0)
#define MEMREC_REGION(name) ((void)sizeof(name))

#else

/* The program's choice of warnings is not for this file. */
#ifndef MEMREC_CHECK_HEADER_
#pragma GCC system_header
#endif

#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The channel, which also serves memrec --heap. A recorded process makes a pool of chunks in shared
 * memory and passes it to memrec's socket. A thread claims a chunk and appends events to it; memrec
 * reads them and frees the chunk. Nothing waits: with no free chunk, an event is counted as lost.
 * The executable and each shared library have a channel of their own. A forked child goes on using
 * its parent's channel for markers, and makes a new one for allocations.
 */

/* An abstract socket; memrec's pid follows. 1 is the layout's version. */
#define MEMREC_SOCKET_ "memrec-1-"
#define MEMREC_SECTION_ ".memrec1"       /* Holds the struct memrec_switch_. */
#define MEMREC_STATE_SECTION_ ".memrec2" /* Only in binaries that connect before main. */
#define MEMREC_MAGIC_ UINT64_C(0x9d31636572d36d65)

enum {
    MEMREC_CHUNK_WORDS_ = 2047,
    MEMREC_MOST_CHUNKS_ = 16384,
    MEMREC_SEALED_ = 1 << 30,
    MEMREC_NAME_WORDS_ = 8,
    MEMREC_MOST_WORDS_ = 15,
    MEMREC_TIME_SHIFT_ = 8,
    MEMREC_KIND_SHIFT_ = 4,
    MEMREC_TRIALS_ = 31
};

/* An event is a word (time since the channel's start, kind, count) and then `count` more. */
enum memrec_kind_ {
    MEMREC_BEGIN_,      /* The name, padded with zeros. */
    MEMREC_TRIAL_,      /* The same, for an empty region that measures the markers. */
    MEMREC_END_,        /* Nothing. */
    MEMREC_HEAP_,       /* Nothing: from now on the process reports its allocations. */
    MEMREC_ALLOCATE_,   /* Address, size, and return addresses from the innermost. */
    MEMREC_FREE_,       /* Address. */
    MEMREC_RESIZE_,     /* Address: the same, unless the thread's MEMREC_RESTORE_ follows. */
    MEMREC_RESTORE_,    /* Address: realloc failed. */
    MEMREC_MAP_,        /* Address, size, return address. */
    MEMREC_UNMAP_,      /* Address, size. */
    MEMREC_LOSS_,       /* Made by memrec: enum memrec_loss_, the last loss's time, how many. */
    MEMREC_HEAP_OFF_,   /* Nothing: the process reports no more allocations. */
    MEMREC_MARKERS_,    /* Nothing: the channel is for markers. */
    MEMREC_MARKERS_OFF_ /* Nothing: the process reports no more markers. */
};

enum memrec_loss_ {
    MEMREC_LOST_MARKER_,
    MEMREC_LOST_SMALL_, /* An event about a small object. */
    MEMREC_LOST_LARGE_,
    MEMREC_LOSSES_
};

struct memrec_chunk_ {
    uint32_t tid;
    uint32_t used; /* Words, with MEMREC_SEALED_ once the thread has moved on. */
    uint64_t words[MEMREC_CHUNK_WORDS_];
};

/* It takes the place of a chunk, and the chunks follow. */
struct memrec_channel_ {
    uint64_t start_time;
    uint32_t pid;
    int32_t recorder;
    uint32_t serial;
    uint32_t chunk_count; /* A multiple of 64. */
    uint32_t uses_ticks;  /* Times are x86's counter, and not CLOCK_MONOTONIC's nanoseconds. */
    uint32_t closed;
    uint32_t claimed_count;
    uint64_t claimed[MEMREC_MOST_CHUNKS_ / 64] __attribute__((aligned(128)));
    struct {
        uint64_t first_time; /* memrec sets it to 0 when it takes note. */
        uint64_t last_time;
        uint64_t count;
    } losses[MEMREC_LOSSES_];
    int64_t clock_offset;   /* What the process's time namespace adds to its times. */
    uint32_t child_gave_up; /* A forked child could not make a channel of its own. */
    uint32_t misses_new;    /* The allocator has an operator new that does not call malloc. */
    uint32_t recorder_lock; /* A robust futex, which the kernel marks if memrec is killed. */
};

/*
 * To record a running process, memrec writes its pid to `guest`, and then to `recorder` unless that
 * is another's or still -1. So a memrec that started the process always comes first.
 */
struct memrec_switch_ {
    uint64_t magic;
    int32_t recorder; /* 0 for none; -1 until the ancestors have been looked at. */
    int32_t guest;
};

static __inline__ struct memrec_chunk_ *memrec_chunk_at_(struct memrec_channel_ *channel,
                                                         uint32_t index)
{
    return (struct memrec_chunk_ *)channel + 1 + index;
}

static __inline__ size_t memrec_channel_size_(uint32_t chunk_count)
{
    return (chunk_count + (size_t)1) * sizeof(struct memrec_chunk_);
}

static __inline__ uint64_t memrec_head_(const struct memrec_channel_ *channel,
                                        enum memrec_kind_ kind, uint32_t count, uint64_t time)
{
    return (time - channel->start_time) << MEMREC_TIME_SHIFT_ |
           (uint64_t)kind << MEMREC_KIND_SHIFT_ | count;
}

static __inline__ uint64_t memrec_ticks_(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

#ifndef MEMREC_LAYOUT_ONLY_

/*
 * Strict C hides most of Linux, and a header cannot choose the program's feature macros. So it
 * declares what it needs itself. The numbers are the kernel's, on the three architectures above.
 */
extern long memrec_libc_syscall_(long, ...) __asm__("syscall");
extern int memrec_libc_clock_(int, long *) __asm__("clock_gettime");
extern uintptr_t memrec_libc_self_(void) __asm__("pthread_self");
extern int memrec_libc_cpu_clock_(uintptr_t, int *) __asm__("pthread_getcpuclockid")
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#define MEMREC_MAY_LACK_THREADS_
    __attribute__((weak)) /* It is in libpthread. */
#endif
    ;

enum {
    MEMREC_CLOCK_MONOTONIC_ = 1,
    MEMREC_AT_FDCWD_ = -100,
    MEMREC_O_CLOEXEC_ = 02000000,
    MEMREC_AF_UNIX_ = 1,
    MEMREC_SOCK_STREAM_NONBLOCK_ = 1 | 04000,
    MEMREC_SOL_SOCKET_ = 1,
    MEMREC_SCM_RIGHTS_ = 1,
#ifdef __powerpc64__
    MEMREC_SO_PEERCRED_ = 21,
#else
    MEMREC_SO_PEERCRED_ = 17,
#endif
    MEMREC_MSG_NOSIGNAL_ = 0x4000,
    MEMREC_MFD_CLOEXEC_SEALING_ = 1 | 2,
    MEMREC_F_ADD_SEALS_ = 1033,
    MEMREC_F_SEAL_SHRINK_ = 2,
    MEMREC_RLIMIT_FSIZE_ = 1,
    MEMREC_PROT_READ_WRITE_ = 1 | 2,
    MEMREC_MAP_SHARED_ = 1,
    MEMREC_MAP_PRIVATE_ANONYMOUS_ = 2 | 0x20,
    MEMREC_MADV_DONTDUMP_ = 16,
    MEMREC_MADV_WIPEONFORK_ = 18,
    MEMREC_FUTEX_OWNER_DIED_ = 0x40000000,
    MEMREC_PR_SET_SECCOMP_ = 22,
    MEMREC_SECCOMP_MODE_STRICT_ = 1,
    MEMREC_PR_GET_TSC_ = 25,
    MEMREC_PR_SET_TSC_ = 26,
    MEMREC_PR_TSC_SIGSEGV_ = 2
};

#define MEMREC_CALL_(name, a, b, c, d, e) \
    memrec_libc_syscall_(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), 0L)
#define MEMREC_LOAD_(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define MEMREC_STORE_(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define MEMREC_SWAP_IF_(place, expected, value) \
    __atomic_compare_exchange_n(&(place), &(expected), value, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
#define MEMREC_FAST_ static __inline__ __attribute__((always_inline))
#define MEMREC_SLOW_ static __attribute__((noinline, unused))
#define MEMREC_ONE_PER_BINARY_ __attribute__((weak, visibility("hidden")))

struct memrec_process_ {
    struct memrec_channel_ **current; /* In a page that a fork wipes. */
    struct memrec_channel_ *newest;   /* After a fork, the parent's. */
    uint32_t serial;
    uint32_t measured_serial; /* The channel in which the markers were last measured. */
};

struct memrec_state_ {
    uint32_t forks;         /* Changes in a child that takes over its parent's channel. */
    uint32_t is_restricted; /* The process was seen to give up system calls, or the clock. */
};

struct memrec_thread_ {
    struct memrec_chunk_ *chunk; /* NULL for none. */
    uint64_t last_time;
    uint32_t serial; /* memrec_serial_ of the chunk's channel. */
    uint32_t used;
    uint32_t tid;
    volatile int busy; /* Set while an event is written, for the sake of signal handlers. */
};

extern struct memrec_switch_ memrec_switch_1_;
extern struct memrec_process_ memrec_process_1_;
extern struct memrec_state_ memrec_state_1_;
extern __thread struct memrec_thread_ memrec_thread_1_;
MEMREC_ONE_PER_BINARY_ __attribute__((
    section(MEMREC_SECTION_))) struct memrec_switch_ memrec_switch_1_ = {MEMREC_MAGIC_, -1, 0};
MEMREC_ONE_PER_BINARY_ struct memrec_process_ memrec_process_1_ = {NULL, NULL, 0, 0};
MEMREC_ONE_PER_BINARY_
__attribute__((section(MEMREC_STATE_SECTION_))) struct memrec_state_ memrec_state_1_ = {0, 0};
MEMREC_ONE_PER_BINARY_ __thread struct memrec_thread_ memrec_thread_1_ = {NULL, 0, 0, 0, 0, 0};

#ifndef MEMREC_USES_TICKS_
#define MEMREC_USES_TICKS_ 0
#endif

MEMREC_FAST_ uint64_t memrec_now_(void)
{
    long now[2];
    if (MEMREC_USES_TICKS_)
        return memrec_ticks_();
    memrec_libc_clock_(MEMREC_CLOCK_MONOTONIC_, now);
    return (uint64_t)now[0] * 1000000000 + (uint64_t)now[1];
}

/* Writes the text and then the number; returns their end. */
MEMREC_SLOW_ char *memrec_format_(char *out, const char *text, long number)
{
    long scale = 1;
    while (*text)
        *out++ = *text++;
    while (number / scale >= 10)
        scale *= 10;
    for (; scale; scale /= 10)
        *out++ = (char)('0' + number / scale % 10);
    return out;
}

/* Reads a decimal number that may follow blanks, and moves `*text` past it. */
MEMREC_SLOW_ long memrec_parse_(const char **text)
{
    const char *at = *text;
    long number = 0, sign = 1;
    for (; *at == ' ' || *at == '\t' || *at == '-'; at++)
        sign = *at == '-' ? -1 : sign;
    for (; *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (*at - '0');
    *text = at;
    return sign * number;
}

enum {
    MEMREC_LINE_SIZE_ = 64
};

/*
 * Finds the line that starts with `label` in a file, and returns what follows the label, within
 * `line`. That is "" if there is no such line, and NULL if the file cannot be read. It makes only
 * system calls that the dynamic loader makes too.
 */
MEMREC_SLOW_ const char *memrec_find_line_(const char *path, const char *label, char *line)
{
    char block[512];
    long fd = MEMREC_CALL_(openat, MEMREC_AT_FDCWD_, path, MEMREC_O_CLOEXEC_, 0, 0), size, at;
    size_t length = 0;
    const char *found = NULL;
    if (fd < 0)
        return NULL;
    do {
        size = MEMREC_CALL_(read, fd, block, sizeof(block), 0, 0);
        for (at = 0; at < size && !found; at++) {
            if (block[at] == '\n') {
                line[length] = 0;
                length = 0;
                found = strncmp(line, label, strlen(label)) ? NULL : line + strlen(label);
            } else if (length + 1 < MEMREC_LINE_SIZE_) {
                line[length++] = block[at];
            }
        }
    } while (size > 0 && !found);
    MEMREC_CALL_(close, fd, 0, 0, 0, 0);
    return found || size < 0 ? found : "";
}

/* The nearest ancestor that is memrec, or 0. This way memrec leaves the environment alone. */
MEMREC_SLOW_ int32_t memrec_find_ancestor_(void)
{
    char path[40] = "/proc/self/stat", line[MEMREC_LINE_SIZE_];
    long pid = 0;
    do {
        const char *at = memrec_find_line_(path, "", line); /* "PID (NAME) STATE PARENT ..." */
        if (at && pid && strstr(at, " (memrec) "))
            return (int32_t)pid;
        at = at ? strrchr(at, ')') : NULL;
        if (!at || strlen(at) < sizeof(") S "))
            break;
        at += sizeof(") S") - 1;
        pid = memrec_parse_(&at);
        memcpy(memrec_format_(path, "/proc/", pid), "/stat", sizeof("/stat"));
    } while (pid > 0);
    return 0;
}

/* How many seccomp filters a status file shows; -1 if it does not say, as before Linux 5.9. */
MEMREC_SLOW_ long memrec_count_filters_(const char *path)
{
    char line[MEMREC_LINE_SIZE_];
    const char *text = memrec_find_line_(path, "Seccomp:", line);
    if (text && !memrec_parse_(&text))
        return 0;
    text = text ? memrec_find_line_(path, "Seccomp_filters:", line) : NULL;
    return text && *text ? memrec_parse_(&text) : -1;
}

/*
 * Whether the thread may make a channel: a seccomp filter can kill it for any system call. Filters
 * are inherited and never removed, so one that has as many as memrec has only memrec's own, such as
 * a container's.
 */
MEMREC_SLOW_ int memrec_is_unrestricted_(int32_t recorder)
{
    char path[40];
    int counter_mode = 0;
    long filters = MEMREC_LOAD_(memrec_state_1_.is_restricted)
                       ? -1
                       : memrec_count_filters_("/proc/thread-self/status");
    memcpy(memrec_format_(path, "/proc/", recorder), "/status", sizeof("/status"));
    if (filters < 0 || (filters && filters != memrec_count_filters_(path)))
        return 0;
    MEMREC_CALL_(prctl, MEMREC_PR_GET_TSC_, &counter_mode, 0, 0, 0);
    return counter_mode != MEMREC_PR_TSC_SIGSEGV_;
}

/* Samples have the machine's CLOCK_MONOTONIC, to which a time namespace adds this much. */
MEMREC_SLOW_ int64_t memrec_clock_offset_(void)
{
    char line[MEMREC_LINE_SIZE_];
    const char *text = memrec_find_line_("/proc/self/timens_offsets", "monotonic", line);
    int64_t seconds = text ? memrec_parse_(&text) : 0;
    return seconds * 1000000000 + (text ? memrec_parse_(&text) : 0);
}

/* A connected socket, or -1. Anyone can take an abstract name: only root and we are trusted. */
MEMREC_SLOW_ long memrec_dial_(int32_t recorder)
{
    struct {
        uint16_t family;
        char path[32];
    } address = {MEMREC_AF_UNIX_, {0}};
    uint32_t peer[3] = {0, 0, 0}, peer_size = sizeof(peer); /* pid, uid, gid */
    long size = memrec_format_(address.path + 1, MEMREC_SOCKET_, recorder) - (char *)&address;
    long fd = MEMREC_CALL_(socket, MEMREC_AF_UNIX_,
                           MEMREC_SOCK_STREAM_NONBLOCK_ | MEMREC_O_CLOEXEC_, 0, 0, 0);
    if (fd < 0)
        return -1;
    if (!MEMREC_CALL_(connect, fd, &address, size, 0, 0) &&
        !MEMREC_CALL_(getsockopt, fd, MEMREC_SOL_SOCKET_, MEMREC_SO_PEERCRED_, peer, &peer_size) &&
        (!peer[1] || peer[1] == MEMREC_CALL_(geteuid, 0, 0, 0, 0, 0)))
        return fd;
    MEMREC_CALL_(close, fd, 0, 0, 0, 0);
    return -1;
}

MEMREC_SLOW_ int memrec_send_(long socket_fd, long fd)
{
    struct {
        const char *base;
        size_t size;
    } data = {"", 1};
    struct {
        size_t size;
        int level, type, fd, padding;
    } control = {sizeof(size_t) + 3 * sizeof(int), MEMREC_SOL_SOCKET_, MEMREC_SCM_RIGHTS_, 0, 0};
    uintptr_t message[7] = {0, 0, 0, 1, 0, sizeof(control), 0}; /* struct msghdr */
    control.fd = (int)fd;
    message[2] = (uintptr_t)&data;
    message[4] = (uintptr_t)&control;
    return MEMREC_CALL_(sendmsg, socket_fd, message, MEMREC_MSG_NOSIGNAL_, 0, 0) == 1;
}

MEMREC_SLOW_ void *memrec_map_(size_t size, int flags, long fd, int advice)
{
    long address = MEMREC_CALL_(mmap, 0, size, MEMREC_PROT_READ_WRITE_, flags, fd);
    if (address == -1)
        return NULL;
    if (!MEMREC_CALL_(madvise, address, size, advice, 0, 0))
        return (void *)address;
    MEMREC_CALL_(munmap, address, size, 0, 0, 0);
    return NULL;
}

/* Makes the file `fd` a channel. Its pages cost nothing until they are used. */
MEMREC_SLOW_ struct memrec_channel_ *memrec_make_channel_(long fd, int32_t recorder,
                                                          uint32_t chunk_count)
{
    size_t size = memrec_channel_size_(chunk_count);
    uint64_t limits[2] = {0, 0};
    struct memrec_channel_ *channel;
    /* Growing a file past this limit would kill the process. */
    MEMREC_CALL_(prlimit64, 0, MEMREC_RLIMIT_FSIZE_, 0, limits, 0);
    if (limits[0] < size || MEMREC_CALL_(ftruncate, fd, size, 0, 0, 0) ||
        MEMREC_CALL_(fcntl, fd, MEMREC_F_ADD_SEALS_, MEMREC_F_SEAL_SHRINK_, 0, 0))
        return NULL;
    channel =
        (struct memrec_channel_ *)memrec_map_(size, MEMREC_MAP_SHARED_, fd, MEMREC_MADV_DONTDUMP_);
    if (channel) {
        channel->start_time = memrec_now_();
        channel->pid = (uint32_t)MEMREC_CALL_(getpid, 0, 0, 0, 0, 0);
        channel->recorder = recorder;
        channel->serial = __atomic_add_fetch(&memrec_process_1_.serial, 1, __ATOMIC_RELAXED);
        channel->chunk_count = chunk_count;
        channel->uses_ticks = MEMREC_USES_TICKS_;
        channel->clock_offset = MEMREC_USES_TICKS_ ? 0 : memrec_clock_offset_();
    }
    return channel;
}

/* Makes a channel the current one in place of `old`, unless another thread is quicker. */
MEMREC_SLOW_ int memrec_offer_(long socket_fd, struct memrec_channel_ *old, int32_t recorder,
                               uint32_t chunk_count)
{
    struct memrec_process_ *process = &memrec_process_1_;
    long fd = MEMREC_CALL_(memfd_create, "memrec", MEMREC_MFD_CLOEXEC_SEALING_, 0, 0, 0);
    struct memrec_channel_ *made = fd < 0 ? NULL : memrec_make_channel_(fd, recorder, chunk_count);
    struct memrec_channel_ *unwanted = made;
    int offered = made != NULL;
    if (made && MEMREC_SWAP_IF_(*process->current, old, made)) {
        /* Other threads may still be in an old channel, but not in the parent's. */
        unwanted = old ? NULL : process->newest;
        process->newest = made;
        offered = memrec_send_(socket_fd, fd);
    }
    if (unwanted)
        MEMREC_CALL_(munmap, unwanted, memrec_channel_size_(chunk_count), 0, 0, 0);
    if (fd >= 0)
        MEMREC_CALL_(close, fd, 0, 0, 0, 0);
    return offered;
}

/* In a forked child. Its own system calls might kill it, since its parent may have a filter. */
MEMREC_SLOW_ int memrec_inherit_(struct memrec_channel_ *parents)
{
    struct memrec_channel_ *none = NULL;
    __atomic_add_fetch(&memrec_state_1_.forks, 1, __ATOMIC_SEQ_CST);
    MEMREC_SWAP_IF_(*memrec_process_1_.current, none, parents);
    return !MEMREC_LOAD_(parents->closed);
}

MEMREC_SLOW_ int memrec_connect_(int32_t recorder, uint32_t chunk_count)
{
    struct memrec_channel_ **current = MEMREC_LOAD_(memrec_process_1_.current);
    struct memrec_channel_ *old = current ? MEMREC_LOAD_(*current) : NULL;
    long socket_fd;
    int offered;
    if (old && old->recorder == recorder)
        return !MEMREC_LOAD_(old->closed);
#ifndef MEMREC_NO_MARKERS_
    if (!old && memrec_process_1_.newest && memrec_process_1_.newest->recorder == recorder)
        return memrec_inherit_(memrec_process_1_.newest);
#endif
    if (!memrec_is_unrestricted_(recorder))
        return 0;
    if (!current) {
        struct memrec_channel_ **page = (struct memrec_channel_ **)memrec_map_(
            sizeof(void *), MEMREC_MAP_PRIVATE_ANONYMOUS_, -1, MEMREC_MADV_WIPEONFORK_);
        if (!page)
            return 0;
        if (MEMREC_SWAP_IF_(memrec_process_1_.current, current, page))
            current = page;
        else
            MEMREC_CALL_(munmap, page, sizeof(void *), 0, 0, 0);
    }
    socket_fd = memrec_dial_(recorder);
    if (socket_fd < 0)
        return 0;
    offered = memrec_offer_(socket_fd, old, recorder, chunk_count);
    MEMREC_CALL_(close, socket_fd, 0, 0, 0, 0);
    return offered;
}

/* The pid of the memrec that records this process, or 0. */
MEMREC_SLOW_ int32_t memrec_recorder_(void)
{
    int32_t recorder = MEMREC_LOAD_(memrec_switch_1_.recorder);
    if (recorder < 0) {
        int saved = errno;
        int32_t none = 0;
        MEMREC_SWAP_IF_(memrec_switch_1_.recorder, recorder, memrec_find_ancestor_());
        MEMREC_SWAP_IF_(memrec_switch_1_.recorder, none, MEMREC_LOAD_(memrec_switch_1_.guest));
        errno = saved;
    }
    return MEMREC_LOAD_(memrec_switch_1_.recorder);
}

/* If there can be no channel, this turns the switch off. */
MEMREC_SLOW_ struct memrec_channel_ *memrec_open_(uint32_t chunk_count)
{
    int saved = errno;
    int32_t recorder = memrec_recorder_();
    int connected = recorder && memrec_connect_(recorder, chunk_count);
    if (!connected)
        MEMREC_SWAP_IF_(memrec_switch_1_.recorder, recorder, 0);
    errno = saved;
    return connected ? MEMREC_LOAD_(*memrec_process_1_.current) : NULL;
}

MEMREC_FAST_ int memrec_is_on_(void)
{
    return __atomic_load_n(&memrec_switch_1_.recorder, __ATOMIC_RELAXED) != 0;
}

MEMREC_FAST_ struct memrec_channel_ *memrec_get_channel_(uint32_t chunk_count)
{
    struct memrec_channel_ **current = MEMREC_LOAD_(memrec_process_1_.current);
    struct memrec_channel_ *channel = current ? MEMREC_LOAD_(*current) : NULL;
    if (__builtin_expect(channel && !MEMREC_LOAD_(channel->closed) &&
                             channel->recorder == MEMREC_LOAD_(memrec_switch_1_.recorder),
                         1))
        return channel;
    return memrec_open_(chunk_count);
}

MEMREC_SLOW_ void memrec_lose_(struct memrec_channel_ *channel, enum memrec_loss_ loss)
{
    uint64_t now = memrec_now_(), none = 0, last = MEMREC_LOAD_(channel->losses[loss].last_time);
    __atomic_fetch_add(&channel->losses[loss].count, 1, __ATOMIC_RELAXED);
    while (last < now && !MEMREC_SWAP_IF_(channel->losses[loss].last_time, last, now))
        continue;
    if (!__atomic_load_n(&channel->losses[loss].first_time, __ATOMIC_SEQ_CST))
        MEMREC_SWAP_IF_(channel->losses[loss].first_time, none, now);
}

/* A thread's chunk is its own only while this stays the same. */
MEMREC_FAST_ uint32_t memrec_serial_(const struct memrec_channel_ *channel)
{
    return channel->serial + (MEMREC_LOAD_(memrec_state_1_.forks) << 16);
}

/* The C library keeps the id, and gives it out as part of the id of the thread's CPU clock. */
MEMREC_SLOW_ uint32_t memrec_thread_id_(uint32_t earlier_id)
{
    int clock = 0;
#ifdef MEMREC_MAY_LACK_THREADS_
    if (memrec_libc_cpu_clock_)
#endif
        memrec_libc_cpu_clock_(memrec_libc_self_(), &clock);
    /* After a bare clone, the library still has the parent's. */
    if (clock && (uint32_t) ~(clock >> 3) != earlier_id)
        return (uint32_t) ~(clock >> 3);
    return (uint32_t)MEMREC_CALL_(gettid, 0, 0, 0, 0, 0);
}

/* Takes the lowest free chunk, so that the pool uses no more pages than memrec's lag needs. */
MEMREC_SLOW_ int memrec_claim_(struct memrec_channel_ *channel, struct memrec_thread_ *thread)
{
    uint32_t at;
    if (thread->serial != memrec_serial_(channel)) {
        thread->serial = memrec_serial_(channel);
        thread->tid = memrec_thread_id_(thread->tid);
    } else if (thread->chunk) {
        MEMREC_STORE_(thread->chunk->used, thread->used | MEMREC_SEALED_);
    }
    thread->chunk = NULL;
    if (MEMREC_LOAD_(channel->recorder_lock) & MEMREC_FUTEX_OWNER_DIED_)
        MEMREC_STORE_(channel->closed, 1);
    if (MEMREC_LOAD_(channel->closed) ||
        MEMREC_LOAD_(channel->claimed_count) >= channel->chunk_count)
        return 0;
    for (at = 0; at < channel->chunk_count / 64; at++) {
        uint64_t bits = MEMREC_LOAD_(channel->claimed[at]);
        while (~bits) {
            uint32_t bit = (uint32_t)__builtin_ctzll(~bits);
            if (!MEMREC_SWAP_IF_(channel->claimed[at], bits, bits | UINT64_C(1) << bit))
                continue;
            __atomic_add_fetch(&channel->claimed_count, 1, __ATOMIC_RELAXED);
            thread->chunk = memrec_chunk_at_(channel, at * 64 + bit);
            thread->chunk->tid = thread->tid;
            thread->used = 0;
            return 1;
        }
    }
    return 0;
}

/* Room for an event's words, which memrec_publish_ must follow; NULL if the event is lost. */
MEMREC_FAST_ uint64_t *memrec_reserve_(struct memrec_channel_ *channel,
                                       struct memrec_thread_ *thread, uint32_t count,
                                       enum memrec_loss_ loss)
{
    if (!thread->busy) {
        thread->busy = 1;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if ((thread->chunk && thread->serial == memrec_serial_(channel) &&
             thread->used + count < MEMREC_CHUNK_WORDS_) ||
            memrec_claim_(channel, thread))
            return thread->chunk->words + thread->used + 1;
        thread->busy = 0;
    }
    memrec_lose_(channel, loss);
    return NULL;
}

MEMREC_FAST_ void memrec_publish_(struct memrec_channel_ *channel, struct memrec_thread_ *thread,
                                  enum memrec_kind_ kind, uint32_t count, uint64_t time)
{
    /* memrec orders a thread's chunks by time alone, and a clock may stand still. */
    thread->last_time = time > thread->last_time ? time : thread->last_time + 1;
    thread->chunk->words[thread->used] = memrec_head_(channel, kind, count, thread->last_time);
    thread->used += count + 1;
    MEMREC_STORE_(thread->chunk->used, thread->used);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = 0;
}

/* Whether that prctl makes reading the clock fault, as strict seccomp also does on x86. */
static __inline__ int memrec_takes_clock_(long option, long value)
{
    return (option == MEMREC_PR_SET_TSC_ && value == MEMREC_PR_TSC_SIGSEGV_) ||
           (option == MEMREC_PR_SET_SECCOMP_ && value == MEMREC_SECCOMP_MODE_STRICT_);
}

#ifndef MEMREC_NO_MARKERS_

enum {
    MEMREC_MARKER_CHUNKS_ = 4096
};

/* A region's clock starts as the last thing here, and stops as the first thing in its end. */
MEMREC_SLOW_ void memrec_write_begin_(struct memrec_channel_ *channel, enum memrec_kind_ kind,
                                      const char *name)
{
    struct memrec_thread_ *thread = &memrec_thread_1_;
    size_t length = strlen(name), most = MEMREC_NAME_WORDS_ * sizeof(uint64_t) - 1;
    size_t size = length < most ? length : most;
    uint32_t count = (uint32_t)(size / sizeof(uint64_t) + 1);
    uint64_t *words = memrec_reserve_(channel, thread, count, MEMREC_LOST_MARKER_);
    if (!words)
        return;
    words[count - 1] = 0;
    memcpy(words, name, size);
    memrec_publish_(channel, thread, kind, count, memrec_now_());
}

/* Writes an event without words. The clock may be read only once there is a channel. */
MEMREC_SLOW_ void memrec_write_(enum memrec_kind_ kind)
{
    struct memrec_thread_ *thread = &memrec_thread_1_;
    struct memrec_channel_ *channel = memrec_get_channel_(MEMREC_MARKER_CHUNKS_);
    uint64_t time = channel ? memrec_now_() : 0;
    if (channel && memrec_reserve_(channel, thread, 0, MEMREC_LOST_MARKER_))
        memrec_publish_(channel, thread, kind, 0, time);
}

MEMREC_SLOW_ void memrec_begin_now_(const char *name)
{
    struct memrec_channel_ *channel = memrec_get_channel_(MEMREC_MARKER_CHUNKS_);
    if (!channel)
        return;
    if (!name)
        name = "";
    if (MEMREC_LOAD_(memrec_process_1_.measured_serial) != channel->serial) {
        int trial;
        MEMREC_STORE_(memrec_process_1_.measured_serial, channel->serial);
        for (trial = 0; trial < MEMREC_TRIALS_; trial++) {
            memrec_write_begin_(channel, MEMREC_TRIAL_, name);
            memrec_write_(MEMREC_END_);
        }
    }
    memrec_write_begin_(channel, MEMREC_BEGIN_, name);
}

/* Before main, the process has neither left its parent nor given up system calls. */
static __attribute__((constructor)) void memrec_start_(void)
{
    memrec_write_(MEMREC_MARKERS_);
}

#ifdef __x86_64__
/*
 * Nothing but a system call tells whether the clock may still be read. So the markers stop before a
 * call of prctl in this file takes it away. As with _FORTIFY_SOURCE, the wrapper is only ever
 * inlined and defines no symbol: the call goes where it would have gone.
 */
extern void memrec_before_prctl_(int option, ...);
MEMREC_ONE_PER_BINARY_ void memrec_before_prctl_(int option, ...)
{
    int value;
    va_list arguments;
    va_start(arguments, option);
    value = va_arg(arguments, int);
    va_end(arguments);
    if (!memrec_takes_clock_(option, value))
        return;
    MEMREC_STORE_(memrec_state_1_.is_restricted, 1);
    if (memrec_is_on_())
        memrec_write_(MEMREC_MARKERS_OFF_);
    MEMREC_STORE_(memrec_switch_1_.recorder, 0);
}

extern int memrec_libc_prctl_(int option, ...) __asm__("prctl");
#ifdef __clang__
#ifdef __cplusplus
extern "C++" {
#endif
MEMREC_FAST_ int prctl(int option, unsigned long value, ...)
    __attribute__((overloadable,
                   enable_if(option == MEMREC_PR_SET_TSC_ || (option == MEMREC_PR_SET_SECCOMP_ &&
                                                              value == MEMREC_SECCOMP_MODE_STRICT_),
                             "")))
{
    memrec_before_prctl_(option, value);
    return memrec_libc_prctl_(option, value, 0L, 0L, 0L);
}
#ifdef __cplusplus
}
#endif
#else
extern __inline__ __attribute__((always_inline, gnu_inline)) int prctl(int option, ...)
#if defined(__cplusplus) && defined(__THROW)
    __THROW
#endif
{
    if (option == MEMREC_PR_SET_TSC_ || option == MEMREC_PR_SET_SECCOMP_)
        memrec_before_prctl_(option, __builtin_va_arg_pack());
    return memrec_libc_prctl_(option, __builtin_va_arg_pack());
}
#endif
#endif

MEMREC_FAST_ void memrec_begin(const char *name)
{
    if (__builtin_expect(memrec_is_on_(), 0))
        memrec_begin_now_(name);
}

/* Ends the thread's innermost region. */
MEMREC_FAST_ void memrec_end(void)
{
    if (__builtin_expect(memrec_is_on_(), 0))
        memrec_write_(MEMREC_END_);
}

static __inline__ void memrec_leave_(const int *scope __attribute__((unused)))
{
    memrec_end();
}

#define MEMREC_JOIN_(a, b) a##b
#define MEMREC_SCOPE_(number) MEMREC_JOIN_(memrec_scope_, number)
#define MEMREC_REGION(name)                                                                \
    const int MEMREC_SCOPE_(__COUNTER__) __attribute__((cleanup(memrec_leave_), unused)) = \
        (memrec_begin(name), 0)

#endif /* MEMREC_NO_MARKERS_ */
#endif /* MEMREC_LAYOUT_ONLY_ */

#ifdef __cplusplus
}
#endif

#endif
#endif
