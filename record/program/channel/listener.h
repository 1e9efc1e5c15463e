/* The socket on which profiled programs hand over their channels (see include/memrec.h). */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MEMREC_CHECK_HEADER_
#define MEMREC_LAYOUT_ONLY_
#include "include/memrec.h"

/* Any local process can connect, and can change its memory at any time: trust none of it. */
struct offer {
    uint32_t pid; /* From the kernel. */
    uint32_t chunk_count;
    struct memrec_channel_ *memory; /* Mapped here; it cannot shrink. */
    struct lifeline *lifeline;      /* What mapped it. */
};

struct listener *listener_create(GError **error);
void listener_destroy(struct listener *listener);

/* Takes the next channel, if there is one now. */
bool listener_take(struct listener *listener, struct offer *offer);

/* Tells the program to stop writing, and gives the memory back. */
void offer_close(const struct offer *offer);
