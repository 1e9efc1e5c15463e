/* One CPU's ring buffer, into which every event on that CPU writes. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "record/base/records/record.h"

struct ring {
    uint32_t cpu;
    int fd; /* An idle event on memrec itself, so that the ring outlives any profiled thread. */
    struct perf_event_mmap_page *control;
    size_t size; /* Of the data, which start one page after `control`. */
    void *aux;   /* See aux_area.h; NULL if there is none. */
    size_t aux_size;
};

/* Rings never move, and `count` covers only complete ones, so a set can grow while it is drained.
 */
struct ring_set {
    struct ring *rings; /* Has room for MOST_RINGS. */
    _Atomic guint count;
    bool counts_losses; /* The kernel has PERF_FORMAT_LOST. */
};

enum {
    /* Enough for the time that a busy machine may keep the recorder from running. */
    RING_BYTES = 2 << 20,
    MOST_RINGS = RECORD_CPU_LIMIT,
};

/* Maps rings of up to `largest` bytes, as the locked-memory limit allows. `clock` is any event that
 * will use them. */
bool ring_set_init(struct ring_set *set, const GArray *cpus, const struct perf_event_attr *clock,
                   size_t largest, GError **error);
void ring_set_deinit(struct ring_set *set);

/* Throws away what waits in the rings, whose events have been closed. */
void ring_set_discard(struct ring_set *set);

/* Moves the rings of `more` to the end of `set`. */
void ring_set_take(struct ring_set *set, struct ring_set *more);

/* The bytes of whole records that wait to be read. */
size_t ring_waiting(const struct ring *ring);

/* Moves `size` waiting bytes to `out`, and gives their room back to the kernel. */
void ring_take(struct ring *ring, void *out, size_t size);

/* The same for any circular `area`, whose size is a power of two. */
void ring_copy_out(const void *area, size_t area_size, __u64 *tail, void *out, size_t size);
