#include "record/live/task_filter.h"

struct task_filter {
    struct companion companion;
    struct refiner refiner;
    GHashTable *tids;
};

static struct task_filter *filter_of(struct refiner *refiner)
{
    return (struct task_filter *)((char *)refiner - offsetof(struct task_filter, refiner));
}

/* The tracking event still follows the target alone, so every thread that it names is wanted. */
static void observe(struct refiner *self, const struct record *record,
                    struct process *process G_GNUC_UNUSED)
{
    if (record->kind == RECORD_FORK || record->kind == RECORD_COMM)
        g_hash_table_add(filter_of(self)->tids, GUINT_TO_POINTER(record->tid));
    else if (record->kind == RECORD_EXIT)
        g_hash_table_remove(filter_of(self)->tids, GUINT_TO_POINTER(record->tid));
}

static enum skip_reason refine(struct refiner *self, const struct event_spec *event G_GNUC_UNUSED,
                               struct record *record, struct thread *thread G_GNUC_UNUSED)
{
    bool is_wanted = g_hash_table_contains(filter_of(self)->tids, GUINT_TO_POINTER(record->tid));
    return is_wanted ? SKIP_NONE : SKIP_FILTERED;
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    pipeline_add_refiner(pipeline, &((struct task_filter *)self)->refiner);
}

static void destroy(struct companion *self)
{
    g_hash_table_unref(((struct task_filter *)self)->tids);
    g_free(self);
}

struct companion *task_filter_create(const struct plan *plan)
{
    bool is_needed = false;
    for (guint at = 0; at < plan->events->len; at++)
        is_needed |= plan_event(plan, at)->cpu_wide;
    if (!is_needed)
        return NULL;

    struct task_filter *filter = g_new0(struct task_filter, 1);
    filter->companion = (struct companion){.started = started, .destroy = destroy};
    filter->refiner = (struct refiner){.observe = observe, .refine = refine};
    filter->tids = g_hash_table_new(NULL, NULL);
    return &filter->companion;
}
