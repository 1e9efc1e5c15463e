/* Whom a live recording samples: a command, running processes, a cgroup, or whole CPUs. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "record/sources/plan/plan.h"
#include "util/options.h"

struct target_request {
    GArray *pids; /* uint32_t; NULL if not given. */
    GArray *cpus; /* uint32_t; NULL if not given. */
    const char *cgroup;
    bool all_cpus;
};

extern const struct option_spec target_options[];

/* Whether the options name something to sample, so that a command only sets the duration. */
bool target_request_is_given(const struct target_request *request);
void target_request_deinit(struct target_request *request);

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_CGROUP,
    TARGET_CPUS,
};

struct target {
    enum target_kind kind;
    GArray *online_cpus; /* Maps are followed on all of these. */
    GArray *cpus;        /* Samples are taken on these. */
    GArray *roots;       /* TARGET_PROCESSES: the processes that the user named. */
    GArray *threads;     /* Those that get descriptors; empty where whole CPUs do. */
    double switch_rate;  /* See struct sampling_scope. */
    int cgroup_fd;
};

/* `command` is the launched command's pid, or 0. Call target_deinit even after a failure. */
bool target_init(struct target *target, const struct target_request *request, pid_t command,
                 GError **error);
void target_deinit(struct target *target);

struct sampling_scope target_scope(const struct target *target);

/* Narrows whole CPUs to the command's time on them. */
void target_follow_command(struct target *target, pid_t command);

/* Lists the threads of TARGET_PROCESSES again. Returns whether there are new ones. */
bool target_refresh(struct target *target);

/* Reads the list of online CPUs again. Returns those that were not in it before. */
GArray *target_refresh_cpus(struct target *target);

/* The threads that a command or the processes have now. */
GArray *target_living_threads(const struct target *target);

/* The running processes that samples may come from. */
GArray *target_processes(const struct target *target);

/* In words, for the recording's header; NULL for a command alone. */
char *target_describe(const struct target *target, const struct target_request *request);
