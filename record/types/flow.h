/* Follows types along every path through a function, until what holds at each block settles. */
#pragma once

#include "record/types/state.h"

struct flow;

/* NULL if the function is too tangled to follow in time. */
struct flow *flow_create(struct function *function);
void flow_destroy(struct flow *flow);

/* Places what the instruction at a link-time address accesses. `op` may be OP_UNKNOWN. */
bool flow_place(const struct flow *flow, uint64_t address, enum access_op op, struct place *place);

/* The bits of an access that the code goes on to use or, if it writes them back, to change. */
uint64_t function_used_bits(const struct function *function, uint32_t index,
                            const struct lifted_access *access);
