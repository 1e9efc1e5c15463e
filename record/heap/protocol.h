/* What the preloaded library and memrec agree on, beyond the events of include/memrec.h. */
#pragma once

/* memrec's pid. A daemon has no other way to find it. */
#define HEAP_RECORDER_VARIABLE "MEMREC_HEAP"

enum {
    /* When the channel is nearly full, objects below this size go unreported to spare the rest. */
    HEAP_LARGE_OBJECT = 32 << 10,
};
