#include "record/pipeline/stream/queue.h"

enum {
    BLOCK_SIZE = 2 * QUEUE_ITEM_MAX
};

struct queue_block {
    uint32_t used;
    uint32_t runs; /* Those not yet taken to their end. */
    uint64_t words[BLOCK_SIZE / 8];
};

/* Items of one block, adjacent and in time order. */
struct sorted_run {
    uint64_t time; /* Of the head. */
    uint64_t number;
    struct queue_item *head;
    struct queue_block *block;
};

static size_t item_span(size_t size)
{
    return sizeof(struct queue_item) + ((size + 7) & ~(size_t)7);
}

static bool comes_before(const struct sorted_run *a, const struct sorted_run *b)
{
    return a->time < b->time || (a->time == b->time && a->number < b->number);
}

void queue_init(struct queue *queue)
{
    *queue = (struct queue){
        .runs = g_array_new(false, false, sizeof(struct sorted_run)),
        .spare_blocks = g_ptr_array_new_with_free_func(g_free),
    };
}

void queue_deinit(struct queue *queue)
{
    while (queue_take(queue, UINT64_MAX))
        continue;
    g_array_unref(queue->runs);
    g_ptr_array_unref(queue->spare_blocks);
}

static void start_block(struct queue *queue)
{
    GPtrArray *spare = queue->spare_blocks;
    queue->filling =
        spare->len ? g_ptr_array_steal_index(spare, spare->len - 1) : g_new(struct queue_block, 1);
    queue->filling->used = queue->filling->runs = 0;
    queue->last = NULL;
    queue->bytes_held += BLOCK_SIZE;
}

static void start_run(struct queue *queue, struct queue_item *item)
{
    struct sorted_run run = {item->time, queue->runs_started++, item, queue->filling};
    size_t at = queue->runs->len;
    g_array_append_val(queue->runs, run);
    struct sorted_run *heap = &g_array_index(queue->runs, struct sorted_run, 0);
    for (; at && comes_before(&run, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = run;
    run.block->runs++;
}

void *queue_add(struct queue *queue, uint64_t time, uint32_t tag, size_t size)
{
    size_t span = item_span(size);
    if (!queue->filling || queue->filling->used + span > BLOCK_SIZE)
        start_block(queue);
    struct queue_item *item = (struct queue_item *)&queue->filling->words[queue->filling->used / 8];
    queue->filling->used += span;
    *item = (struct queue_item){time, tag, size, false};
    if (queue->last && queue->last->time <= time)
        queue->last->continues = true;
    else
        start_run(queue, item);
    queue->last = item;
    return item->bytes;
}

/* Drops the heap's first run, which has been taken to its end, and puts the last in its place. */
static void end_run(struct queue *queue)
{
    struct sorted_run *run = &g_array_index(queue->runs, struct sorted_run, 0);
    if (run->head == queue->last)
        queue->last = NULL;
    if (--run->block->runs == 0) {
        if (run->block == queue->filling)
            queue->filling = NULL;
        g_ptr_array_add(queue->spare_blocks, run->block);
        queue->bytes_held -= BLOCK_SIZE;
    }
    g_array_remove_index_fast(queue->runs, 0);
}

static void sift_down(struct sorted_run *heap, size_t count)
{
    struct sorted_run moving = heap[0];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && comes_before(&heap[child + 1], &heap[child]))
            child++;
        if (!comes_before(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

struct queue_item *queue_take(struct queue *queue, uint64_t limit)
{
    if (!queue->runs->len)
        return NULL;
    struct sorted_run *heap = &g_array_index(queue->runs, struct sorted_run, 0);
    if (heap->time > limit)
        return NULL;
    struct queue_item *item = heap->head;
    if (item->continues) {
        heap->head = (struct queue_item *)((uint8_t *)item + item_span(item->size));
        heap->time = heap->head->time;
    } else {
        end_run(queue);
    }
    size_t count = queue->runs->len;
    if (count > 1 && (heap[1].time <= heap->time || (count > 2 && heap[2].time <= heap->time)))
        sift_down(heap, count);
    return item;
}
