/* The system calls. A descriptor is an eventfd, so that it can be polled and closed. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fake_kernel/fake.h"
#include "util/text.h"

/* The interface has no room for a handle, as the kernel needs none. */
static struct fake_kernel kernel;

const char *kernel_root(void)
{
    return g_getenv("FAKE_KERNEL");
}

const struct arch *kernel_arch(void)
{
    g_autofree char *name = text_read_file("%s/fake/arch", kernel_root());
    return arch_find(name);
}

uint64_t fake_setting(const char *name, uint64_t fallback)
{
    g_autofree char *text = text_read_file("%s/fake/%s", kernel_root(), name);
    return text ? g_ascii_strtoull(text, NULL, 0) : fallback;
}

void fake_tell(const char *name, uint64_t value)
{
    g_autofree char *path = g_strconcat(kernel_root(), "/fake/", name, NULL);
    g_autofree char *text = g_strdup_printf("%" PRIu64, value);
    g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

/* Of each pair, the linker puts the second in the place of a clock, and calls that the first. */
gint64 real_time_us(void) __asm__("__real_g_get_monotonic_time");
gint64 scripted_time_us(void) __asm__("__wrap_g_get_monotonic_time");
uint64_t real_sample_time_ns(void) __asm__("__real_sample_clock_ns");
uint64_t scripted_sample_time_ns(void) __asm__("__wrap_sample_clock_ns");

gint64 scripted_time_us(void)
{
    int64_t limit = kernel.clock_limit_us, now = real_time_us();
    return limit ? MIN(now, limit) : now;
}

/* Only the rounds of draining are held back: --heap must match the real clock with the TSC. */
uint64_t scripted_sample_time_ns(void)
{
    char thread[16] = "";
    pthread_getname_np(pthread_self(), thread, sizeof(thread));
    uint64_t limit = (uint64_t)kernel.clock_limit_us * 1000, now = real_sample_time_ns();
    return limit && g_str_equal(thread, "memrec-drain") ? MIN(now, limit) : now;
}

static int fail(int code)
{
    errno = code;
    return -1;
}

static struct fake_event *event_of(int fd)
{
    return g_hash_table_lookup(kernel.by_fd, GINT_TO_POINTER(fd));
}

static void log_opened(const struct fake_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    g_autofree char *path = g_strconcat(kernel_root(), "/fake/opened", NULL);
    FILE *log = fopen(path, "ae");

    fprintf(log, "{\"pid\": %d, \"cpu\": %d, \"leader\": %" PRIu64, event->pid, event->cpu,
            event->leader ? (uint64_t)event->leader->attr.config : 0);
#define LOG(field) fprintf(log, ", \"" #field "\": %" PRIu64, (uint64_t)attr->field)
    LOG(type), LOG(config), LOG(config1), LOG(config2), LOG(sample_type), LOG(sample_period);
    LOG(freq), LOG(precise_ip), LOG(exclude_user), LOG(exclude_kernel), LOG(use_clockid);
    LOG(sample_regs_intr), LOG(sample_regs_user), LOG(read_format), LOG(exclude_callchain_user);
    fputs("}\n", log);
    fclose(log);
}

/* This kernel does not see close(). The recorder opens an event again only after it. */
static void end_earlier_copies(const struct fake_event *event)
{
    for (guint at = 0; at < kernel.events->len; at++) {
        struct fake_event *earlier = kernel.events->pdata[at];
        earlier->has_ended |= earlier->pid == event->pid && earlier->cpu == event->cpu &&
                              earlier->attr.type == event->attr.type &&
                              earlier->attr.config == event->attr.config &&
                              earlier->attr.sample_period == event->attr.sample_period &&
                              earlier->attr.mmap2 == event->attr.mmap2;
    }
}

int kernel_perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd,
                     unsigned long flags G_GNUC_UNUSED)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&kernel.lock);
    if (!kernel.events) {
        kernel.events = g_ptr_array_new();
        kernel.old_rings = g_ptr_array_new();
        kernel.by_fd = g_hash_table_new(NULL, NULL);
        kernel.boot_time = (uint64_t)g_get_monotonic_time() * 1000;
        if (fake_setting("scripted_clock", 0))
            kernel.clock_limit_us = (int64_t)kernel.boot_time / 1000;
        fake_tell("boot_time", kernel.boot_time);
    }
    struct fake_event event = {*attr, kernel.events->len + 1, pid,
                               cpu,   event_of(group_fd),     .enabled = !attr->disabled};
    int code = fake_validate(&event);
    int fd = code ? fail(code) : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return -1;

    end_earlier_copies(&event);
    struct fake_event *kept = g_memdup2(&event, sizeof event);
    g_ptr_array_add(kernel.events, kept);
    g_hash_table_insert(kernel.by_fd, GINT_TO_POINTER(fd), kept);
    if (pid > 0)
        kernel.target = pid;
    log_opened(kept);
    return fd;
}

static int set_output(struct fake_event *event, int fd, const struct fake_event *owner)
{
    if (!owner || !owner->ring || owner->cpu != event->cpu || event->has_mapped_ring ||
        owner->attr.use_clockid != event->attr.use_clockid)
        return fail(EINVAL);
    event->ring = owner->ring;
    /* The kernel wakes every event of a ring. The recorder polls its own. */
    if (!event->pid)
        event->ring->wake_fd = fd;
    return 0;
}

int kernel_perf_ioctl(int fd, unsigned long request, unsigned long argument)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&kernel.lock);
    struct fake_event *event = event_of(fd);

    switch (request) {
    case PERF_EVENT_IOC_ENABLE:
    case PERF_EVENT_IOC_DISABLE:
        event->enabled = request == PERF_EVENT_IOC_ENABLE;
        event->stops += !event->enabled;
        return 0;
    case PERF_EVENT_IOC_ID:
        *(uint64_t *)argument = event->id;
        return 0;
    case PERF_EVENT_IOC_SET_OUTPUT:
        return set_output(event, fd, event_of((int)argument));
    default:
        return fail(ENOTTY);
    }
}

ssize_t kernel_perf_read(int fd, void *buffer, size_t size)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&kernel.lock);
    struct fake_event *event = event_of(fd);
    uint64_t format = event->attr.read_format, words[5] = {0};
    /* As for a task's event, it is enabled on every CPU, and runs on those that the task visits. */
    uint64_t enabled = 1000000;
    uint64_t share =
        event->attr.type == PERF_TYPE_SOFTWARE ? 100 : fake_setting("running_percent", 100);
    bool visited = event->pid == -1 || event->cpu < 2;
    size_t count = 1;

    g_autofree char *counted =
        g_strdup_printf("count_%u_%" PRIu64, event->attr.type, (uint64_t)event->attr.config);
    words[0] = fake_setting(counted, 0);
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        words[count++] = enabled;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        words[count++] = visited * enabled * share / (event->pid == -1 ? 100 : 200) +
                         (event->running_ns ? event->running_ns++ : 0);
    if (format & PERF_FORMAT_ID)
        words[count++] = event->id;
    if (format & PERF_FORMAT_LOST)
        words[count++] = __atomic_load_n(&event->lost, __ATOMIC_RELAXED);
    if (size < count * sizeof *words)
        return fail(ENOSPC);
    memcpy(buffer, words, count * sizeof *words);
    return (ssize_t)(count * sizeof *words);
}

/* Maps new memory twice, so that the recorder's munmap cannot take it from the player. */
static void *map_twice(size_t size, void **ours)
{
    int fd = memfd_create("ring", MFD_CLOEXEC);
    g_assert(fd >= 0 && !ftruncate(fd, (off_t)size));
    *ours = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    void *theirs = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return theirs;
}

static void *map_ring(struct fake_event *event, int fd, size_t size)
{
    struct fake_ring *ring = event->ring = g_new0(struct fake_ring, 1);
    void *theirs = map_twice(size, (void **)&ring->page);

    event->has_mapped_ring = true;
    ring->recorders_page = theirs;
    ring->wake_fd = fd;
    ring->page->data_offset = getpagesize();
    ring->page->data_size = size - getpagesize();
    if (!kernel.player)
        kernel.player = g_thread_new("fake kernel", fake_play, &kernel);
    return theirs;
}

static int check_mapping(const struct fake_event *event, size_t size, uint64_t offset)
{
    size_t pages = size / getpagesize() - !offset;
    const struct fake_ring *ring = event->ring;

    if ((event->cpu == -1 && event->attr.inherit) || size % getpagesize() || pages & (pages - 1))
        return EINVAL;
    if (offset && (!ring || offset != ring->page->aux_offset || size != ring->page->aux_size ||
                   offset < ring->page->data_offset + ring->page->data_size))
        return EINVAL;
    /* Linux 6.12 allows this. Later ones count an event's mappings, and warn of a count of 0. */
    if (ring && !event->has_mapped_ring)
        return EINVAL;
    if (pages * getpagesize() * (event->cpu + 1) > fake_setting("lockable_bytes", UINT64_MAX))
        return EPERM;
    if (offset && event->attr.type == PERF_TYPE_SOFTWARE)
        return EOPNOTSUPP;
    return offset && pages < 2 ? ENOMEM : 0;
}

void *kernel_perf_map(int fd, size_t size, off_t offset)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&kernel.lock);
    struct fake_event *event = event_of(fd);

    errno = check_mapping(event, size, offset);
    if (errno)
        return NULL;
    return offset ? map_twice(size, (void **)&event->ring->aux) : map_ring(event, fd, size);
}

void kernel_perf_unmap(void *memory, size_t size)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&kernel.lock);
    for (guint at = 0; at < kernel.events->len; at++) {
        struct fake_event *event = kernel.events->pdata[at];
        if (event->ring && event->ring->recorders_page == memory) {
            g_ptr_array_add(kernel.old_rings, event->ring);
            event->ring = NULL;
            event->has_mapped_ring = false;
        }
    }
    munmap(memory, size);
}

/* It ticks every 8 ns, also while the recorder's clock stands still. */
struct counter_reading kernel_read_counter(void)
{
    uint64_t ticks = ((uint64_t)real_time_us() * 1000 - kernel.boot_time) / 8;
    return (struct counter_reading){ticks, kernel.boot_time + 8 * ticks};
}
