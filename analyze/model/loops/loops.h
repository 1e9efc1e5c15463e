/*
 * What a function's machine code says of an access: the loop around it, how its address moves from
 * round to round, and how long a round takes at the least. It reads no samples.
 */
#pragma once

#include <glib.h>

#include "arch/arch.h"

/* In order of precedence: a sum of two moves as the later one does. */
enum motion_kind {
    MOTION_STILL,
    MOTION_STEPS,
    MOTION_UNKNOWN,
    MOTION_INDIRECT, /* It comes from another load. */
    MOTION_COMPUTED, /* From hashing arithmetic. */
    MOTION_CHASE,    /* From a load whose next address depends on its own result. */
};

struct motion {
    enum motion_kind kind;
    int64_t step;        /* In bytes a round; 0 if it is a variable, */
    int64_t step_factor; /* which is then multiplied by this. */
    bool hashes;         /* Its arithmetic scrambles bits, unlike that of a binary search. */
    bool pauses;         /* It does not step in every round. */
};

/* How an object is reached, if its address was loaded as it is, or as an index. */
enum link_kind {
    LINK_NONE,
    LINK_LISTED, /* From an array of pointers that is read in order. */
    LINK_NEXT,   /* From the object before it, as in a list. */
    LINK_CHOSEN, /* From one of several places in the object before it, as in a tree. */
};

enum {
    NO_LOOP = UINT32_MAX,
    MOST_NEIGHBOURS = 64,
};

/* An access of the same round, at a constant distance from the one that is described. */
struct neighbour {
    int32_t distance;
    uint32_t size;
};

/* Code is placed by its offset in the function. A loop is placed by its first instruction. */
struct access_code {
    struct motion motion;
    struct motion outer; /* Of the first round's address, in the next loop out. */
    uint32_t loop;
    uint32_t loop_branch; /* The instruction that goes round again, whose line is the loop's. */
    uint32_t outer_branch;
    uint32_t stream;  /* The first access of the round that moves with this one. */
    uint32_t copies;  /* Unless it steps by a constant: how many times the loop was unrolled. */
    bool is_straight; /* The loop has one way round, and calls nothing. */
    bool is_prefetched;
    bool is_looked_up; /* Its index comes from another array. */
    bool calls;
    bool
        swap_would_stride; /* Another access would stride if this loop and the next were swapped. */
    enum link_kind link;
    uint32_t instructions;    /* Of a round. */
    uint32_t data_branches;   /* Of a round. Some of its time may go to wrong guesses at those. */
    uint32_t exits;           /* The loop's ways out. */
    uint32_t neighbour_count; /* They include the access itself. */
    struct neighbour neighbours[MOST_NEIGHBOURS];
    const struct loop_round *round; /* These two are for this folder. */
    const struct round_access *own;
};

/* Copies the code. Returns NULL if the architecture is not decoded, or the function is too large.
 */
struct function_loops *function_loops_create(const struct arch *arch, const uint8_t *bytes,
                                             size_t size, uint64_t address, bool is_32_bit);
void function_loops_destroy(struct function_loops *function);

/* False if no access is at `offset`. The result is good as long as the function. */
bool function_describe_access(struct function_loops *function, uint32_t offset,
                              struct access_code *code);

/* Whether the instruction at `offset` is in the loop, or in one inside it. */
bool function_loop_holds(const struct function_loops *function, uint32_t loop, uint32_t offset);

/* How the accesses of one stream share out the bytes that they pass. */
struct stream_layout {
    int64_t element;     /* The stride of the loop as it was before any unrolling; 0 if none. */
    uint32_t used_bytes; /* Of each element. */
    double lines;        /* How many cache lines an element's accesses fetch. */
};

/* `stride` is of a whole round, or 0. `address` is one that the access went to. */
struct stream_layout access_layout(const struct access_code *code, int64_t stride, uint64_t address,
                                   uint32_t line_size);

/* What the instructions of a round cost, in cycles. */
struct instruction_costs {
    double issue_width;
    double load;
    double atomic;
};

/*
 * The cycles that a round needs to issue, or for its longest chain of dependent instructions, if
 * the stream's own loads take `latency` and all others hit. Mispredicted branches are not counted.
 */
double access_round_cycles(const struct access_code *code, const struct instruction_costs *costs,
                           double latency);
