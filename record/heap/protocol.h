/* What the preloaded library and memrec agree on, beyond the events of include/memrec.h. */
#pragma once

/* memrec's pid, which a daemon has no other way to find, and perhaps the suffix. */
#define HEAP_RECORDER_VARIABLE "MEMREC_HEAP"
#define HEAP_TICKS_SUFFIX ",tsc"

enum {
    /* When the channel is nearly full, objects below this size go unreported to spare the rest. */
    HEAP_LARGE_OBJECT = 32 << 10,
};
