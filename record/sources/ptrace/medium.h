/* The kinds of file whose transfers a signal cuts short, each in its own way. */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/call.h"

enum medium {
    MEDIUM_OTHER,
    MEDIUM_PIPE,
    MEDIUM_TERMINAL, /* Or another character device. */
    MEDIUM_ENDLESS,  /* /dev/zero, /dev/urandom and their like. */
    /* Sockets come last. */
    MEDIUM_DATAGRAMS,
    MEDIUM_TCP,
    MEDIUM_LOCAL_STREAM,
};

/* Of the descriptor that is the call's argument at `index`. */
enum medium medium_of(const struct system_call *call, unsigned index);

static inline bool medium_is_socket(enum medium medium)
{
    return medium >= MEDIUM_DATAGRAMS;
}

static inline bool medium_is_stream_socket(enum medium medium)
{
    return medium >= MEDIUM_TCP;
}
