#include "record/sources/rings/ring.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "record/base/records/decode.h"
#include "record/sources/plan/plan.h"
#include "util/error.h"
#include "util/numbers.h"

enum {
    SMALLEST_RING_BYTES = 16 << 10,
    /* With its control page, this is the default perf_event_mlock_kb: every user may have it. */
    USUAL_RING_BYTES = 512 << 10,
    ALL_RINGS_BYTES = 128 << 20,
};

static int open_owner(struct ring_set *set, uint32_t cpu, const struct perf_event_attr *clock,
                      size_t size)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attr),
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = set->counts_losses ? READ_FORMAT_LOST : 0,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)(MIN(size, USUAL_RING_BYTES) / 4),
        .use_clockid = clock->use_clockid,
        .clockid = clock->clockid,
    };
    int fd = kernel_perf_open(&attr, 0, (int)cpu, -1, 0);
    if (fd < 0 && errno == EINVAL && set->counts_losses) {
        set->counts_losses = false;
        attr.read_format = 0;
        fd = kernel_perf_open(&attr, 0, (int)cpu, -1, 0);
    }
    return fd;
}

/* Returns 0 or an errno. */
static int map_rings(struct ring_set *set, const GArray *cpus, const struct perf_event_attr *clock,
                     size_t size)
{
    set->rings = g_new0(struct ring, MOST_RINGS);
    while (set->count < MIN(cpus->len, MOST_RINGS)) {
        struct ring ring = {.cpu = numbers_at(cpus, set->count), .size = size};
        ring.fd = open_owner(set, ring.cpu, clock, size);
        if (ring.fd < 0)
            return errno;
        ring.control = kernel_perf_map(ring.fd, (size_t)getpagesize() + size, 0);
        set->rings[set->count++] = ring;
        if (!ring.control)
            return errno;
    }
    return 0;
}

bool ring_set_init(struct ring_set *set, const GArray *cpus, const struct perf_event_attr *clock,
                   size_t largest, GError **error)
{
    *set = (struct ring_set){.counts_losses = true};
    while (largest > USUAL_RING_BYTES && largest * cpus->len > ALL_RINGS_BYTES)
        largest /= 2;
    for (size_t size = MAX(largest, (size_t)getpagesize());; size /= 2) {
        int cause = map_rings(set, cpus, clock, size);
        if (!cause)
            return true;
        ring_set_deinit(set);
        if (cause == EMFILE)
            return set_error(error, "too many open files for %u CPUs; raise ulimit -n", cpus->len);
        if (cause != EPERM && cause != ENOMEM)
            return set_error(error, "cannot make a sample buffer: %s; run memrec --check",
                             g_strerror(cause));
        if (size / 2 < MAX(SMALLEST_RING_BYTES, (size_t)getpagesize()))
            return set_error(error, "not enough lockable memory for the sample buffers; stop other "
                                    "profilers, or raise ulimit -l or kernel.perf_event_mlock_kb");
    }
}

void ring_set_deinit(struct ring_set *set)
{
    for (guint at = 0; at < set->count; at++) {
        const struct ring *ring = &set->rings[at];
        if (ring->aux)
            kernel_perf_unmap(ring->aux, ring->aux_size);
        if (ring->control)
            kernel_perf_unmap(ring->control, (size_t)getpagesize() + ring->size);
        close(ring->fd);
    }
    g_clear_pointer(&set->rings, g_free);
    set->count = 0;
}

void ring_set_discard(struct ring_set *set)
{
    for (guint at = 0; at < set->count; at++) {
        struct ring *ring = &set->rings[at];
        __atomic_fetch_add(&ring->control->data_tail, ring_waiting(ring), __ATOMIC_RELEASE);
    }
}

void ring_set_take(struct ring_set *set, struct ring_set *more)
{
    g_assert(set->count + more->count <= MOST_RINGS);
    memcpy(set->rings + set->count, more->rings, more->count * sizeof(struct ring));
    set->count += more->count;
    more->count = 0;
}

size_t ring_waiting(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->control->data_tail;
}

void ring_copy_out(const void *area, size_t area_size, __u64 *tail, void *out, size_t size)
{
    size_t start = *tail & (area_size - 1), before_wrap = MIN(size, area_size - start);

    memcpy(out, (const char *)area + start, before_wrap);
    memcpy((char *)out + before_wrap, area, size - before_wrap);
    __atomic_store_n(tail, *tail + size, __ATOMIC_RELEASE);
}

void ring_take(struct ring *ring, void *out, size_t size)
{
    ring_copy_out((const char *)ring->control + (size_t)getpagesize(), ring->size,
                  &ring->control->data_tail, out, size);
}
