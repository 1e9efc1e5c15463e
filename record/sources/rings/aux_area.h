/* The second area of a CPU's ring, into which Arm SPE writes its packets. */
#pragma once

#include "record/sources/rings/descriptors.h"

/* The largest ring that leaves room for an AUX area in the default locked-memory allowance. */
enum {
    RING_BYTES_BESIDE_AUX = 128 << 10
};

/*
 * Gives an area, as large as the locked-memory limit allows, to each ring that has an event with
 * `uses_aux`. Call it before any event is enabled. ring_set_deinit unmaps them.
 */
bool aux_areas_map(struct ring_set *rings, const struct descriptors *descriptors, GError **error);

/* As ring_waiting; 0 if the ring has no area. */
size_t aux_area_waiting(const struct ring *ring);

/* Whether so many waiting bytes may have left the hardware no room, which disables its event. */
bool aux_area_is_full(const struct ring *ring, size_t waiting);

void aux_area_take(struct ring *ring, void *out, size_t size);
