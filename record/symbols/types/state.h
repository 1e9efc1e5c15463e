/* What is known of the registers and of spilled values before an instruction, and how it changes.
 */
#pragma once

#include "record/symbols/types/function.h"

enum {
    MOST_SPILLS = 256,
};

struct spill {
    int64_t offset; /* From the frame address. */
    struct value value;
};

struct state {
    struct value registers[GENERAL_REGISTER_LIMIT];
    unsigned spill_count;
    struct spill spills[MOST_SPILLS]; /* By offset. */
};

/* The bytes that are in use. A copy of that size can be joined with others, but not walked. */
static inline size_t state_size(const struct state *state)
{
    return offsetof(struct state, spills) + state->spill_count * sizeof(struct spill);
}

/* Steps a state through the instructions of one block. */
struct flow_walker {
    const struct lifted_function *function;
    const struct instruction *instruction;
    struct state state;
    struct value others[UOP_REGISTERS - GENERAL_REGISTER_LIMIT];
    uint32_t origins;
    uint64_t declared; /* Registers that a variable has named since they were written. */
    /* Those that two variables declare with sibling types, of which only one can be true. */
    uint64_t disputed;
};

void state_init_unknown(struct state *state);
void state_init_at_entry(struct state *state, const struct lifted_function *function);

/* Returns whether `state` changed. */
bool state_join(struct state *state, const struct state *other);

void walker_init(struct flow_walker *walker, const struct lifted_function *function,
                 const struct state *state);

/* Moves to an instruction, and takes in what DWARF declares there. */
void walker_arrive(struct flow_walker *walker, const struct instruction *instruction);

/* Where one of that instruction's accesses goes: VALUE_MIXED if no type can be found for it. */
struct value walker_address(struct flow_walker *walker, const struct lifted_access *access);

void walker_execute(struct flow_walker *walker);
