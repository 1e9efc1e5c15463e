/* Decides at which memory access, if any, a tick was spent. See docs/internals/timer.md. */
#pragma once /* Private to this folder. */

#include "record/sources/timer/code.h"
#include "record/sources/timer/tick.h"

struct attribution {
    uint64_t ip;
    struct lifted_access access;
    enum addr_origin origin;
    uint64_t address; /* Valid unless the origin is ADDR_UNKNOWN. */
};

/*
 * Returns SKIP_NONE and fills `result`, or SKIP_NO_ACCESS or SKIP_UNKNOWN_ACCESS. An instruction
 * that loads from one place and stores to another gives its load, unless `ops` is OP_STORE.
 * `machine` is scratch space.
 */
enum skip_reason attribute_tick(const struct code *code, const struct tick *tick, unsigned ops,
                                struct uop_machine *machine, struct attribution *result);

/* For a tick at no access: whether it was spent at a prefetch, and then its place and address. */
bool attribute_to_prefetch(const struct code *code, const struct tick *tick,
                           struct uop_machine *machine, uint64_t *ip, uint64_t *address);
