/*
 * Stands in for the vDSO's clock functions, which a run-ahead cannot follow: they read the time
 * stamp counter, and pages that the kernel maps as it would a device's.
 */
#pragma once /* Private to this folder. */

#include "arch/uop/lifted.h"

/*
 * If `code`, which lies at `address`, begins such a function, describes the whole function as one
 * instruction that gives the time of the tick.
 */
bool clock_call_lift(const uint8_t *code, size_t size, uint64_t address, struct lifted *lifted);
