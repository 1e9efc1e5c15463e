/* Tells a tick that has just entered a counted loop from one that came round it. */
#pragma once

#include "record/sources/timer/code.h"
#include "record/sources/timer/tick.h"

/*
 * The tick is on the first instruction of a loop, with `ways` as its ways in. True if a counter
 * that every round changes still has the constant that it was given on entry, so that the first of
 * the ways was taken. `machine` is scratch space.
 */
bool is_first_round(const struct code *code, const struct tick *tick, const struct ways_in *ways,
                    struct uop_machine *machine);
