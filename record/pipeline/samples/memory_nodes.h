/* Which NUMA node holds each block of physical memory, as sysfs and perf.data files both tell it.
 */
#pragma once

#include "schema/writer.h"

/* Blocks `first` to `first + count - 1`. */
struct memory_run {
    uint64_t first;
    uint64_t count;
    uint64_t node;
};

/* Appends a struct memory_run, or lengthens the last one. */
void memory_nodes_add(GArray *runs, uint64_t block, uint64_t node);

/* Writes raw_memory, and reorders `runs`. A block that two nodes claim goes to neither. */
void memory_nodes_write(GArray *runs, uint64_t block_size, struct writer *writer);
