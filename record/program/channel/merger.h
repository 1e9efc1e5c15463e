/*
 * Hands out the events of all channels in time order, no further than it is told, so that they can
 * be interleaved with samples. Events are read where the program wrote them: nothing is queued.
 */
#pragma once

#include "record/program/channel/listener.h"

struct channel_event {
    enum memrec_kind_ kind;
    size_t count;
    const uint64_t *words; /* The program may be changing them: read each once. */
    uint64_t time;         /* On the channel's clock. The channels of one merger share theirs. */
    uint32_t tid;
};

/* A thread's next events, as far as none from elsewhere comes between them. */
struct channel_run {
    const uint64_t *next, *end;
    uint64_t start_time; /* The channel's. */
    uint64_t last_time;  /* Later events are not part of the run. */
    uint32_t tid;
};

/* False at the run's end, or unless the whole event is there. */
static inline bool channel_run_take(struct channel_run *run, struct channel_event *event)
{
    if (run->next >= run->end)
        return false;
    uint64_t head = __atomic_load_n(run->next, __ATOMIC_RELAXED);
    *event = (struct channel_event){.kind = head % (1 << MEMREC_TIME_SHIFT_) >> MEMREC_KIND_SHIFT_,
                                    .count = head % (1 << MEMREC_KIND_SHIFT_),
                                    .words = run->next + 1,
                                    .time = run->start_time + (head >> MEMREC_TIME_SHIFT_),
                                    .tid = run->tid};
    if (event->time > run->last_time || event->count > (size_t)(run->end - event->words))
        return false;
    run->next = event->words + event->count;
    return true;
}

/* What a handler knows of a channel. */
struct channel_source {
    struct channel_merger *merger;
    struct memrec_channel_ *memory;
    uint32_t pid;
    void *reader; /* For the handler's own use; NULL at first. */
};

/* It must take all of the run's events. */
typedef void channel_handler(void *context, struct channel_source *source, struct channel_run *run);

struct channel_merger *merger_create(channel_handler *handle, void *context);
void merger_destroy(struct channel_merger *merger);

/* Takes over the offer. */
void merger_add(struct channel_merger *merger, const struct offer *offer);

/* Looks for what has been written. Events older than this call are then known. */
void merger_refresh(struct channel_merger *merger);

/* Handles the known events up to and including `time`. */
void merger_until(struct channel_merger *merger, uint64_t time);

/* Frees the chunks of a thread that has ended. */
void merger_end_thread(struct channel_source *source, uint32_t tid);

/* Closes a channel, and skips the events that it has left. Not for a handler to call. */
void merger_drop(struct channel_source *source);
