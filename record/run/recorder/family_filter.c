#include "record/run/recorder/family_filter.h"

#include "util/container.h"

struct family_filter {
    struct refiner refiner;
    struct companion companion;
    GHashTable *pids;
};

static struct family_filter *of_companion(struct companion *self)
{
    return CONTAINER_OF(self, struct family_filter, companion);
}

/* A pid stays in the set until an unrelated process reuses it. */
static void observe(struct refiner *self, const struct record *record,
                    struct process *process G_GNUC_UNUSED)
{
    GHashTable *pids = ((struct family_filter *)self)->pids;
    if (record->kind != RECORD_FORK || record->fork.already_running)
        return;
    if (g_hash_table_contains(pids, GUINT_TO_POINTER(record->fork.parent_pid)))
        g_hash_table_add(pids, GUINT_TO_POINTER(record->pid));
    else
        g_hash_table_remove(pids, GUINT_TO_POINTER(record->pid));
}

static bool is_member(struct refiner *self, const struct record *record,
                      const struct thread *thread G_GNUC_UNUSED)
{
    GHashTable *pids = ((struct family_filter *)self)->pids;
    return g_hash_table_contains(pids, GUINT_TO_POINTER(record->pid));
}

static void join_pipeline(struct companion *self, struct pipeline *pipeline,
                          struct stream *stream G_GNUC_UNUSED)
{
    pipeline_add_refiner(pipeline, &of_companion(self)->refiner);
}

static void destroy(struct companion *self)
{
    g_hash_table_unref(of_companion(self)->pids);
    g_free(of_companion(self));
}

struct companion *family_filter_create(uint32_t pid)
{
    struct family_filter *filter = g_new(struct family_filter, 1);
    *filter = (struct family_filter){{.observe = observe, .admits = is_member},
                                     {.started = join_pipeline, .destroy = destroy},
                                     g_hash_table_new(NULL, NULL)};
    g_hash_table_add(filter->pids, GUINT_TO_POINTER(pid));
    return &filter->companion;
}
