#include "record/heap/heap.h"

#include "record/heap/mappings.h"
#include "record/heap/protocol.h"
#include "record/names/state.h"

enum {
    OBJECT_WORDS = 3,
    TABLE_BYTES = 1 << 30,
    CACHED_SITES = 1 << 12,
    RESIZING_THREADS = 16,
};

/* What a return address stands for in one process, while its code stays as it is. */
struct site {
    uint64_t address;
    uint32_t code_version;
    uint32_t instruction_id : 31, is_library : 1;
};

struct heaps {
    struct names *names;
    struct writer *writer;
    struct row_ids rows;
    struct object_budget budget;
    uint64_t lost_events;
    uint32_t code_versions;
    struct site sites[CACHED_SITES];
};

struct heap {
    struct heaps *heaps;
    struct objects *objects;
    GTree *mappings;
    bool is_reported;      /* A child may have its parent's objects and no channel. */
    uint32_t code_version; /* Unique among all processes. */
    /* The end of an object that was made by these times may have been lost. */
    uint64_t small_doubted_until;
    uint64_t large_doubted_until;
    struct object resizing[RESIZING_THREADS]; /* By thread id: what realloc was last given. */
};

struct heaps *heaps_create(struct pipeline *pipeline)
{
    struct heaps *heaps = g_new0(struct heaps, 1);
    heaps->names = pipeline_names(pipeline);
    heaps->writer = pipeline_writer(pipeline);
    heaps->budget.limit = TABLE_BYTES;
    interner_init(&heaps->rows.interner, OBJECT_WORDS);
    interner_let_fade(&heaps->rows.interner);
    return heaps;
}

void heaps_destroy(struct heaps *heaps)
{
    if (heaps)
        interner_deinit(&heaps->rows.interner);
    g_free(heaps);
}

void heaps_write_counts(struct heaps *heaps)
{
    writer_set_meta(heaps->writer, "heap_lost_events", sql_int(heaps->lost_events));
    writer_set_meta(heaps->writer, "heap_untracked_objects", sql_int(heaps->budget.refused));
}

struct heap *heap_create(struct heaps *heaps, const struct heap *parent)
{
    struct heap *heap = g_new0(struct heap, 1);
    heap->heaps = heaps;
    heap->objects = parent ? objects_copy(parent->objects) : objects_create(&heaps->budget);
    heap->mappings = parent ? mappings_copy(parent->mappings) : mappings_create();
    heap_code_changed(heap);
    return heap;
}

void heap_destroy(struct heap *heap)
{
    if (!heap)
        return;
    objects_destroy(heap->objects);
    g_tree_unref(heap->mappings);
    g_free(heap);
}

void heap_code_changed(struct heap *heap)
{
    heap->code_version = ++heap->heaps->code_versions;
}

/* Those that run a callback may have the program's own code inlined in them. */
static bool is_library_function(const char *mangled)
{
    static const char *const prefixes[] = {"_ZSt",  "_ZNSt", "_ZNKSt", "_ZNSa",
                                           "_ZNSs", "_Znw",  "_Zna",   "_ZN9__gnu_cxx"};
    if (!mangled || strstr(mangled, "invoke") || strstr(mangled, "6_M_run"))
        return false;
    for (size_t at = 0; at < G_N_ELEMENTS(prefixes); at++)
        if (g_str_has_prefix(mangled, prefixes[at]))
            return true;
    return false;
}

static __attribute__((noinline)) struct site
name_site(const struct heap *heap, struct process *process, uint64_t return_address)
{
    struct names *names = heap->heaps->names;
    uint64_t call = return_address - 1;
    return (struct site){return_address, heap->code_version,
                         names_locate_address(names, process, MODE_USER, call).instruction_id,
                         is_library_function(names_function_at(names, process, call))};
}

/* Its site is the first caller outside the C++ library, else the outermost that is known. */
static inline __attribute__((always_inline)) struct object
describe(struct heap *heap, struct process *process, const struct channel_event *event)
{
    for (uint32_t at = 2;; at++) {
        uint64_t address = event->words[at];
        uint64_t hash = (address + heap->code_version) * 0x9e3779b97f4a7c15;
        struct site *site = &heap->heaps->sites[(hash >> 40) % CACHED_SITES];
        if (G_UNLIKELY(site->address != address || site->code_version != heap->code_version))
            *site = name_site(heap, process, address);
        if (at + 1 == event->count || !site->is_library)
            return (struct object){event->words[0], event->words[1], site->instruction_id};
    }
}

static inline void add_object(struct heap *heap, struct object object, uint64_t time)
{
    if (time > heap->large_doubted_until &&
        (time > heap->small_doubted_until || object.size >= HEAP_LARGE_OBJECT))
        objects_add(heap->objects, object.start, object.size, object.site);
}

static void apply_loss(struct heap *heap, bool small_only, uint64_t until, uint64_t count)
{
    uint64_t *doubted = small_only ? &heap->small_doubted_until : &heap->large_doubted_until;
    *doubted = MAX(*doubted, until);
    heap->heaps->lost_events += count;
    objects_forget(heap->objects, small_only);
    memset(heap->resizing, 0, sizeof(heap->resizing));
    if (!small_only)
        mappings_remove(heap->mappings, 0, UINT64_MAX);
}

void heap_apply(struct heap *heap, struct process *process, const struct channel_event *event)
{
    static const uint32_t least_words[] = {
        [MEMREC_ALLOCATE_] = 3, [MEMREC_FREE_] = 1,  [MEMREC_RESIZE_] = 1, [MEMREC_RESTORE_] = 1,
        [MEMREC_MAP_] = 3,      [MEMREC_UNMAP_] = 2, [MEMREC_LOSS_] = 3};
    const uint64_t *words = event->words;
    struct object *resizing = &heap->resizing[event->tid % RESIZING_THREADS];
    if (event->kind >= G_N_ELEMENTS(least_words) || event->count < least_words[event->kind])
        return;

    switch (event->kind) {
    case MEMREC_HEAP_:
        /* A second greeting means an exec whose record was lost. */
        if (heap->is_reported)
            apply_loss(heap, false, event->time, 0);
        heap->is_reported = true;
        break;
    case MEMREC_ALLOCATE_:
        add_object(heap, describe(heap, process, event), event->time);
        break;
    case MEMREC_FREE_:
        objects_remove(heap->objects, words[0]);
        break;
    case MEMREC_RESIZE_:
        if (!objects_find(heap->objects, words[0], resizing))
            resizing->start = 0;
        objects_remove(heap->objects, words[0]);
        break;
    case MEMREC_RESTORE_:
        if (resizing->start && resizing->start == words[0])
            add_object(heap, *resizing, event->time);
        break;
    case MEMREC_MAP_:
        if (event->time > heap->large_doubted_until)
            mappings_add(heap->mappings, describe(heap, process, event));
        break;
    case MEMREC_UNMAP_:
        mappings_remove(heap->mappings, words[0], words[1]);
        break;
    case MEMREC_LOSS_:
        apply_loss(heap, words[0] == MEMREC_LOST_SMALL_, words[1], words[2]);
        break;
    default:
        break;
    }
}

struct object heap_find(const struct heap *heap, uint64_t address)
{
    struct object object;
    bool found = heap->is_reported && (objects_find(heap->objects, address, &object) ||
                                       mappings_find(heap->mappings, address, &object));
    return found ? object : (struct object){0};
}

uint32_t heaps_store(struct heaps *heaps, struct object object)
{
    if (!object.site)
        return 0;
    const uint64_t key[OBJECT_WORDS] = {object.start, object.size, object.site};
    bool added;
    uint32_t id = row_ids_add(&heaps->rows, key, OBJECT_WORDS, &added);
    if (added)
        WRITER_RUN(heaps->writer, "INSERT INTO raw_object VALUES (?, ?, ?, ?)", sql_int(id),
                   sql_int(object.site), sql_int(object.start), sql_int(object.size));
    return id;
}
