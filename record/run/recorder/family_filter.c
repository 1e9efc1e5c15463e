#include "record/run/recorder/family_filter.h"

#include "record/base/kernel/sample_clock.h"
#include "record/base/process/procfs.h"
#include "util/container.h"
#include "util/numbers.h"

struct family_filter {
    struct refiner refiner;
    struct companion companion;
    struct process_table *processes;
    uint32_t survivor;      /* A member that was running when last looked for; else 0. */
    uint64_t none_since_ns; /* When none was found running; 0 if one has started since. */
    bool ends_recording;
    bool has_ended;
    uint8_t members[MOST_PIDS / 8]; /* A pid stays until an unrelated process reuses it. */
};

static struct family_filter *of_companion(const struct companion *self)
{
    return CONTAINER_OF(self, struct family_filter, companion);
}

static bool is_member(const struct family_filter *filter, uint32_t pid)
{
    return pid < MOST_PIDS && filter->members[pid / 8] >> pid % 8 & 1;
}

static void set_member(struct family_filter *filter, uint32_t pid, bool belongs)
{
    if (pid < MOST_PIDS && belongs != is_member(filter, pid))
        filter->members[pid / 8] ^= 1U << pid % 8;
    if (belongs)
        filter->none_since_ns = 0;
}

static void follow_fork(struct refiner *self, const struct record *record,
                        struct process *process G_GNUC_UNUSED)
{
    struct family_filter *filter = (struct family_filter *)self;
    if (record->kind == RECORD_FORK && !record->fork.already_running)
        set_member(filter, record->pid, is_member(filter, record->fork.parent_pid));
}

static bool admits(struct refiner *self, const struct record *record,
                   const struct thread *thread G_GNUC_UNUSED)
{
    return is_member((struct family_filter *)self, record->pid);
}

static bool ignores(struct refiner *self, const struct record *record)
{
    struct family_filter *filter = (struct family_filter *)self;
    if (record->kind == RECORD_CGROUP || record->kind == RECORD_SKIPPED ||
        record->pid == RECORD_UNKNOWN)
        return false;
    /* It was made from /proc, where only the target is read. */
    if (record->cpu == RECORD_UNKNOWN)
        set_member(filter, record->pid, true);
    follow_fork(self, record, NULL);
    return !is_member(filter, record->pid);
}

static uint32_t find_survivor(const struct family_filter *filter)
{
    g_autoptr(GList) processes = process_table_list(filter->processes);
    for (const GList *link = processes; link; link = link->next) {
        uint32_t pid = ((const struct process *)link->data)->pid;
        if (is_member(filter, pid) && procfs_is_running(pid))
            return pid;
    }
    return 0;
}

/* The last one may have left a child, whose record is still on its way. */
static void look_for_end(struct companion *self, uint64_t settled_time)
{
    struct family_filter *filter = of_companion(self);
    if (!is_member(filter, filter->survivor) || !procfs_is_running(filter->survivor))
        filter->survivor = find_survivor(filter);
    if (filter->survivor)
        filter->none_since_ns = 0;
    else if (!filter->none_since_ns)
        filter->none_since_ns = sample_clock_ns();
    else
        filter->has_ended = settled_time > filter->none_since_ns;
}

static void join_pipeline(struct companion *self, struct pipeline *pipeline,
                          struct stream *stream G_GNUC_UNUSED)
{
    of_companion(self)->processes = pipeline_processes(pipeline);
    pipeline_add_refiner(pipeline, &of_companion(self)->refiner);
}

static void destroy(struct companion *self)
{
    g_free(of_companion(self));
}

static struct family_filter *create(struct refiner refiner)
{
    struct family_filter *filter = g_new0(struct family_filter, 1);
    filter->refiner = refiner;
    filter->companion = (struct companion){.started = join_pipeline, .destroy = destroy};
    return filter;
}

struct companion *family_filter_of_command(uint32_t pid)
{
    struct family_filter *filter =
        create((struct refiner){.observe = follow_fork, .admits = admits});
    set_member(filter, pid, true);
    return &filter->companion;
}

static void start_ignoring(struct family_filter *filter, const GArray *members)
{
    filter->refiner = (struct refiner){.ignores = ignores, .admits = admits};
    filter->companion.after_round = filter->ends_recording ? look_for_end : NULL;
    for (guint at = 0; at < members->len; at++)
        set_member(filter, numbers_at(members, at), true);
}

static void hands_over(struct companion *self)
{
    g_autoptr(GArray) members = process_table_followed(of_companion(self)->processes);
    start_ignoring(of_companion(self), members);
}

struct companion *family_filter_of_target(const struct target *target, bool awaits_handover)
{
    struct family_filter *filter = create((struct refiner){0});
    filter->ends_recording = target->kind == TARGET_PROCESSES;
    if (awaits_handover)
        filter->companion.hands_over = hands_over;
    else
        start_ignoring(filter, target->threads);
    return &filter->companion;
}

bool family_has_ended(const struct companion *filter)
{
    return of_companion(filter)->has_ended;
}
