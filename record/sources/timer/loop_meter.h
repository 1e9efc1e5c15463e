/*
 * Measures the loops that ticks fall in, into raw_loop_tick: running a loop forward from a tick's
 * registers gives an access's stride, and its counter's progress since the last tick its speed.
 */
#pragma once /* Private to this folder. */

#include "record/sources/timer/attribute.h"

/* A value that could not be found is 0. */
struct loop_measurement {
    int64_t stride;
    int64_t rounds;       /* Since the thread's previous tick; negative if the loop began again. */
    uint32_t rounds_left; /* This one included. */
    bool goes_on;         /* The loop is too long to follow, so it has more left than that. */
};

struct loop_meter *loop_meter_create(void);
void loop_meter_destroy(struct loop_meter *meter);

/*
 * For a tick at an access. Returns false for most: an instruction's first few dozen ticks are
 * measured, and later ones ever more rarely. `machine` is scratch space.
 */
bool loop_meter_measure(struct loop_meter *meter, const struct code *code, const struct tick *tick,
                        uint32_t tid, const struct attribution *found, struct uop_machine *machine,
                        struct loop_measurement *result);

/* For every tick, after loop_meter_measure. */
void loop_meter_remember(struct loop_meter *meter, const struct tick *tick, uint32_t tid);
