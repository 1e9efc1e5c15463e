#include "analyze/model/loops/loops.h"

#include <stdlib.h>

#include "analyze/model/loops/motion.h"

enum {
    LARGEST_FUNCTION = 256 << 10,
    FURTHEST_NEIGHBOUR = 1 << 20,
    LONGEST_UNROLLED_STEP = 256,
};

struct known_round {
    uint32_t loop;
    struct loop_round *round;
};

struct function_loops {
    struct flow_graph graph;
    const struct conventions *conventions;
    uint8_t *bytes;
    GArray *rounds; /* struct known_round */
};

struct function_loops *function_loops_create(const struct arch *arch, const uint8_t *bytes,
                                             size_t size, uint64_t address, bool is_32_bit)
{
    if (!conventions_of(arch) || !size || size > LARGEST_FUNCTION)
        return NULL;
    struct function_loops *function = g_new(struct function_loops, 1);
    function->conventions = conventions_of(arch);
    function->bytes = g_memdup2(bytes, size);
    function->rounds = g_array_new(false, false, sizeof(struct known_round));
    function->graph = (struct flow_graph){.set = arch->instructions,
                                          .bytes = function->bytes,
                                          .size = size,
                                          .address = address,
                                          .is_32_bit = is_32_bit};
    flow_graph_init(&function->graph);
    return function;
}

void function_loops_destroy(struct function_loops *function)
{
    if (!function)
        return;
    for (guint at = 0; at < function->rounds->len; at++)
        loop_round_destroy(g_array_index(function->rounds, struct known_round, at).round);
    g_array_unref(function->rounds);
    flow_graph_deinit(&function->graph);
    g_free(function->bytes);
    g_free(function);
}

/* A round of the loop that passes the access at `offset`; NULL if there is none. */
static const struct loop_round *find_round(struct function_loops *function, uint32_t loop,
                                           uint32_t offset)
{
    uint64_t address = function->graph.address + offset;
    for (guint at = 0; at < function->rounds->len; at++) {
        const struct known_round *known = &g_array_index(function->rounds, struct known_round, at);
        if (known->loop == loop && round_access_at(known->round, address))
            return known->round;
    }
    struct known_round made = {loop,
                               loop_round_create(&function->graph, function->conventions, loop,
                                                 flow_graph_block_at(&function->graph, offset))};
    if (!made.round)
        return NULL;
    g_array_append_val(function->rounds, made);
    return round_access_at(made.round, address) ? made.round : NULL;
}

static uint32_t offset_of(const struct function_loops *function, const struct loop_round *round,
                          guint instruction)
{
    return round_instruction(round, instruction)->address - function->graph.address;
}

/* The round's last conditional branch: a rotated loop ends in an unconditional one, or in none. */
static uint32_t closing_branch(const struct function_loops *function,
                               const struct loop_round *round)
{
    for (guint at = round->instructions->len; round->repeats && at--;)
        if (round_instruction(round, at)->flow == FLOW_BRANCH)
            return offset_of(function, round, at);
    return NO_LOOP;
}

/*
 * An unrolled loop has a copy of the access for each of the steps that it adds up, or that its
 * counter counts.
 */
static uint32_t count_copies(const struct loop_round *round, const struct round_access *own,
                             int64_t step_factor)
{
    uint32_t alike = 0;
    for (guint at = 0; at < round->accesses->len; at++) {
        const struct round_access *other = round_access(round, at);
        alike += other->size == own->size && other->address.constant == own->address.constant &&
                 motion_of(round, &other->address).step_factor == step_factor;
    }
    if (alike > 1 && step_factor % alike == 0)
        return alike;
    for (uint32_t reg = 0; reg < GENERAL_REGISTER_LIMIT; reg++) {
        const struct linear *next = &round->registers[reg];
        uint64_t counted = (uint64_t)llabs(next->constant % MOST_NEIGHBOURS);
        if (next->count == 1 && next->unknowns[0] == reg && counted > 1 && alike % counted == 0)
            return counted;
    }
    return 1;
}

/* An unrolled loop's hops of one chase, or its look-ups in one table, are one stream. */
static void find_scattered_copies(const struct function_loops *function,
                                  const struct round_access *own, struct access_code *code)
{
    const struct loop_round *round = code->round;
    struct linear base = moving_part(round, &own->address, false);
    for (guint at = 0; at < round->accesses->len; at++) {
        const struct round_access *other = round_access(round, at);
        if (other->size != own->size || other->address.constant != own->address.constant ||
            linear_same_terms(&other->address, &own->address) ||
            motion_of(round, &other->address).kind != code->motion.kind)
            continue;
        struct linear other_base = moving_part(round, &other->address, false);
        if (linear_same_terms(&base, &other_base) &&
            (base.count || code->motion.kind == MOTION_CHASE)) {
            code->stream = MIN(code->stream, offset_of(function, round, other->instruction));
            code->copies++;
        }
    }
}

static void find_neighbours(const struct function_loops *function, const struct round_access *own,
                            struct access_code *code)
{
    const struct loop_round *round = code->round;
    code->stream = NO_LOOP;
    code->neighbours[code->neighbour_count++] = (struct neighbour){0, MAX(own->size, 1)};
    for (guint at = 0; at < round->accesses->len; at++) {
        const struct round_access *other = round_access(round, at);
        int64_t distance = (int64_t)((uint64_t)other->address.constant - own->address.constant);
        if (!linear_same_terms(&other->address, &own->address) || !other->size != !own->size ||
            distance > FURTHEST_NEIGHBOUR || distance < -FURTHEST_NEIGHBOUR)
            continue;
        if (code->stream == NO_LOOP)
            code->stream = offset_of(function, round, other->instruction);
        if (other != own && code->neighbour_count < MOST_NEIGHBOURS)
            code->neighbours[code->neighbour_count++] =
                (struct neighbour){(int32_t)distance, MAX(other->size, 1)};
    }
}

/* As in a transpose: whether an access that takes short steps has long ones in the outer loop. */
static bool swap_would_stride(const struct loop_round *round, const struct loop_round *outer,
                              const struct round_access *own)
{
    for (guint at = 0; at < round->accesses->len; at++) {
        const struct round_access *access = round_access(round, at);
        const struct round_access *first =
            round_access_at(outer, round_instruction(round, access->instruction)->address);
        struct motion inner = motion_of(round, &access->address);
        if (!first || linear_same_terms(&access->address, &own->address) || !inner.step ||
            llabs(inner.step) > LONGEST_UNROLLED_STEP)
            continue;
        struct motion across = motion_of(outer, &first->address);
        if (across.kind > MOTION_STEPS || across.step_factor ||
            llabs(across.step) > LONGEST_UNROLLED_STEP)
            return true;
    }
    return false;
}

static uint32_t count_exits(const struct flow_graph *graph, uint32_t loop)
{
    uint32_t exits = 0;
    for (uint32_t way = 0; way < 2 * graph->block_count; way++) {
        const struct basic_block *block = &graph->blocks[way / 2];
        uint32_t next = block->successors[way % 2];
        exits +=
            block->loop == loop && next != NO_BLOCK && !flow_graph_is_in_loop(graph, next, loop);
    }
    return exits;
}

bool function_describe_access(struct function_loops *function, uint32_t offset,
                              struct access_code *code)
{
    const struct flow_graph *graph = &function->graph;
    uint32_t block = flow_graph_block_at(graph, offset);
    uint32_t loop = block == NO_BLOCK ? NO_BLOCK : graph->blocks[block].loop;
    const struct loop_round *round = block == NO_BLOCK ? NULL : find_round(function, loop, offset);
    if (!round)
        return false;
    const struct round_access *own = round_access_at(round, graph->address + offset);
    *code = (struct access_code){
        .motion = motion_of(round, &own->address),
        .outer.kind = MOTION_UNKNOWN,
        .loop = round->repeats ? graph->blocks[loop].start : NO_LOOP,
        .loop_branch = closing_branch(function, round),
        .outer_branch = NO_LOOP,
        .copies = 1,
        .is_straight = round->is_straight,
        .calls = round->calls,
        .is_prefetched = round->prefetches,
        .is_looked_up = is_looked_up(round, &own->address),
        .link = link_of(round, &own->address),
        .instructions = round->instructions->len,
        .exits = round->repeats ? count_exits(graph, loop) : 0,
        .round = round,
        .own = own,
    };
    for (guint at = 0; round->repeats && at < round->tested->len; at += 2) {
        const struct linear *sides = &g_array_index(round->tested, struct linear, at);
        code->data_branches +=
            MAX(motion_of(round, &sides[0]).kind, motion_of(round, &sides[1]).kind) > MOTION_STEPS;
    }
    find_neighbours(function, own, code);
    if (code->motion.step_factor)
        code->copies = count_copies(round, own, code->motion.step_factor);
    else if (round->repeats && code->motion.kind >= MOTION_INDIRECT)
        find_scattered_copies(function, own, code);
    const struct loop_round *outer =
        round->repeats ? find_round(function, graph->blocks[loop].outer_loop, offset) : NULL;
    if (outer) {
        code->is_prefetched |= outer->prefetches;
        code->outer = motion_of(outer, &round_access_at(outer, graph->address + offset)->address);
        code->outer_branch = closing_branch(function, outer);
        code->swap_would_stride =
            code->motion.kind == MOTION_STEPS && swap_would_stride(round, outer, own);
    }
    return true;
}

bool function_loop_holds(const struct function_loops *function, uint32_t loop, uint32_t offset)
{
    const struct flow_graph *graph = &function->graph;
    uint32_t block = flow_graph_block_at(graph, offset);
    return block != NO_BLOCK &&
           flow_graph_is_in_loop(graph, block, flow_graph_block_at(graph, loop));
}
