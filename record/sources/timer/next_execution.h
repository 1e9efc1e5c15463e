/*
 * For a load that overwrote its own address register: emulates from the tick to its next execution.
 */
#pragma once /* Private to this folder. */

#include "record/sources/timer/replay.h"

/*
 * Returns whether it found the address. `ip` is the access's instruction or, in a pointer chase
 * that the compiler unrolled, the copy of it that makes the next hop. `machine` is scratch space.
 */
bool find_next_execution(const struct code *code, const struct tick *tick,
                         const struct arrival *arrival, struct uop_machine *machine, uint64_t *ip,
                         uint64_t *address);
