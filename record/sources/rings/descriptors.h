/* A plan's events, opened for each thread and CPU of a target, and writing to the CPUs' rings. */
#pragma once

#include <stdatomic.h>

#include "record/sources/plan/plan.h"
#include "record/sources/rings/ring.h"
#include "record/sources/target/target.h"

struct descriptor_counts {
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t lost; /* 0 where the kernel does not say. */
};

struct descriptor {
    int fd;                        /* -1 once it has handed over. */
    uint32_t planned;              /* An index into the plan's events. */
    uint32_t ring;                 /* An index into the ring set. */
    uint64_t id;                   /* As its records and those of its inherited copies carry it. */
    struct descriptor_counts last; /* If it has no fd. */
};

/* Shared with a process that does the work of the plan's only event, which has no descriptors. */
struct stand_in {
    atomic_bool is_on;
    atomic_bool has_ended;
    _Atomic uint64_t cpu_ns; /* The target's, while it was on. */
};

struct descriptors {
    const struct plan *plan;
    GArray *all;       /* struct descriptor, by thread, then CPU, then planned event. */
    guint first_live;  /* The threads of those before it have all ended. */
    bool *is_paused;   /* By planned event: it has been turned off, or waits to be turned on. */
    GMutex *switching; /* Guards is_paused and changes to `all`, and keeps the events in step. */
    struct stand_in *stand_in; /* Usually NULL. */
};

/* With none open. */
void descriptors_init(struct descriptors *descriptors, const struct plan *plan);

/* Opens them disabled; those of a command are enabled by its exec, unless the plan waits. */
bool descriptors_open(struct descriptors *descriptors, const struct plan *plan,
                      const struct target *target, const struct ring_set *rings, GError **error);
void descriptors_close(struct descriptors *descriptors);

enum open_occasion {
    OPEN_AT_START,
    OPEN_NEW_CPU,      /* All events, disabled, for the threads that the target has by now. */
    OPEN_RETURNED_CPU, /* Only the events that follow no task, disabled. */
};

/* As descriptors_open, but it may open none. */
bool descriptors_open_for(enum open_occasion occasion, struct descriptors *descriptors,
                          const struct plan *plan, const struct target *target,
                          const struct ring_set *rings, GError **error);

/* Moves those of `more`, which are all for what is now `ring`, to the end of `descriptors`. */
void descriptors_take(struct descriptors *descriptors, struct descriptors *more, uint32_t ring);

/* Enables those from index `first` on, unless their events are paused. */
void descriptors_catch_up(const struct descriptors *descriptors, guint first);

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

/* Closes those that have handed over: even a disabled event is switched with its thread. */
void descriptors_retire(const struct descriptors *descriptors);

/* Whether every followed thread and all its descendants have exited. */
bool descriptors_have_ended(struct descriptors *descriptors);

/* So far, with the inherited copies'. */
struct descriptor_counts descriptor_read(const struct descriptor *descriptor);
