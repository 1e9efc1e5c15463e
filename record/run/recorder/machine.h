/* Stores what a reader needs to know of the machine that a live recording was made on. */
#pragma once /* Private to this folder. */

#include "record/pipeline/samples/pipeline.h"

/* Sets the architecture, and writes raw_cpu and the machine's meta keys. */
void machine_describe(struct pipeline *pipeline, const GArray *cpus);

/* Writes a CPU's row of raw_cpu. */
void machine_describe_cpu(struct pipeline *pipeline, uint32_t cpu);

/* Writes raw_memory, which only physical addresses need. */
void machine_describe_memory(struct pipeline *pipeline);
