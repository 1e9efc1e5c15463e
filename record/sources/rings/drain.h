/*
 * A thread that does nothing but empty the rings into a bounded queue, so that they never wait for
 * symbols or SQLite. When the queue is full, samples are cut down to a stub that can be counted,
 * and other records are kept.
 */
#pragma once

#include "record/sources/rings/ring.h"

/* The type of a sample's stub: a header and then the event's id. */
enum {
    RECORD_TYPE_DROPPED = 0x7fffffff
};

/* Whole records from one ring or, if `size` is 0, the end of a round over all rings. */
struct chunk {
    uint32_t ring;
    bool was_full; /* The ring may have lost records after these. */
    size_t size;
    bool is_aux;       /* The bytes are packets from its AUX area, and no records. */
    uint64_t began_ns; /* Of a round: the records older than this are in it or before it. */
    uint8_t bytes[] __attribute__((aligned(8)));
};

struct drain *drain_start(struct ring_set *rings, GError **error);

/* Empties the rings a last time and ends the thread. What is queued can still be taken. */
void drain_stop(struct drain *drain);
void drain_destroy(struct drain *drain);

/* Readable once a round has ended. */
int drain_fd(const struct drain *drain);

/* The oldest chunk, which the caller frees; NULL if there is none now. */
struct chunk *drain_take(struct drain *drain);
