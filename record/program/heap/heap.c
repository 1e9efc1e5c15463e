#include "record/program/heap/heap.h"

#include "record/program/heap/mappings.h"
#include "record/program/heap/sites.h"
#include "util/row_ids.h"

enum {
    OBJECT_WORDS = 3,
    TABLE_BYTES = 1 << 30,
    RESIZING_THREADS = 16,
    RECENT_ALLOCATIONS = 1024,
    PREFETCHED_WORDS = 256,
    PREFETCHED_EVENTS = 64,
};

struct heaps {
    struct writer *writer;
    struct row_ids rows;
    struct object_budget budget;
    uint64_t lost_events;
    uint32_t code_versions;
    struct sites sites;
};

/* In `objects` and `mappings`, an object's site is its stack's number in `sites`. */
struct heap {
    struct heaps *heaps;
    struct process *process;
    struct objects objects;
    struct range_tree mappings;
    bool is_reported; /* A child may have its parent's objects and no channel. */
    bool has_stopped;
    uint32_t code_version;
    /* Events were lost up to these times, so an older object may have been freed unseen. */
    uint64_t small_lost_until;
    uint64_t large_lost_until;
    struct object resizing[RESIZING_THREADS]; /* By thread id: what realloc was last given. */
    /* For samples that come late: no event after `reached` has been applied. */
    uint64_t reached;
    uint64_t allocation_count;
    struct recent_allocation {
        uint64_t start, time;
    } recent[RECENT_ALLOCATIONS]; /* A ring of the newest objects. */
};

struct heaps *heaps_create(struct pipeline *pipeline)
{
    struct heaps *heaps = g_new0(struct heaps, 1);
    sites_init(&heaps->sites, pipeline_names(pipeline), pipeline_writer(pipeline));
    heaps->writer = pipeline_writer(pipeline);
    heaps->budget.limit = TABLE_BYTES;
    interner_init(&heaps->rows.interner, OBJECT_WORDS);
    interner_enable_expiry(&heaps->rows.interner);
    return heaps;
}

void heaps_destroy(struct heaps *heaps)
{
    if (!heaps)
        return;
    sites_deinit(&heaps->sites);
    interner_deinit(&heaps->rows.interner);
    g_free(heaps);
}

void heaps_write_counts(struct heaps *heaps)
{
    writer_set_meta(heaps->writer, "heap_lost_events", sql_int(heaps->lost_events));
    writer_set_meta(heaps->writer, "heap_untracked_objects", sql_int(heaps->budget.refused));
}

struct heap *heap_create(struct heaps *heaps, struct process *process, struct heap *parent)
{
    struct heap *heap = g_new0(struct heap, 1);
    heap->heaps = heaps;
    heap->process = process;
    if (parent)
        objects_init_copy(&heap->objects, &parent->objects);
    else
        objects_init(&heap->objects, &heaps->budget);
    heap->mappings = parent ? range_tree_copy(&parent->mappings) : mappings_create();
    heap_code_changed(heap);
    return heap;
}

void heap_destroy(struct heap *heap)
{
    if (!heap)
        return;
    objects_forget(&heap->objects, false);
    range_tree_clear(&heap->mappings);
    g_free(heap);
}

bool heap_has_stopped(const struct heap *heap)
{
    return heap->has_stopped;
}

void heap_code_changed(struct heap *heap)
{
    heap->code_version = ++heap->heaps->code_versions;
}

static inline void note_allocation(struct heap *heap, uint64_t start, uint64_t time)
{
    heap->recent[heap->allocation_count++ % RECENT_ALLOCATIONS] =
        (struct recent_allocation){start, time};
}

static bool may_be_newer(const struct heap *heap, uint64_t start, uint64_t time)
{
    if (heap->reached <= time)
        return false;
    for (size_t at = 0; at < RECENT_ALLOCATIONS; at++)
        if (heap->recent[at].start == start && heap->recent[at].time > time)
            return true;
    return heap->recent[heap->allocation_count % RECENT_ALLOCATIONS].time > time;
}

/* Of an event with an address, a size and callers. */
static inline struct object describe(struct heap *heap, const struct channel_source *source,
                                     const struct channel_event *event)
{
    return (struct object){event->words[0], event->words[1],
                           sites_add_stack(&heap->heaps->sites, heap->process, heap->code_version,
                                           source->memory, event->words + 2, event->count - 2,
                                           event->words[1] >= HEAP_LARGE_OBJECT)};
}

static inline void add_object(struct heap *heap, struct object object, uint64_t time)
{
    note_allocation(heap, object.start, time);
    if (object.site && (time > heap->small_lost_until ||
                        (time > heap->large_lost_until && object.size >= HEAP_LARGE_OBJECT)))
        objects_add(&heap->objects, object.start, object.size, object.site);
}

static void add_mapping(struct heap *heap, struct object object, uint64_t time)
{
    note_allocation(heap, object.start, time);
    if (time > heap->large_lost_until)
        mappings_add(&heap->mappings, object);
}

static void apply_loss(struct heap *heap, bool small_only, uint64_t until, uint64_t count)
{
    heap->heaps->lost_events += count;
    heap->small_lost_until = MAX(heap->small_lost_until, until);
    objects_forget(&heap->objects, small_only);
    memset(heap->resizing, 0, sizeof(heap->resizing));
    if (!small_only) {
        heap->large_lost_until = MAX(heap->large_lost_until, until);
        mappings_remove(&heap->mappings, 0, UINT64_MAX);
    }
}

static G_GNUC_NO_INLINE void apply_rare(struct heap *heap, const struct channel_source *source,
                                        struct channel_event event)
{
    const uint64_t *words = event.words;
    struct object *resizing = &heap->resizing[event.tid % RESIZING_THREADS];
    if (event.kind == MEMREC_HEAP_) {
        /* A second such event means an exec whose record was lost. */
        if (heap->is_reported)
            apply_loss(heap, false, event.time, 0);
        heap->is_reported = true;
    } else if (event.kind == MEMREC_HEAP_OFF_) {
        apply_loss(heap, false, UINT64_MAX, 0);
        heap->has_stopped = true;
    } else if (event.kind == MEMREC_RESIZE_ && event.count >= 1) {
        *resizing = objects_take(&heap->objects, words[0]);
    } else if (event.kind == MEMREC_RESTORE_ && event.count >= 1) {
        if (resizing->start == words[0])
            add_object(heap, *resizing, event.time);
    } else if (event.kind == MEMREC_MAP_ && event.count >= 3) {
        add_mapping(heap, describe(heap, source, &event), event.time);
    } else if (event.kind == MEMREC_UNMAP_ && event.count >= 2) {
        mappings_remove(&heap->mappings, words[0], words[1]);
    } else if (event.kind == MEMREC_LOSS_ && event.count >= 3) {
        apply_loss(heap, words[0] == MEMREC_LOST_SMALL_, words[1], words[2]);
    }
}

/*
 * In a large heap each free misses the cache, so those ahead are prefetched and their misses
 * overlap. Returns the end of the events that it looked at.
 */
static G_GNUC_NO_INLINE const uint64_t *prefetch_frees(const struct heap *heap,
                                                       struct channel_run run)
{
    struct channel_event event;
    for (int left = PREFETCHED_EVENTS; left && channel_run_take(&run, &event); left--)
        if (event.kind == MEMREC_FREE_ && event.count)
            objects_prefetch(&heap->objects, event.words[0]);
    return run.next;
}

void heap_apply(struct heap *heap, const struct channel_source *source, struct channel_run *run)
{
    struct channel_run rest = *run; /* A copy can stay in registers. */
    const uint64_t *prefetched = rest.next;
    for (struct channel_event event; channel_run_take(&rest, &event);) {
        __builtin_prefetch(event.words + PREFETCHED_WORDS);
        if (event.kind == MEMREC_ALLOCATE_ && event.count >= 3) {
            add_object(heap, describe(heap, source, &event), event.time);
        } else if (event.kind != MEMREC_FREE_ || event.count != 1) {
            apply_rare(heap, source, event);
        } else if (!objects_remove_quickly(&heap->objects, event.words[0])) {
            if (rest.next > prefetched)
                prefetched = prefetch_frees(heap, rest);
            objects_take(&heap->objects, event.words[0]);
        }
    }
    run->next = rest.next;
    heap->reached = MAX(heap->reached, rest.last_time);
}

struct object heap_find(const struct heap *heap, uint64_t address, uint64_t time)
{
    struct object object;
    bool found = heap->is_reported && (objects_find(&heap->objects, address, &object) ||
                                       mappings_find(&heap->mappings, address, &object));
    if (!found || !object.site || may_be_newer(heap, object.start, time))
        return (struct object){0};
    return object;
}

uint32_t heaps_store(struct heaps *heaps, struct object object)
{
    if (!object.site)
        return 0;
    const uint64_t key[OBJECT_WORDS] = {object.start, object.size, object.site};
    bool added;
    uint32_t id = row_ids_add(&heaps->rows, key, OBJECT_WORDS, &added);
    if (!added)
        return id;
    uint32_t site = sites_store(&heaps->sites, object.site);
    WRITER_RUN(heaps->writer,
               "INSERT INTO raw_object (id, instruction_id, start, size, alloc_stack_id) "
               "VALUES (?, ?, ?, ?, ?)",
               sql_int(id), sql_int(site), sql_int(object.start), sql_int(object.size),
               sql_int(object.site));
    return id;
}
