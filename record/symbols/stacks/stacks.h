/*
 * Turns a sample's call chain into a path in raw_frame's tree. The path holds the callers alone:
 * the sample's own instruction, which a refiner may have moved, stays in its site.
 */
#pragma once

#include "arch/arch.h"
#include "record/symbols/names/names.h"

struct stacks *stacks_create(struct names *names, struct writer *writer);
void stacks_destroy(struct stacks *stacks);

/* How an event's chains, registers and stacks came about. */
struct chain_origin {
    const struct arch *arch;
    enum register_moment moment;
    bool
        unwinds_fully; /* The user callers come from the stack's copy, although there is a chain. */
};

/* The raw_frame id of the innermost caller; 0 if none is known. */
uint32_t stacks_add(struct stacks *stacks, const struct chain_origin *origin,
                    struct process *process, const struct record *record);
