#include "record/live/aux_area.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/live/kernel.h"
#include "util/error.h"

enum {
    LARGEST_AREA_BYTES = 1 << 20,
    FEWEST_PAGES = 2,
};

/* The area belongs to the ring, and only an event of the PMU can map it. Returns 0 or an errno. */
static int map_areas(struct ring_set *rings, const struct descriptors *descriptors, size_t size)
{
    for (guint at = 0; at < descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        struct ring *ring = &rings->rings[descriptor->ring];
        if (!descriptor_event(descriptors, descriptor)->uses_aux || ring->aux)
            continue;
        /* Unmapping an earlier attempt has taken the event off the ring. */
        if (kernel_perf_ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return errno;
        ring->control->aux_offset = getpagesize() + ring->size;
        ring->control->aux_size = ring->aux_size = size;
        ring->aux = kernel_perf_map(descriptor->fd, size, (off_t)ring->control->aux_offset);
        if (!ring->aux)
            return errno;
    }
    return 0;
}

bool aux_areas_map(struct ring_set *rings, const struct descriptors *descriptors, GError **error)
{
    size_t smallest = FEWEST_PAGES * (size_t)getpagesize();

    for (size_t size = MAX(LARGEST_AREA_BYTES, smallest); size >= smallest; size /= 2) {
        int cause = map_areas(rings, descriptors, size);
        if (!cause)
            return true;
        for (guint at = 0; at < rings->count; at++)
            if (rings->rings[at].aux)
                munmap(g_steal_pointer(&rings->rings[at].aux), size);
        if (cause != EPERM && cause != ENOMEM)
            return set_error(error, "cannot make a buffer for Arm SPE: %s; try --source timer",
                             g_strerror(cause));
    }
    return set_error(error, "not enough lockable memory for Arm SPE's buffers; stop other "
                            "profilers, or raise ulimit -l or kernel.perf_event_mlock_kb");
}

size_t aux_area_waiting(const struct ring *ring)
{
    if (!ring->aux)
        return 0;
    return __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE) - ring->control->aux_tail;
}

bool aux_area_is_full(const struct ring *ring, size_t waiting)
{
    /* The driver hands the hardware whole pages. */
    return ring->aux_size - waiting <= (size_t)getpagesize();
}

void aux_area_take(struct ring *ring, void *out, size_t size)
{
    ring_copy_out(ring->aux, ring->aux_size, &ring->control->aux_tail, out, size);
}
