/* Decides what the probe may read: ordinary memory, and nothing that could be a device. */
#pragma once

#include "record/sources/probe/protocol.h"

/*
 * Covers all of a thread's mappings that are not known to be ordinary, and if they are many, some
 * of the gaps between them. Fails with errno.
 */
bool allowed_find_denied(uint32_t tid, struct uop_range denied[PROBE_DENIED_RANGES]);

/* The end of the highest page of physical memory; 0 if unknown. */
uint64_t allowed_top_of_memory(void);

/*
 * The direct map, the page structures and the kernel's image, from one address in the direct map
 * and one from vmalloc. The vmalloc area itself is left out, since devices are mapped there.
 */
void allowed_kernel_ranges(uint64_t direct_map_address, uint64_t vmalloc_address,
                           uint64_t top_of_memory, struct uop_range ranges[PROBE_KERNEL_RANGES]);
