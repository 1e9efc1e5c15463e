/* A function's basic blocks and natural loops, from its machine code. */
#pragma once /* Private to this folder. */

#include <glib.h>

#include "arch/outline.h"

enum {
    NO_BLOCK = UINT32_MAX
};

/* A loop is named by its header block. */
struct basic_block {
    uint32_t start; /* Offsets in the function. */
    uint32_t end;
    uint32_t successors[2];
    uint32_t loop;       /* The innermost one that holds it. */
    uint32_t outer_loop; /* Of a header: the next loop out. */
};

struct flow_graph {
    const struct instruction_set *set;
    const uint8_t *bytes;
    uint32_t size;
    uint64_t address;
    bool is_32_bit;
    struct basic_block *blocks; /* By offset. */
    uint32_t block_count;
    uint32_t *first_predecessor; /* By block, and one more: an index into `predecessors`. */
    uint32_t *predecessors;
};

/* Set the members up to `is_32_bit` first. The bytes stay the caller's. */
void flow_graph_init(struct flow_graph *graph);
void flow_graph_deinit(struct flow_graph *graph);

/* NO_BLOCK if no instruction covers the offset. */
uint32_t flow_graph_block_at(const struct flow_graph *graph, uint32_t offset);

/* Every block is in the loop NO_BLOCK, which stands for the whole function. */
bool flow_graph_is_in_loop(const struct flow_graph *graph, uint32_t block, uint32_t loop);

/*
 * The blocks of the shortest round of `loop` through `block`, from the header on. For NO_BLOCK,
 * those of the shortest way to `block` from a place where the function is entered.
 */
GArray *flow_graph_round(const struct flow_graph *graph, uint32_t loop, uint32_t block);

/* Appends a block's instructions to an array of struct lifted. */
void flow_graph_lift(const struct flow_graph *graph, uint32_t block, GArray *instructions);
