#include "record/program/regions/regions.h"

#include <stdlib.h>

#include "util/intern.h"
#include "util/order.h"

enum {
    KEY_WORDS = 1 + MEMREC_NAME_WORDS_, /* The parent's id, and the name. */
    MOST_REGIONS = 1 << 16,
    MOST_DEPTH = 64,
};

struct region_totals {
    uint64_t count;
    int64_t elapsed_ns; /* Signed: an empty region is as often under the markers' cost as over. */
    int64_t min_ns, max_ns;
    uint64_t marker_ns;
    bool changed;
};

struct regions {
    struct writer *writer;
    struct interner keys;
    GArray *totals;  /* struct region_totals, by id - 1. */
    GArray *changed; /* uint32_t ids. */
    uint64_t lost_markers;
    uint64_t unnamed; /* Regions that were entered when there was no room for their names. */
};

struct open_region {
    uint32_t id;      /* 0 if it has no name. */
    uint64_t start;   /* 0 if it is not timed. */
    uint64_t markers; /* The thread's count when it began. */
};

/* What the markers themselves take: the medians of a run of empty regions. */
struct marker_cost {
    uint64_t inside_ns; /* Between a region's own two times. */
    uint64_t pair_ns;   /* Of a begin and an end, to a region around them. */
};

struct marker_trials {
    uint64_t starts[MEMREC_TRIALS_];
    uint64_t lengths[MEMREC_TRIALS_];
    unsigned count;
    bool is_open;
};

struct region_stack {
    GArray *open;      /* struct open_region, outermost first. */
    uint64_t too_deep; /* How many more are open. */
    uint64_t markers;
    uint64_t changed_time;
    struct marker_trials *trials; /* While they last. */
};

struct region_stacks {
    struct regions *regions;
    GHashTable *by_tid; /* struct region_stack */
    struct marker_cost cost;
    uint64_t lost_until;
};

struct regions *regions_create(struct writer *writer)
{
    struct regions *regions = g_new0(struct regions, 1);
    regions->writer = writer;
    interner_init(&regions->keys, KEY_WORDS);
    regions->totals = g_array_new(false, true, sizeof(struct region_totals));
    regions->changed = g_array_new(false, false, sizeof(uint32_t));
    return regions;
}

void regions_destroy(struct regions *regions)
{
    if (!regions)
        return;
    interner_deinit(&regions->keys);
    g_array_unref(regions->totals);
    g_array_unref(regions->changed);
    g_free(regions);
}

void regions_write(struct regions *regions)
{
    for (guint at = 0; at < regions->changed->len; at++) {
        uint32_t id = g_array_index(regions->changed, uint32_t, at);
        struct region_totals *region =
            &g_array_index(regions->totals, struct region_totals, id - 1);
        region->changed = false;
        WRITER_RUN(regions->writer,
                   "UPDATE raw_region SET count = ?, elapsed_ns = ?, min_ns = ?, max_ns = ?, "
                   "marker_ns = ? WHERE id = ?",
                   sql_int(region->count), sql_int(MAX(region->elapsed_ns, 0)),
                   sql_int(MAX(region->min_ns, 0)), sql_int(MAX(region->max_ns, 0)),
                   sql_int(region->marker_ns), sql_int(id));
    }
    g_array_set_size(regions->changed, 0);
    if (regions->lost_markers)
        writer_set_meta(regions->writer, "region_lost_markers", sql_int(regions->lost_markers));
    if (regions->unnamed)
        writer_set_meta(regions->writer, "region_unnamed", sql_int(regions->unnamed));
}

void regions_reset_totals(struct regions *regions)
{
    g_array_set_size(g_array_set_size(regions->totals, 0), regions->keys.count);
    regions->lost_markers = regions->unnamed = 0;
}

static uint32_t region_id(struct regions *regions, uint32_t parent,
                          const struct channel_event *event)
{
    uint64_t key[KEY_WORDS + 1] = {parent}; /* The last word ends the name. */
    for (uint32_t at = 0; at < MIN(event->count, MEMREC_NAME_WORDS_); at++)
        key[1 + at] = event->words[at];
    uint32_t index;
    if (interner_find(&regions->keys, key, KEY_WORDS, &index))
        return index + 1;
    if (regions->keys.count == MOST_REGIONS) {
        regions->unnamed++;
        return 0;
    }
    uint32_t id = interner_add(&regions->keys, key, KEY_WORDS, &(bool){0}) + 1;
    g_array_set_size(regions->totals, id);
    WRITER_RUN(regions->writer,
               "INSERT INTO raw_region (id, parent_id, name, path) VALUES (?1, ?2, ?3, "
               "ifnull((SELECT path || '/' FROM raw_region WHERE id = ?2), '') || ?3)",
               sql_int(id), sql_nonzero(parent), sql_text((const char *)(key + 1)));
    return id;
}

static void count_region(struct regions *regions, uint32_t id, uint64_t gross_ns,
                         uint64_t marker_ns)
{
    struct region_totals *region = &g_array_index(regions->totals, struct region_totals, id - 1);
    int64_t net_ns = (int64_t)(gross_ns - marker_ns);
    region->min_ns = region->count ? MIN(region->min_ns, net_ns) : net_ns;
    region->max_ns = region->count ? MAX(region->max_ns, net_ns) : net_ns;
    region->elapsed_ns = (int64_t)((uint64_t)region->elapsed_ns + (uint64_t)net_ns);
    region->marker_ns += marker_ns;
    region->count++;
    if (!region->changed)
        g_array_append_val(regions->changed, id);
    region->changed = true;
}

static void stack_destroy(void *pointer)
{
    struct region_stack *stack = pointer;
    g_array_unref(stack->open);
    g_free(stack->trials);
    g_free(stack);
}

struct region_stacks *region_stacks_create(struct regions *regions)
{
    struct region_stacks *stacks = g_new0(struct region_stacks, 1);
    stacks->regions = regions;
    stacks->by_tid = g_hash_table_new_full(NULL, NULL, NULL, stack_destroy);
    return stacks;
}

void region_stacks_destroy(struct region_stacks *stacks)
{
    if (stacks)
        g_hash_table_unref(stacks->by_tid);
    g_free(stacks);
}

static struct region_stack *stack_of(struct region_stacks *stacks, uint32_t tid)
{
    struct region_stack *stack = g_hash_table_lookup(stacks->by_tid, GUINT_TO_POINTER(tid));
    if (!stack) {
        stack = g_new0(struct region_stack, 1);
        stack->open = g_array_new(false, false, sizeof(struct open_region));
        g_hash_table_insert(stacks->by_tid, GUINT_TO_POINTER(tid), stack);
    }
    return stack;
}

struct region_stacks *region_stacks_fork(const struct region_stacks *parent, uint32_t parent_tid,
                                         uint32_t tid)
{
    struct region_stacks *stacks = region_stacks_create(parent->regions);
    stacks->cost = parent->cost;
    stacks->lost_until = parent->lost_until;
    const struct region_stack *from =
        g_hash_table_lookup(parent->by_tid, GUINT_TO_POINTER(parent_tid));
    struct region_stack *to = stack_of(stacks, tid);
    for (guint at = 0; from && at < from->open->len; at++) {
        struct open_region open = {.id = g_array_index(from->open, struct open_region, at).id};
        g_array_append_val(to->open, open);
        to->too_deep = from->too_deep;
    }
    return stacks;
}

static const struct open_region *innermost(const struct region_stack *stack)
{
    guint depth = stack ? stack->open->len : 0;
    return depth ? &g_array_index(stack->open, struct open_region, depth - 1) : NULL;
}

static void begin(struct region_stacks *stacks, struct region_stack *stack,
                  const struct channel_event *event)
{
    const struct open_region *outer = innermost(stack);
    if (stack->open->len == MOST_DEPTH) {
        stack->too_deep++;
        return;
    }
    struct open_region open = {region_id(stacks->regions, outer ? outer->id : 0, event),
                               event->time, stack->markers};
    g_array_append_val(stack->open, open);
}

static void end(struct region_stacks *stacks, struct region_stack *stack, uint64_t time)
{
    const struct open_region *open = innermost(stack);
    if (stack->too_deep) {
        stack->too_deep--;
    } else if (open) {
        uint64_t pairs_within = (stack->markers - open->markers) / 2;
        if (open->id && open->start)
            count_region(stacks->regions, open->id, time - open->start,
                         stacks->cost.inside_ns + pairs_within * stacks->cost.pair_ns);
        g_array_set_size(stack->open, stack->open->len - 1);
    }
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Like a median it ignores interruptions, and unlike one it resolves less than a clock step. */
static uint64_t interquartile_mean(uint64_t *values, unsigned count)
{
    uint64_t sum = 0;
    unsigned first = count / 4, kept = count - 2 * first;
    qsort(values, count, sizeof(*values), compare_lengths);
    for (unsigned at = first; at < first + kept; at++)
        sum += values[at];
    return (sum + kept / 2) / kept;
}

static void begin_trial(struct region_stack *stack, uint64_t time)
{
    if (!stack->trials)
        stack->trials = g_new0(struct marker_trials, 1);
    stack->trials->starts[stack->trials->count] = time;
    stack->trials->is_open = true;
}

static void end_trial(struct region_stacks *stacks, struct region_stack *stack, uint64_t time)
{
    struct marker_trials *trials = stack->trials;
    trials->is_open = false;
    trials->lengths[trials->count] = time - trials->starts[trials->count];
    if (++trials->count < MEMREC_TRIALS_)
        return;
    for (unsigned at = 0; at + 1 < MEMREC_TRIALS_; at++)
        trials->starts[at] = trials->starts[at + 1] - trials->starts[at];
    stacks->cost = (struct marker_cost){interquartile_mean(trials->lengths, MEMREC_TRIALS_),
                                        interquartile_mean(trials->starts, MEMREC_TRIALS_ - 1)};
    g_clear_pointer(&stack->trials, g_free);
}

void region_stacks_apply(struct region_stacks *stacks, const struct channel_event *event)
{
    if (event->kind == MEMREC_LOSS_) {
        /* An end may be missing, so no open region can be believed. */
        g_hash_table_remove_all(stacks->by_tid);
        stacks->lost_until = MAX(stacks->lost_until, event->words[1]);
        stacks->regions->lost_markers += event->words[2];
        return;
    }
    if (event->time <= stacks->lost_until) {
        stacks->regions->lost_markers++;
        return;
    }
    struct region_stack *stack = stack_of(stacks, event->tid);
    if (event->kind == MEMREC_BEGIN_)
        begin(stacks, stack, event);
    else if (event->kind == MEMREC_TRIAL_)
        begin_trial(stack, event->time);
    else if (stack->trials && stack->trials->is_open)
        end_trial(stacks, stack, event->time);
    else
        end(stacks, stack, event->time);
    stack->markers++;
    stack->changed_time = event->time;
}

void region_stacks_end_thread(struct region_stacks *stacks, uint32_t tid)
{
    g_hash_table_remove(stacks->by_tid, GUINT_TO_POINTER(tid));
}

uint32_t region_stacks_at(struct region_stacks *stacks, uint32_t tid, uint64_t time)
{
    const struct region_stack *stack = g_hash_table_lookup(stacks->by_tid, GUINT_TO_POINTER(tid));
    const struct open_region *open = innermost(stack);
    return open && stack->changed_time <= time ? open->id : 0;
}
