/*
 * A priority queue of variable-sized items by time, for input that is made of sorted runs. Items
 * are appended to large blocks and never move; a heap holds only the head of each run. So sorted
 * input costs a comparison an item, and k interleaved runs cost log k. Equal times keep their
 * order.
 */
#pragma once /* Private to this folder. */

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct queue_item {
    uint64_t time;
    uint32_t tag;           /* The caller's. */
    uint32_t size : 31;     /* Of `bytes`. */
    uint32_t continues : 1; /* The next item in the block is of the same run. */
    uint8_t bytes[];        /* Aligned to 8. */
};

struct queue {
    GArray *runs;                /* A binary heap. */
    struct queue_block *filling; /* Where items are added. */
    struct queue_item *last;     /* The last one added to it, while still queued. */
    GPtrArray *spare_blocks;
    uint64_t runs_started;
    size_t bytes_held; /* In the blocks that hold items. */
};

enum {
    QUEUE_ITEM_MAX = 1 << 17
};

void queue_init(struct queue *queue);
void queue_deinit(struct queue *queue);

/* Returns room for `size` bytes, to be filled before the next call. */
void *queue_add(struct queue *queue, uint64_t time, uint32_t tag, size_t size);

/* Removes the oldest item, unless it is newer than `limit`. It is good until the next add. */
struct queue_item *queue_take(struct queue *queue, uint64_t limit);
