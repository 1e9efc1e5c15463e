/* Lifts the code that the probe asks for, and what lies near it, into the probe's blocks. */
#pragma once

#include <stddef.h>

#include "record/sources/probe/protocol.h"

/* Returns how many bytes it read. */
typedef size_t code_reader(void *context, uint64_t address, void *buffer, size_t size);

/* The three maps are the kernel side's, and start as zeros. */
struct published_code {
    struct probe_block *blocks;
    struct probe_bucket *buckets;
    uint32_t *epoch;
    uint32_t serial; /* Of the last block. */
};

/* Lifts what is at `address` and what may follow it, nearest first. False if the first was there.
 */
bool published_code_add(struct published_code *code, uint64_t layout, uint64_t address,
                        unsigned most_blocks, code_reader *read, void *context);
