/*
 * Reconstructs the last few instructions before a tick. It undoes them from the sampled registers
 * as far as that is possible, then runs them again, which recovers registers that were overwritten
 * and shows whether the thread can have come that way at all.
 */
#pragma once /* Private to this folder. */

#include "record/sources/timer/code.h"
#include "record/sources/timer/tick.h"

/* One path by which a thread may have reached a tick. */
struct arrival {
    uint64_t last;      /* The instruction that ran last. */
    uint64_t access_ip; /* That or the one before it, if it accessed memory; else 0. */
    struct lifted_access access;
};

enum replay_result {
    REPLAY_IMPOSSIBLE, /* It contradicts the sampled registers or flags. */
    REPLAY_POSSIBLE,
    REPLAY_HAS_ADDRESS, /* Possible, and if it is so, the access went to `address`. */
};

/* `machine` is scratch space. */
enum replay_result replay_arrival(const struct code *code, const struct tick *tick,
                                  const struct arrival *arrival, struct uop_machine *machine,
                                  uint64_t *address);
