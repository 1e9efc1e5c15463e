#include "record/program/channel/merger.h"

enum {
    LOSS_WORDS = 3,
    MOST_CHANNELS = 1 << 14, /* Each is a mapping, of which a process may have 65,530. */
    /* Marks a thread id from another pid namespace, which matches no sample's. */
    FOREIGN_TID = 1 << 30,
};

struct channel {
    struct channel_source source;
    struct offer offer;
    uint64_t clock_offset; /* Taken off the times of a process in a time namespace. */
    uint64_t start_time;
    uint32_t own_pid;      /* As the process sees it. */
    bool dropped;          /* It stays until no cursor points to it. */
    unsigned cursor_count; /* Of both kinds. */
    GPtrArray *idle;       /* Cursors that have read all that was there. */
    uint64_t *seen;        /* The claimed chunks that have a cursor. */
    uint64_t losses[MEMREC_LOSSES_];
};

/* The unread part of a chunk, whose events are in order. A loss is a chunk of one event. */
struct chunk_cursor {
    uint64_t time; /* Of the next event. */
    struct channel_run run;
    bool is_loss;
    uint32_t index;
    bool is_final; /* Nothing will be added. */
    struct channel *channel;
    uint64_t loss[];
};

struct channel_merger {
    channel_handler *handle;
    void *context;
    GHashTable *channels; /* A set, without the dropped. */
    GPtrArray *ready;     /* A binary heap of the cursors with events, the earliest first. */
};

struct channel_merger *merger_create(channel_handler *handle, void *context)
{
    struct channel_merger merger = {handle, context, g_hash_table_new(NULL, NULL),
                                    g_ptr_array_new()};
    return g_memdup2(&merger, sizeof(merger));
}

void merger_add(struct channel_merger *merger, const struct offer *offer)
{
    if (g_hash_table_size(merger->channels) == MOST_CHANNELS) {
        offer_close(offer);
        return;
    }
    struct channel *channel = g_new(struct channel, 1);
    *channel = (struct channel){.source = {merger, offer->memory, offer->pid, NULL},
                                .offer = *offer,
                                .clock_offset = (uint64_t)offer->memory->clock_offset,
                                .own_pid = offer->memory->pid,
                                .idle = g_ptr_array_new(),
                                .seen = g_new0(uint64_t, offer->chunk_count / 64)};
    channel->start_time = offer->memory->start_time - channel->clock_offset;
    g_hash_table_add(merger->channels, channel);
}

static void free_if_unused(struct channel *channel)
{
    if (!channel->dropped || channel->cursor_count)
        return;
    offer_close(&channel->offer);
    g_ptr_array_unref(channel->idle);
    g_free(channel->seen);
    g_free(channel);
}

static void retire(struct chunk_cursor *cursor)
{
    struct channel *channel = cursor->channel;
    if (!cursor->is_loss && !channel->dropped) {
        struct memrec_channel_ *memory = channel->offer.memory;
        uint64_t others = ~(UINT64_C(1) << cursor->index % 64);
        channel->seen[cursor->index / 64] &= others;
        memrec_chunk_at_(memory, cursor->index)->used = 0;
        __atomic_and_fetch(&memory->claimed[cursor->index / 64], others, __ATOMIC_RELEASE);
        __atomic_sub_fetch(&memory->claimed_count, 1, __ATOMIC_RELAXED);
    }
    channel->cursor_count--;
    g_free(cursor);
}

void merger_drop(struct channel_source *source)
{
    struct channel_merger *merger = source->merger;
    struct channel *channel = (struct channel *)source;
    g_hash_table_remove(merger->channels, channel);
    channel->dropped = true;
    for (guint at = 0; at < channel->idle->len; at++)
        retire(channel->idle->pdata[at]);
    free_if_unused(channel);
}

void merger_destroy(struct channel_merger *merger)
{
    if (!merger)
        return;
    for (guint at = 0; at < merger->ready->len; at++) {
        struct channel *channel = ((struct chunk_cursor *)merger->ready->pdata[at])->channel;
        retire(merger->ready->pdata[at]);
        free_if_unused(channel);
    }
    g_autoptr(GList) channels = g_hash_table_get_keys(merger->channels);
    for (const GList *link = channels; link; link = link->next)
        merger_drop(link->data);
    g_hash_table_unref(merger->channels);
    g_ptr_array_unref(merger->ready);
    g_free(merger);
}

/* Reads the next event's time. False if there is no whole event. */
static inline bool peek(struct chunk_cursor *cursor)
{
    struct channel_run rest = cursor->run;
    struct channel_event event;
    rest.last_time = UINT64_MAX;
    if (!channel_run_take(&rest, &event))
        return false;
    cursor->time = event.time;
    return true;
}

static void make_ready(struct channel_merger *merger, struct chunk_cursor *cursor)
{
    guint at = merger->ready->len;
    g_ptr_array_add(merger->ready, cursor);
    struct chunk_cursor **heap = (struct chunk_cursor **)merger->ready->pdata;
    for (; at && heap[(at - 1) / 2]->time > cursor->time; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = cursor;
}

static inline void sink_first(struct chunk_cursor **heap, guint count)
{
    struct chunk_cursor *cursor = heap[0];
    guint at = 0;
    for (guint child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->time < heap[child]->time;
        if (heap[child]->time >= cursor->time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = cursor;
}

/* Learns how far the thread has written. False if there is no event to read. */
static bool catch_up(struct chunk_cursor *cursor)
{
    if (cursor->is_final)
        return false;
    const struct channel *channel = cursor->channel;
    const struct memrec_chunk_ *chunk = memrec_chunk_at_(channel->offer.memory, cursor->index);
    uint32_t used = __atomic_load_n(&chunk->used, __ATOMIC_ACQUIRE), tid = chunk->tid;
    cursor->is_final = used & MEMREC_SEALED_;
    cursor->run.end = chunk->words + MIN(used & ~MEMREC_SEALED_, MEMREC_CHUNK_WORDS_);
    if (used)
        cursor->run.tid = channel->own_pid == channel->source.pid ? tid
                          : tid == channel->own_pid               ? channel->source.pid
                                                                  : tid | FOREIGN_TID;
    return peek(cursor);
}

static void add_cursors(struct channel *channel)
{
    struct memrec_channel_ *memory = channel->offer.memory;
    for (uint32_t at = 0; at < channel->offer.chunk_count / 64; at++) {
        uint64_t fresh = __atomic_load_n(&memory->claimed[at], __ATOMIC_ACQUIRE);
        fresh &= ~channel->seen[at];
        channel->seen[at] |= fresh;
        for (; fresh; fresh &= fresh - 1) {
            struct chunk_cursor *cursor = g_new0(struct chunk_cursor, 1);
            cursor->channel = channel;
            cursor->index = at * 64 + (uint32_t)__builtin_ctzll(fresh);
            cursor->run.next = cursor->run.end = memrec_chunk_at_(memory, cursor->index)->words;
            cursor->run.start_time = channel->start_time;
            g_ptr_array_add(channel->idle, cursor);
            channel->cursor_count++;
        }
    }
}

/* The program sets last_time and then first_time, so a loss is either seen now or noted anew. */
static void add_loss(struct channel_merger *merger, struct channel *channel, enum memrec_loss_ loss)
{
    __typeof__(&channel->offer.memory->losses[0]) shared = &channel->offer.memory->losses[loss];
    if (!__atomic_load_n(&shared->first_time, __ATOMIC_RELAXED))
        return;
    uint64_t first = __atomic_exchange_n(&shared->first_time, 0, __ATOMIC_SEQ_CST);
    uint64_t last = __atomic_load_n(&shared->last_time, __ATOMIC_SEQ_CST);
    uint64_t count = __atomic_load_n(&shared->count, __ATOMIC_RELAXED);

    struct chunk_cursor *cursor = g_malloc0(sizeof(*cursor) + (1 + LOSS_WORDS) * sizeof(uint64_t));
    cursor->loss[0] = (first - channel->clock_offset - channel->start_time) << MEMREC_TIME_SHIFT_ |
                      MEMREC_LOSS_ << MEMREC_KIND_SHIFT_ | LOSS_WORDS;
    cursor->loss[1] = loss;
    cursor->loss[2] = MAX(first, last) - channel->clock_offset;
    cursor->loss[3] = count - channel->losses[loss];
    cursor->run = (struct channel_run){.next = cursor->loss,
                                       .end = cursor->loss + 1 + LOSS_WORDS,
                                       .start_time = channel->start_time};
    cursor->is_loss = cursor->is_final = true;
    cursor->channel = channel;
    channel->losses[loss] = count;
    channel->cursor_count++;
    peek(cursor);
    make_ready(merger, cursor);
}

void merger_refresh(struct channel_merger *merger)
{
    GHashTableIter channels;
    g_hash_table_iter_init(&channels, merger->channels);
    for (struct channel *channel; g_hash_table_iter_next(&channels, (void **)&channel, NULL);) {
        add_cursors(channel);
        for (guint at = channel->idle->len; at--;) {
            struct chunk_cursor *cursor = channel->idle->pdata[at];
            if (catch_up(cursor))
                make_ready(merger, g_ptr_array_steal_index_fast(channel->idle, at));
            else if (cursor->is_final)
                retire(g_ptr_array_steal_index_fast(channel->idle, at));
        }
        for (enum memrec_loss_ loss = 0; loss < MEMREC_LOSSES_; loss++)
            add_loss(merger, channel, loss);
    }
}

/* Handles the cursor's events up to `time`. Returns whether it has more. */
static inline bool handle_run(struct channel_merger *merger, struct chunk_cursor *cursor,
                              uint64_t time)
{
    if (cursor->channel->dropped)
        return false;
    cursor->run.last_time = time;
    merger->handle(merger->context, &cursor->channel->source, &cursor->run);
    return peek(cursor) || catch_up(cursor);
}

void merger_until(struct channel_merger *merger, uint64_t time)
{
    GPtrArray *ready = merger->ready;
    struct chunk_cursor **heap = (struct chunk_cursor **)ready->pdata;
    while (ready->len && heap[0]->time <= time) {
        struct chunk_cursor *cursor = heap[0];
        uint64_t run_end = time;
        for (guint child = 1; child < MIN(ready->len, 3); child++)
            run_end = MIN(run_end, heap[child]->time);
        if (!handle_run(merger, cursor, run_end)) {
            struct channel *channel = cursor->channel;
            g_ptr_array_steal_index_fast(ready, 0);
            if (cursor->is_final || channel->dropped)
                retire(cursor);
            else
                g_ptr_array_add(channel->idle, cursor);
            free_if_unused(channel);
        }
        if (ready->len > 1)
            sink_first(heap, ready->len);
    }
}

void merger_end_thread(struct channel_source *source, uint32_t tid)
{
    GPtrArray *idle = ((struct channel *)source)->idle;
    for (guint at = idle->len; at--;)
        if (((struct chunk_cursor *)idle->pdata[at])->run.tid == tid)
            retire(g_ptr_array_steal_index_fast(idle, at));
}
