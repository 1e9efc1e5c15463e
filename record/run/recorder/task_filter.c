#include "record/run/recorder/task_filter.h"

#include "util/container.h"

struct task_filter {
    struct companion companion;
    struct refiner refiner;
    struct process_table *processes;
};

/* Only the target's threads are tracked, so only they have names. */
static bool is_followed(struct refiner *self, const struct record *record G_GNUC_UNUSED,
                        const struct thread *thread)
{
    return process_table_follows(CONTAINER_OF(self, struct task_filter, refiner)->processes,
                                 thread->process->pid, thread->tid);
}

static void started(struct companion *self, struct pipeline *pipeline,
                    struct stream *stream G_GNUC_UNUSED)
{
    struct task_filter *filter = (struct task_filter *)self;
    filter->processes = pipeline_processes(pipeline);
    pipeline_add_refiner(pipeline, &filter->refiner);
}

static void destroy(struct companion *self)
{
    g_free(self);
}

struct companion *task_filter_create(const struct plan *plan)
{
    bool is_needed = false;
    for (guint at = 0; at < plan->events->len; at++)
        is_needed |= plan_event(plan, at)->cpu_wide && plan_event(plan, at)->role == ROLE_SAMPLES &&
                     plan_event(plan, at)->spec.traits.source != SOURCE_TIMER;
    if (!is_needed)
        return NULL;

    struct task_filter *filter = g_new0(struct task_filter, 1);
    filter->companion = (struct companion){.started = started, .destroy = destroy};
    filter->refiner = (struct refiner){.admits = is_followed};
    return &filter->companion;
}
