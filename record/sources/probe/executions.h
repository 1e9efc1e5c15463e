/*
 * Keeps, for each load instruction of each thread, one of the executions that the probe timed.
 * It is drawn in proportion to latency, as a tick is, so that dividing a sample's time by its
 * weight counts accesses without bias.
 */
#pragma once

#include "record/base/records/record.h"
#include "record/sources/probe/calibration.h"
#include "record/sources/probe/protocol.h"

/* An older execution says too little of what the instruction does now. */
#define EXECUTION_LIFE_NS UINT64_C(250000000)

/* What was at an address when it was timed. It may be gone by the time of a sample. */
struct timed_memory {
    struct object object;
    uint64_t mapping; /* Tells mappings apart; 0 if unknown. */
};

struct execution {
    uint64_t address;
    uint64_t timed_ns;
    uint64_t code_seen_ns; /* When the probe last found this instruction in memory. */
    double ns;             /* The whole latency: never less than that of the first-level cache. */
    struct timed_memory place;
};

struct executions *executions_create(const struct calibration *calibration);
void executions_destroy(struct executions *executions);

/* `places` has one for each of the report's timings. */
void executions_add(struct executions *executions, const struct probe_report *report,
                    const struct timed_memory *places);

/* Voids what was timed before `time`, in one process or in all. */
void executions_forget(struct executions *executions, uint32_t pid, uint64_t time);
void executions_forget_all(struct executions *executions, uint64_t time);

/* Draws the execution for a sample. Returns false if there is none. */
bool executions_choose(struct executions *executions, uint32_t pid, uint32_t tid, uint64_t ip,
                       uint64_t time, struct execution *chosen);
