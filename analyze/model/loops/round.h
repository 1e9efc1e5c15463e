/*
 * One round of a loop, run on symbols in place of numbers. Every register and address becomes a sum
 * of multiples of unknowns: what a register held as the round began, what a load gave, or the
 * result of an operation that is not linear. Widths are ignored, as compilers may for an index.
 */
#pragma once /* Private to this folder. */

#include "analyze/model/loops/flow_graph.h"
#include "arch/conventions.h"

enum {
    MOST_TERMS = 6
};

struct linear {
    int64_t constant;
    uint32_t count;
    uint32_t unknowns[MOST_TERMS]; /* Ascending. */
    int64_t factors[MOST_TERMS];
};

enum unknown_kind {
    UNKNOWN_REGISTER, /* The first UOP_ARCH_REGISTERS unknowns are these, in order. */
    UNKNOWN_LOADED,   /* From the address operands[0]. */
    UNKNOWN_RESULT,   /* Of `code` on the operands. A condition's inputs are the last two. */
    UNKNOWN_OPAQUE,
};

struct unknown {
    enum unknown_kind kind;
    enum uop_code code;
    struct linear operands[4];
};

struct round_access {
    uint32_t instruction; /* An index into the round's. */
    struct linear address;
    uint16_t size; /* 0 for a prefetch. */
};

struct round_store {
    struct linear address;
    struct linear value;
};

struct loop_round {
    bool repeats;     /* False for the way through a function to an access in no loop. */
    bool is_straight; /* The loop has no other way round, and calls nothing. */
    bool calls;
    bool prefetches;                        /* Anywhere in the loop. */
    GArray *instructions;                   /* struct lifted */
    GArray *accesses;                       /* struct round_access, in order. */
    GArray *stores;                         /* struct round_store, in order. */
    GArray *tested;                         /* struct linear: the two that each branch compares. */
    GArray *unknowns;                       /* struct unknown */
    struct linear registers[UOP_REGISTERS]; /* As the round ends. */

    /* Of the loop's other blocks: the registers that they add a constant to, or change otherwise.
     */
    int64_t steps_elsewhere[UOP_ARCH_REGISTERS];
    uint64_t changed_elsewhere;
};

/* Takes `loop` and `block` as flow_graph_round does. Returns NULL for a round that is too long. */
struct loop_round *loop_round_create(const struct flow_graph *graph,
                                     const struct conventions *conventions, uint32_t loop,
                                     uint32_t block);
void loop_round_destroy(struct loop_round *round);

static inline const struct unknown *round_unknown(const struct loop_round *round, uint32_t index)
{
    return &g_array_index(round->unknowns, struct unknown, index);
}

static inline const struct round_access *round_access(const struct loop_round *round, guint index)
{
    return &g_array_index(round->accesses, struct round_access, index);
}

static inline const struct lifted *round_instruction(const struct loop_round *round, guint index)
{
    return &g_array_index(round->instructions, struct lifted, index);
}

/* The first access of the instruction at `address`; NULL if the round has none. */
const struct round_access *round_access_at(const struct loop_round *round, uint64_t address);

/* What the round's last store to `address` stored; NULL if there is none. */
const struct linear *round_last_stored(const struct loop_round *round,
                                       const struct linear *address);

/* Whether the two differ by a constant at most. */
bool linear_same_terms(const struct linear *a, const struct linear *b);
