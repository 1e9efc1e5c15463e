/* A plan's events, opened for each thread and CPU of a target, and writing to the CPUs' rings. */
#pragma once

#include "record/sources/plan/plan.h"
#include "record/sources/rings/ring.h"
#include "record/sources/target/target.h"

struct descriptor {
    int fd;
    uint32_t planned; /* An index into the plan's events. */
    uint32_t ring;    /* An index into the ring set. */
    uint64_t id;      /* As its records and those of its inherited copies carry it. */
};

struct descriptors {
    const struct plan *plan;
    GArray *all;       /* struct descriptor, by thread, then CPU, then planned event. */
    guint first_live;  /* The threads of those before it have all ended. */
    bool *is_paused;   /* By planned event: descriptors_switch has turned it off. */
    GMutex *switching; /* Guards is_paused, and keeps the events in step with it. */
};

/* Opens them disabled; those of a command are enabled by its exec, unless the plan waits. */
bool descriptors_open(struct descriptors *descriptors, const struct plan *plan,
                      const struct target *target, const struct ring_set *rings, GError **error);
void descriptors_close(struct descriptors *descriptors);

static inline const struct descriptor *descriptor_at(const struct descriptors *descriptors,
                                                     guint index)
{
    return &g_array_index(descriptors->all, struct descriptor, index);
}

static inline const struct planned_event *descriptor_event(const struct descriptors *descriptors,
                                                           const struct descriptor *descriptor)
{
    return &g_array_index(descriptors->plan->events, struct planned_event, descriptor->planned);
}

/* `on` is by planned event. Members of a group follow their leader. */
void descriptors_switch(const struct descriptors *descriptors, const bool *on);
void descriptors_disable(const struct descriptors *descriptors);

/* Enables an event and its inherited copies again, unless it is paused. */
void descriptors_restart(const struct descriptors *descriptors, const struct descriptor *descriptor,
                         bool stop_first);

/* Whether every followed thread and all its descendants have exited. */
bool descriptors_have_ended(struct descriptors *descriptors);

struct descriptor_counts {
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t lost; /* 0 where the kernel does not say. */
};

/* So far, with the inherited copies'. */
struct descriptor_counts descriptor_read(const struct descriptor *descriptor);
