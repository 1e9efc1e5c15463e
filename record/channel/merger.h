/*
 * Hands out the events of all channels in time order, no further than it is told, so that they can
 * be interleaved with samples. Events are read where the program wrote them: nothing is queued.
 */
#pragma once

#include "record/channel/listener.h"

struct channel_event {
    enum memrec_kind_ kind;
    uint32_t count;
    const uint64_t *words; /* The program may be changing them: read each once. */
    uint64_t time;         /* On the channel's clock. The channels of one merger share theirs. */
    uint32_t tid;
};

/* A channel's place for its reader. */
struct channel_source {
    struct merger *merger;
    uint32_t pid;
    void *reader; /* NULL at first. */
};

typedef void channel_handler(void *context, struct channel_source *source,
                             const struct channel_event *event);

struct merger *merger_create(channel_handler *handle, void *context);
void merger_destroy(struct merger *merger);

/* Takes over the offer. */
void merger_add(struct merger *merger, const struct offer *offer);

/* Looks for what has been written. Events older than this call are then known. */
void merger_refresh(struct merger *merger);

/* Handles the known events up to and including `time`. */
void merger_until(struct merger *merger, uint64_t time);

/* Frees the chunks of a thread that has ended. */
void merger_end_thread(struct merger *merger, uint32_t pid, uint32_t tid);

/* Closes a channel, and skips the events that it has left. Not for a handler to call. */
void merger_drop(struct channel_source *source);
