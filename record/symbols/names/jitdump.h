/* Reads jit-PID.dump, in which a JIT compiler lists its functions with their code and lines. */
#pragma once /* Private to this folder. */

#include "record/symbols/names/jit_function.h"

struct jitdump {
    uint64_t position; /* Of the next record; 0 until the header has been read. */
    uint64_t created_ns;
    uint64_t newest_ns; /* Of the last record read. */
    bool has_times;     /* They are nanoseconds, and not the processor's ticks. */
    bool is_swapped;
    uint32_t line_shift; /* What its writer adds to the addresses of lines. */
};

/*
 * Appends a struct jit_function to `functions` for each whole record from `position` on that loads
 * or moves code. Returns false if the file is no jitdump file.
 */
bool jitdump_read(struct jitdump *dump, int fd, GQueue *functions);
