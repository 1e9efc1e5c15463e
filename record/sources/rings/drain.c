#include "record/sources/rings/drain.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "record/base/kernel/sample_clock.h"
#include "record/sources/rings/aux_area.h"
#include "util/error.h"

enum {
    QUEUE_BYTES_FOR_SAMPLES = 128 << 20,
    /* Past this the rings are left to overflow, and the kernel counts what they lose. */
    QUEUE_BYTES = 192 << 20,
    LARGEST_MAP_RECORD = 4096 + 256,
    STUB_SIZE = sizeof(struct perf_event_header) + sizeof(uint64_t),
};

struct drain {
    struct ring_set *rings;
    GThread *thread;
    GAsyncQueue *chunks;
    atomic_size_t queued_bytes;
    int round_fd;
    int stop_fd;
};

/* Every sample starts with its event's id. */
static struct chunk *drop_samples(struct chunk *chunk)
{
    size_t kept = 0;
    for (size_t at = 0; at < chunk->size;) {
        struct perf_event_header *header = (struct perf_event_header *)(chunk->bytes + at);
        at += header->size;
        if (header->type == PERF_RECORD_SAMPLE)
            *header = (struct perf_event_header){.type = RECORD_TYPE_DROPPED, .size = STUB_SIZE};
        size_t size = header->size;
        memmove(chunk->bytes + kept, header, size);
        kept += size;
    }
    chunk->size = kept;
    return g_realloc(chunk, sizeof(*chunk) + kept);
}

static void queue_chunk(struct drain *drain, struct chunk *chunk)
{
    drain->queued_bytes += sizeof(*chunk) + chunk->size;
    g_async_queue_push(drain->chunks, chunk);
}

static void drain_ring(struct drain *drain, uint32_t index)
{
    struct ring *ring = &drain->rings->rings[index];
    size_t size = ring_waiting(ring);
    if (!size)
        return;
    struct chunk *chunk = g_malloc(sizeof(*chunk) + size);
    *chunk = (struct chunk){index, ring->size - size < LARGEST_MAP_RECORD, size, false, 0};
    ring_take(ring, chunk->bytes, size);
    queue_chunk(drain, drain->queued_bytes > QUEUE_BYTES_FOR_SAMPLES ? drop_samples(chunk) : chunk);
}

static void drain_aux_area(struct drain *drain, uint32_t index, size_t size)
{
    struct ring *ring = &drain->rings->rings[index];
    struct chunk *chunk = g_malloc(sizeof(*chunk) + size);
    *chunk = (struct chunk){index, aux_area_is_full(ring, size), size, true, 0};
    aux_area_take(ring, chunk->bytes, size);
    queue_chunk(drain, chunk);
}

static void drain_round(struct drain *drain, bool is_last)
{
    struct chunk end = {.began_ns = sample_clock_ns()};
    for (uint32_t index = 0; index < drain->rings->count; index++) {
        /* Measured first, so that the records about these packets are in the ring by now. */
        size_t packets = aux_area_waiting(&drain->rings->rings[index]);
        drain_ring(drain, index);
        if (packets && (is_last || drain->queued_bytes <= QUEUE_BYTES_FOR_SAMPLES))
            drain_aux_area(drain, index, packets);
    }
    queue_chunk(drain, g_memdup2(&end, sizeof(end)));
    eventfd_write(drain->round_fd, 1);
}

/*
 * Short at first: /proc must be read before a brief process exits, and the probe needs to learn
 * early which code is hot.
 */
static int round_interval_ms(int64_t elapsed_us)
{
    return (int)CLAMP(elapsed_us / 50000, 2, 40);
}

static void *drain_until_stopped(void *pointer)
{
    struct drain *drain = pointer;
    g_autofree struct pollfd *watched = g_new0(struct pollfd, MOST_RINGS + 1);
    watched[0] = (struct pollfd){drain->stop_fd, POLLIN, 0};
    guint count = 1;

    /* Real-time priority if permitted: among many busy threads this one would run too late. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    for (int64_t start = g_get_monotonic_time(); !watched[0].revents;) {
        for (; count <= drain->rings->count; count++)
            watched[count] = (struct pollfd){drain->rings->rings[count - 1].fd, POLLIN, 0};
        poll(watched, count, round_interval_ms(g_get_monotonic_time() - start));
        if (drain->queued_bytes < QUEUE_BYTES || watched[0].revents)
            drain_round(drain, watched[0].revents);
    }
    return NULL;
}

struct drain *drain_start(struct ring_set *rings, GError **error)
{
    struct drain *drain = g_new0(struct drain, 1);
    drain->rings = rings;
    drain->chunks = g_async_queue_new_full(g_free);
    drain->round_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    drain->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (drain->round_fd < 0 || drain->stop_fd < 0)
        set_error(error, "cannot start recording: %s; raise ulimit -n", g_strerror(errno));
    else
        drain->thread = g_thread_try_new("memrec-drain", drain_until_stopped, drain, error);
    if (!drain->thread)
        g_clear_pointer(&drain, drain_destroy);
    return drain;
}

void drain_stop(struct drain *drain)
{
    if (!drain->thread)
        return;
    eventfd_write(drain->stop_fd, 1);
    g_thread_join(g_steal_pointer(&drain->thread));
}

void drain_destroy(struct drain *drain)
{
    if (!drain)
        return;
    drain_stop(drain);
    g_async_queue_unref(drain->chunks);
    close(drain->round_fd);
    close(drain->stop_fd);
    g_free(drain);
}

int drain_fd(const struct drain *drain)
{
    return drain->round_fd;
}

struct chunk *drain_take(struct drain *drain)
{
    struct chunk *chunk = g_async_queue_try_pop(drain->chunks);
    if (!chunk) {
        /* Cleared before the last look, so that no round can go unannounced. */
        eventfd_read(drain->round_fd, &(eventfd_t){0});
        chunk = g_async_queue_try_pop(drain->chunks);
    }
    if (chunk)
        drain->queued_bytes -= sizeof(*chunk) + chunk->size;
    return chunk;
}
