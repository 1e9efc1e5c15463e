/* Tells a counted loop's first iteration from later ones, for a tick on its first instruction. */
#pragma once /* Private to this folder. */

#include "record/sources/timer/code.h"
#include "record/sources/timer/tick.h"

/*
 * The tick is on the first instruction of a loop, whose predecessors are `ways`. True if an
 * induction variable still has its constant initial value, so that the tick came from the first
 * predecessor. `machine` is scratch space.
 */
bool is_first_round(const struct code *code, const struct tick *tick,
                    const struct predecessors *ways, struct uop_machine *machine);
