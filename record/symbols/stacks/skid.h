/*
 * Precise hardware samples an instruction, and the interrupt that reads the stack comes later, when
 * the program may have called another function or returned. This relates the two moments.
 */
#pragma once /* Private to this folder. */

#include "arch/instructions.h"
#include "record/symbols/names/names.h"
#include "record/symbols/stacks/unwind.h"

enum {
    MOST_FRAMES = 512,
    FRAME_LIST_ROOM = MOST_FRAMES + 1, /* For the interrupted instruction too. */
};

/* An address within one instruction for each frame, the innermost first. */
struct frame_list {
    uint64_t addresses[FRAME_LIST_ROOM];
    unsigned length;
};

/* Where a sample's addresses are looked up. */
struct skid_scope {
    const struct instruction_set *set; /* NULL if the code cannot be decoded. */
    struct process *process;
    enum cpu_mode mode;
};

struct skid *skid_create(struct names *names);
void skid_destroy(struct skid *skid);

/*
 * Turns the frames of a later moment, whose first is where the program was then, into the callers
 * of the function at `ip`. They are those above that function's frame or, if it has returned, those
 * from a frame whose last call led to it. Otherwise none is known.
 */
void skid_keep_callers(struct skid *skid, const struct skid_scope *scope, uint64_t ip,
                       struct frame_list *frames);

/* False if the call whose last byte is at `caller` cannot have led to the function at `ip`. */
bool skid_may_have_called(struct skid *skid, const struct skid_scope *scope, uint64_t caller,
                          uint64_t ip);

/*
 * Makes an unwinding consistent whose registers are from just after the instruction at its ip.
 * Returns false after a return, whose frame is gone.
 */
bool skid_step_over(struct skid *skid, const struct skid_scope *scope, struct unwinding *unwinding);
