/* The kernel's side of a live recording: the target's events, open and ready to be enabled. */
#pragma once

#include "record/base/command/child.h"
#include "record/run/settings/settings.h"
#include "record/sources/rings/descriptors.h"

struct sampler {
    struct target target;
    uint32_t only_family; /* If not 0, whole CPUs are sampled for the sake of this command. */
    bool loses_command;   /* The kernel will take the events away when the command starts. */
    struct plan *plan;
    struct ring_set rings;
    struct descriptors descriptors;
    struct ptracer *ptracer; /* For the ptrace source. */
};

/* Chooses the target and its events. Call sampler_deinit even after a failure. */
bool sampler_plan(struct sampler *sampler, const struct recorder_settings *settings, pid_t command,
                  GError **error);

bool sampler_open(struct sampler *sampler, GError **error);

/* In place of sampler_open, for the ptrace source. No other thread may be running. */
bool sampler_trace(struct sampler *sampler, const struct child *child, bool quiet, GError **error);

void sampler_deinit(struct sampler *sampler);
