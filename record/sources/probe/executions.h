/*
 * Keeps, for each load instruction of each thread, one of the executions that the probe timed.
 * It is drawn in proportion to latency, as a tick is, so that dividing a sample's time by its
 * weight counts accesses without bias.
 */
#pragma once

#include "record/base/records/record.h"
#include "record/sources/probe/calibration.h"
#include "record/sources/probe/protocol.h"

/* A latency serves this long where no newer one comes. An address is lent only while it is fresh.
 */
#define EXECUTION_LIFE_NS UINT64_C(10000000000)
#define EXECUTION_FRESH_NS UINT64_C(250000000)

enum {
    /* Newer kernels take a sample's time just before the probe runs, and older ones just after. */
    SAME_TICK_NS = 5000
};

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
    struct timed_memory memory;
    uint32_t serial; /* Of the instruction's block. */
    bool is_guess;   /* The program may not have come this way. */
    bool is_reused;  /* An earlier sample has it too. */
};

/* A sample that wants an execution. */
struct sampled_access {
    uint32_t pid;
    uint32_t tid;
    uint64_t ip;
    uint64_t time;
    uint64_t address;
    enum addr_origin origin;
};

struct executions *executions_create(const struct calibration *calibration);
void executions_destroy(struct executions *executions);

/* `memory` has one for each of the report's timings. */
void executions_add(struct executions *executions, const struct probe_report *report,
                    const struct timed_memory *memory);

/* Voids what was timed before `time`, in one process or in all. */
void executions_forget(struct executions *executions, uint32_t pid, uint64_t time);
void executions_forget_all(struct executions *executions, uint64_t time);

/* For a sample whose latency the probe cannot know, the level that says why; else INFERRED_NOTHING.
 */
enum inferred_level executions_level(struct executions *executions,
                                     const struct sampled_access *access);

/* Draws the execution for a sample. Returns false if there is none. */
bool executions_choose(struct executions *executions, const struct sampled_access *access,
                       struct execution *chosen);
