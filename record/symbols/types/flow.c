/* Propagates types through a function's blocks until their states reach a fixed point. */
#include "record/symbols/types/access.h"
#include "record/symbols/types/state.h"

enum {
    MOST_BLOCKS = 1 << 14,
    VISITS_A_BLOCK = 40,
};

struct block {
    struct state *state; /* Before its first instruction; NULL until it is reached. */
    /*
     * The state after a call just before it. That call may never return, so it is used as a last
     * resort.
     */
    struct state *after_call;
    uint32_t first;
    bool is_due;
    bool is_jumped_to;
    bool follows_call; /* It has no other way in from above, so that call returns. */
    /* Its state is final: blocks that are reached in no known way do not change it. */
    bool is_settled;
};

struct flow {
    const struct lifted_function *function;
    struct block *blocks;
    uint32_t block_count;
    uint32_t *block_of;         /* By instruction. */
    struct state *switch_state; /* At the jumps whose targets are in tables. */
    uint32_t first_due;
    uint64_t visits_left;
};

/* Returns whether `*state` changed. */
static bool merge(struct state **state, const struct state *arriving)
{
    if (*state)
        return state_join(*state, arriving);
    *state = g_memdup2(arriving, state_size(arriving));
    return true;
}

static void reach(struct flow *flow, uint32_t index, const struct state *state)
{
    struct block *block = &flow->blocks[index];
    if (block->is_settled || !merge(&block->state, state))
        return;
    block->is_due = true;
    flow->first_due = MIN(flow->first_due, index);
}

static void visit(struct flow *flow, uint32_t index)
{
    const struct lifted_function *function = flow->function;
    const struct instruction *last = NULL;
    bool after_call = false;
    struct flow_walker walker;
    walker_init(&walker, function, flow->blocks[index].state);
    for (uint32_t at = flow->blocks[index].first;
         at < function->count && flow->block_of[at] == index; at++) {
        last = &function->instructions[at];
        walker_arrive(&walker, last);
        walker_execute(&walker);
        after_call = last->lifted.flow == FLOW_CALL || (after_call && last->lifted.is_padding);
    }
    g_assert(last);
    if (last->target)
        reach(flow, flow->block_of[last->target - 1], &walker.state);
    else if (last->lifted.flow == FLOW_JUMP && !last->lifted.target)
        merge(&flow->switch_state, &walker.state);
    if (!last->falls_through || index + 1 == flow->block_count)
        return;
    struct block *next = &flow->blocks[index + 1];
    if (after_call && !next->follows_call)
        merge(&next->after_call, &walker.state);
    else
        reach(flow, index + 1, &walker.state);
}

/* The lowest block goes first, which is close to the order in which code runs. */
static void settle(struct flow *flow)
{
    while (flow->first_due < flow->block_count && flow->visits_left) {
        uint32_t index = flow->first_due++;
        if (!flow->blocks[index].is_due)
            continue;
        flow->blocks[index].is_due = false;
        flow->visits_left--;
        visit(flow, index);
    }
}

static bool is_padding(const struct flow *flow, uint32_t index)
{
    for (uint32_t at = flow->blocks[index].first;
         at < flow->function->count && flow->block_of[at] == index; at++)
        if (!flow->function->instructions[at].lifted.is_padding)
            return false;
    return true;
}

static void follow_calls(struct flow *flow)
{
    for (bool found = true; found && flow->visits_left;) {
        found = false;
        for (uint32_t at = 0; at < flow->block_count; at++) {
            struct block *block = &flow->blocks[at];
            if (block->state || !block->after_call)
                continue;
            block->follows_call = true;
            reach(flow, at, block->after_call);
            settle(flow);
            found = true;
        }
    }
}

/* A block without a known predecessor is a case of a switch, or else an exception handler. */
static void follow_unreached(struct flow *flow)
{
    struct state unknown;
    state_init_unknown(&unknown);
    for (int jumped_to = 0; jumped_to < 2; jumped_to++) {
        for (uint32_t at = 0; at < flow->block_count && flow->visits_left; at++) {
            if (flow->blocks[at].state || flow->blocks[at].is_jumped_to > jumped_to ||
                is_padding(flow, at))
                continue;
            for (uint32_t other = 0; !flow->switch_state && other < flow->block_count; other++)
                flow->blocks[other].is_settled = flow->blocks[other].state;
            reach(flow, at, flow->switch_state ?: &unknown);
            settle(flow);
            follow_calls(flow);
        }
    }
}

static void find_blocks(struct flow *flow)
{
    const struct lifted_function *function = flow->function;
    flow->block_of = g_new(uint32_t, function->count);
    for (uint32_t at = 0; at < function->count; at++) {
        flow->block_count += function->instructions[at].starts_block;
        flow->block_of[at] = flow->block_count - 1;
    }
    flow->blocks = g_new0(struct block, flow->block_count);
    for (uint32_t at = 0; at < function->count; at++) {
        const struct instruction *instruction = &function->instructions[at];
        if (instruction->starts_block)
            flow->blocks[flow->block_of[at]].first = at;
        if (instruction->target)
            flow->blocks[flow->block_of[instruction->target - 1]].is_jumped_to = true;
    }
}

static void note_addresses(const struct flow *flow, struct lifted_function *function)
{
    struct flow_walker walker;
    for (uint32_t at = 0; at < function->count; at++) {
        struct instruction *instruction = &function->instructions[at];
        const struct state *state = flow->blocks[flow->block_of[at]].state;
        if (!state)
            continue;
        if (instruction->starts_block)
            walker_init(&walker, function, state);
        walker_arrive(&walker, instruction);
        for (unsigned access = 0; access < instruction->lifted.access_count; access++)
            instruction->addresses[access] =
                walker_address(&walker, &instruction->lifted.accesses[access]);
        walker_execute(&walker);
    }
}

static bool follow_all(struct lifted_function *function)
{
    struct flow flow = {.function = function};
    struct state state;
    find_blocks(&flow);
    if (flow.block_count <= MOST_BLOCKS)
        flow.visits_left = (uint64_t)flow.block_count * VISITS_A_BLOCK;
    state_init_at_entry(&state, function);
    reach(&flow, flow.block_of[function->entry], &state);
    settle(&flow);
    follow_calls(&flow);
    follow_unreached(&flow);
    if (flow.visits_left)
        note_addresses(&flow, function);

    for (uint32_t at = 0; at < flow.block_count; at++) {
        g_free(flow.blocks[at].state);
        g_free(flow.blocks[at].after_call);
    }
    g_free(flow.blocks);
    g_free(flow.block_of);
    g_free(flow.switch_state);
    return flow.visits_left;
}

/* A result that a variable holds for a while has that type in its other copies too. */
static bool learn_results(struct lifted_function *function)
{
    bool learned = false;
    for (uint32_t at = 0; at < function->count; at++) {
        struct instruction *call = &function->instructions[at];
        struct type *found =
            call->later_result ?: (call->asks_for_expected ? call->expected_result : NULL);
        learned |= found != NULL;
        call->result = call->result ?: found;
    }
    return learned;
}

bool function_follow_types(struct lifted_function *function)
{
    if (!follow_all(function))
        return false;
    bool learned = learn_results(function);
    learned |= function_learn_arrays(function);
    if (learned && !follow_all(function))
        return false;
    function_learn_arrays(function);
    return true;
}
