/*
 * Keeps, for each load instruction of each thread, one of the executions that the probe timed.
 * It is drawn in proportion to latency, as a tick is, so that dividing a sample's time by its
 * weight counts accesses without bias.
 */
#pragma once

#include "record/probe/calibration.h"
#include "record/probe/protocol.h"
#include "record/stream/record.h"

/* An older execution says too little of what the instruction does now. */
#define EXECUTION_LIFE_NS UINT64_C(250000000)

struct execution {
    uint64_t address;
    uint64_t timed_ns;
    uint64_t code_seen_ns; /* When the probe last found this instruction in memory. */
    double ns;             /* The whole latency: never less than that of the first-level cache. */
    struct object object;  /* At the address when it was timed; it may be freed by now. */
};

struct executions *executions_create(const struct calibration *calibration);
void executions_destroy(struct executions *executions);

/* `objects` has one for each of the report's timings. */
void executions_add(struct executions *executions, const struct probe_report *report,
                    const struct object *objects);

/* Voids what was timed before `time`, in one process or in all. */
void executions_forget(struct executions *executions, uint32_t pid, uint64_t time);
void executions_forget_all(struct executions *executions, uint64_t time);

/* Draws the execution for a sample. Returns false if there is none. */
bool executions_choose(struct executions *executions, uint32_t pid, uint32_t tid, uint64_t ip,
                       uint64_t time, struct execution *chosen);
