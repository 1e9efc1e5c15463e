/* Tells the ticks that were spent on a page fault of user code. */
#pragma once /* Private to this folder. */

#include "record/sources/timer/code.h"
#include "record/sources/timer/tick.h"

/* For a tick in user code: whether its instruction is about to run again after a fault. */
bool restarts_after_fault(const struct code *code, const struct tick *tick);

/*
 * For a tick in the kernel, where no flag tells: whether the user code at `ip` may have entered it
 * by a fault. An interrupt at an access looks the same, but few ticks fall in interrupts.
 */
bool may_have_faulted_at(const struct code *code, uint64_t ip);
