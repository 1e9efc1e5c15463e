/* An event whose every hit is logged with its fields, and what is needed to read those. */
#pragma once

#include <stdbool.h>

struct tracepoint {
    bool is_one;
    bool swapped; /* Its fields are not in the host's byte order. */
    /* These are NULL if a file lacks them. They are read when the event is added, and not kept. */
    const char *system;
    const char *format; /* As in tracefs. */
};

/* Software events are traced under this system. The bytes of a hit are its address and its ip. */
#define SOFTWARE_SYSTEM "software"
