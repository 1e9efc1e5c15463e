#include "record/sources/rings/aux_area.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/base/kernel/kernel.h"
#include "util/error.h"

enum {
    LARGEST_AREA_BYTES = 1 << 20,
    FEWEST_PAGES = 2,
};

/* By ring: the descriptor of its first event with `uses_aux`, or -1. */
static int *find_owners(const struct ring_set *rings, const struct descriptors *descriptors)
{
    int *owners = g_new0(int, rings->count);
    for (guint at = 0; at < rings->count; at++)
        owners[at] = -1;
    for (guint at = descriptors->all->len; at--;) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        if (descriptor_event(descriptors, descriptor)->uses_aux)
            owners[descriptor->ring] = descriptor->fd;
    }
    return owners;
}

/* A thread that has just exited is no failure. */
static bool redirect_output(int fd, int owner)
{
    return owner < 0 || fd == owner ||
           kernel_perf_ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, (unsigned long)owner) == 0 ||
           errno == ENODEV;
}

/*
 * Only an event of the PMU can map an area, and newer kernels require that it has mapped the ring
 * too. The idle event that owned the ring joins the new one, and is still the one to poll.
 * Returns 0 or an errno.
 */
static int move_rings(struct ring_set *rings, const struct descriptors *descriptors,
                      const int *owners)
{
    /*
     * Moving an event to another ring waits for an RCU grace period. Unmap all first, to wait once.
     */
    for (guint at = 0; at < rings->count; at++)
        if (owners[at] >= 0)
            kernel_perf_unmap(g_steal_pointer(&rings->rings[at].control),
                              getpagesize() + rings->rings[at].size);
    for (guint at = 0; at < rings->count; at++) {
        struct ring *ring = &rings->rings[at];
        if (owners[at] < 0)
            continue;
        ring->control = kernel_perf_map(owners[at], getpagesize() + ring->size, 0);
        if (!ring->control || !redirect_output(ring->fd, owners[at]))
            return errno ?: EINVAL;
    }
    for (guint at = 0; at < descriptors->all->len; at++) {
        const struct descriptor *descriptor = descriptor_at(descriptors, at);
        if (!redirect_output(descriptor->fd, owners[descriptor->ring]))
            return errno;
    }
    return 0;
}

/* Maps them all or none. Returns 0 or an errno. */
static int map_areas(struct ring_set *rings, const int *owners, size_t size)
{
    int cause = 0;
    for (guint at = 0; at < rings->count && !cause; at++) {
        struct ring *ring = &rings->rings[at];
        if (owners[at] < 0 || !ring->control)
            continue;
        ring->control->aux_offset = getpagesize() + ring->size;
        ring->control->aux_size = ring->aux_size = size;
        ring->aux = kernel_perf_map(owners[at], size, (off_t)ring->control->aux_offset);
        cause = ring->aux ? 0 : errno;
    }
    for (guint at = 0; at < rings->count && cause; at++)
        if (rings->rings[at].aux)
            kernel_perf_unmap(g_steal_pointer(&rings->rings[at].aux), size);
    return cause;
}

static bool is_lack_of_memory(int cause)
{
    return cause == EPERM || cause == ENOMEM;
}

bool aux_areas_map(struct ring_set *rings, const struct descriptors *descriptors, GError **error)
{
    g_autofree int *owners = find_owners(rings, descriptors);
    size_t smallest = FEWEST_PAGES * (size_t)getpagesize();
    size_t size = MAX(LARGEST_AREA_BYTES, smallest);
    int cause = move_rings(rings, descriptors, owners);

    if (!cause)
        while (is_lack_of_memory(cause = map_areas(rings, owners, size)) && size > smallest)
            size /= 2;
    if (is_lack_of_memory(cause))
        return set_error(error, "not enough lockable memory for Arm SPE's buffers; stop other "
                                "profilers, or raise ulimit -l or kernel.perf_event_mlock_kb");
    return !cause || set_error(error, "cannot make a buffer for Arm SPE: %s; try --source timer",
                               g_strerror(cause));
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
