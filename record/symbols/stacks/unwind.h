/*
 * Steps from frame to frame in a sample's copy of the user stack, by the binaries' call-frame
 * information. libdw reads that once for each instruction; a step is then a few additions.
 */
#pragma once

#include "arch/frames.h"
#include "record/symbols/names/names.h"

struct unwinder *unwinder_create(struct names *names);
void unwinder_destroy(struct unwinder *unwinder);

struct stack_frame {
    uint64_t ip; /* After a step, inside the call. */
    uint64_t sp, fp, link;
    bool has_fp, has_link;
};

struct unwinding {
    struct unwinder *unwinder;
    const struct frame_registers *registers;
    struct process *process;
    const uint8_t *stack;
    uint64_t stack_size;
    struct stack_frame first, frame;
};

/* False unless the sample has the registers. */
bool unwinding_begin(struct unwinding *unwinding, struct unwinder *unwinder,
                     const struct frame_registers *registers, struct process *process,
                     const struct sample_record *sample);

/* Whether the sampled frame pointer is this frame's, so that the kernel's chain goes on from it. */
bool unwinding_meets_chain(struct unwinding *unwinding);

/* Moves to the caller. False at the outermost frame, or where the rules or the copy end. */
bool unwinding_step(struct unwinding *unwinding);
