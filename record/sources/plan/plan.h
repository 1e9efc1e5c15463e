/* Which kernel events a live recording opens: from what the user asked for and the machine has. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

#include "record/pipeline/samples/pipeline.h"
#include "record/sources/events/request.h"
#include "record/sources/plan/call_graph.h"
#include "util/options.h"

enum source_choice {
    CHOOSE_AUTO,
    CHOOSE_HARDWARE,
    CHOOSE_TIMER,
    CHOOSE_PTRACE,
};

/* What the timer's clock runs with. */
enum clock_choice {
    CLOCK_PER_AUTO,
    CLOCK_PER_THREAD,
    CLOCK_PER_CPU,
};

#define FREQUENCY_MAX UINT64_MAX

/* The options that say what to sample. */
struct sampling_request {
    enum source_choice source;
    enum clock_choice clock;
    unsigned ops;       /* A mask of enum access_op. */
    uint64_t frequency; /* 0 for the default; FREQUENCY_MAX for the most that the kernel allows. */
    uint64_t period;    /* 0 unless -c is given. */
    uint64_t ldlat;     /* 0 for the default. */
    bool user_only;
    bool kernel_only;
    bool phys_data;
    bool data_page_size;
    bool code_page_size;
    bool cgroups;
    const char *intr_regs; /* NULL for none; "" for all; else a list of names. */
    const char *user_regs;
    struct event_request events;
    bool only_named; /* The named events replace the sampling of accesses. */
    bool pauses;     /* Sampling may be off for part of the recording, */
    bool waits;      /* and is off at first. */
    struct call_graph_request call_graph;
};

/* Their settings are a struct sampling_request. */
extern const struct option_spec sampling_options[];

/*
 * Call it before `ops` gets its default. It turns perf mem's names into operations, and decides
 * whether the named events replace the sampling of accesses.
 */
bool sampling_request_settle(struct sampling_request *sampling, GError **error);

/* Where the events will be opened. */
struct sampling_scope {
    const GArray *cpus; /* uint32_t */
    bool cpu_wide;      /* Every task on those CPUs, or in a cgroup. */
    unsigned cpu_limit; /* How many of them the target can keep busy; 0 for all. */
    unsigned tasks;     /* Otherwise, how many threads get descriptors of their own. */
    double switch_rate; /* How often a second they were found to be put on a CPU; 0 if unknown. */
};

enum event_role {
    ROLE_SAMPLES,
    ROLE_TRACKING,     /* Carries the map, comm and task records. */
    ROLE_STOPWATCH,    /* Runs while sampling is on, where that is not always. */
    ROLE_SIDE_TICKS,   /* The clock beside a hardware source. Only ROLE_FAULTS follow it. */
    ROLE_FAULTS,       /* Samples page faults. These are the plan's last events. */
    ROLE_GROUP_LEADER, /* Opened only so that another event may be. */
};

/* The timer samples faster at first, so that a short run has enough samples. */
enum sampling_phase {
    PHASE_EARLY,  /* The first second of sampling. */
    PHASE_LATE,   /* Up to the fifth. */
    PHASE_STEADY, /* From then on. */
    PHASES,
};

/* Events that follow threads may hand over to ones that watch whole CPUs, once, in mid-run. */
enum handover_part {
    HANDOVER_NONE,
    HANDOVER_GIVES,
    HANDOVER_TAKES,
};

struct planned_event {
    /* The recorder adds disabled, inherit, enable_on_exec, wake-up and read-format settings. */
    struct perf_event_attr attr;
    /* Strings are interned. Planned events of one name are one event in the recording. */
    struct event_spec spec;
    enum event_role role;
    unsigned idle_phases; /* Bit n is set if it is off in enum sampling_phase n. */
    enum handover_part handover;
    bool in_group; /* Its leader is the nearest event before it that is not. */
    bool uses_aux;
    bool drifts;           /* Each CPU lengthens its period a little; see descriptors.c. */
    bool is_spare;         /* It stays off until page faults go untimed; see plan_faults.c. */
    bool forwarded_to_ibs; /* A precise event of AMD's core PMU. */
    bool
        cpu_wide; /* It cannot follow a task: open it on each CPU, and keep the target's samples. */
    bool system_wide; /* It is about the machine: on every CPU and all the time, whatever the
                         target. */
    GArray *cpus;     /* uint32_t: its PMU's CPUs; NULL for all. */
};

/* Whether it waits to take the place of an earlier event of the same name. */
static inline bool is_successor(const struct planned_event *event)
{
    return event->idle_phases & 1U << PHASE_EARLY;
}

struct plan {
    GArray *events;   /* struct planned_event; the first is the tracking event. */
    GPtrArray *notes; /* Lines for the user: a fall-back and its reason, a lowered rate. */
    enum sample_source source;
    guint stopwatch; /* The event that runs while sampling is on, and is never multiplexed. */
    /* No event follows a thread, so that switching threads costs nothing. Even the tracking event
     * sees every process, and the ticks alone tell the target's CPU time. */
    bool follows_cpus;
    bool will_follow_cpus;       /* After a handover. Otherwise only the clocks are handed over. */
    bool waits;                  /* As in the request. */
    GArray *held;                /* int: see planner_try_and_hold. */
    uint64_t missing_fields;     /* Of sample_type: asked for, and not to be had. */
    const char *missing_because; /* The note on the last of them. */
};

static inline const struct planned_event *plan_event(const struct plan *plan, guint index)
{
    return &g_array_index(plan->events, struct planned_event, index);
}

bool plan_has_event(const struct plan *plan, const char *name);
bool plan_uses_aux(const struct plan *plan);
bool plan_has_side_ticks(const struct plan *plan);
bool plan_ticks_for_others(const struct plan *plan); /* From the start; see struct event_spec. */
bool plan_may_hand_over(const struct plan *plan);

/* Removes the events that sample page faults. Returns whether there were any. */
bool plan_give_up_faults(struct plan *plan);

/* Notes that the recording has to do without side ticks, and removes them if they are planned. */
void plan_give_up_side_ticks(struct plan *plan, const GError *cause);

void plan_destroy(struct plan *plan);

typedef struct plan plan_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(plan_t, plan_destroy)

/*
 * Sets `error` to the cause and remedy of perf_event_open's failure with errno `code`, which
 * becomes the error's code. `pid` is as in that call: -1 for a whole CPU. Returns false.
 */
bool plan_explain_refusal(int code, const struct perf_event_attr *attr, pid_t pid, GError **error);

/* NULL unless every sample is of user code, or every one of the kernel's. */
const char *plan_only_mode(const struct plan *plan);
