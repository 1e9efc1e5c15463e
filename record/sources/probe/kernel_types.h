/*
 * Finds where the kernel keeps the fields that the probe reads, from its BTF. libbpf could, but it
 * copies and checks all of that, some megabytes, which would be a third of the probe's start-up.
 */
#pragma once

#include <stddef.h>

#include "record/sources/probe/protocol.h"

/* Returns false if the BTF is malformed or lacks a field. `btf` is aligned to 4 bytes. */
bool kernel_types_find_offsets(const void *btf, size_t size, uint32_t offsets[KERNEL_FIELDS]);
