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

/* The format of the software event page-faults, whose fields come from the sample itself. */
#define PAGE_FAULT_SYSTEM "software"
#define PAGE_FAULT_FORMAT                                             \
    "name: page_faults\nID: 0\nformat:\n"                             \
    "\tfield:unsigned long address;\toffset:0;\tsize:8;\tsigned:0;\n" \
    "\tfield:unsigned long ip;\toffset:8;\tsize:8;\tsigned:0;\n"
