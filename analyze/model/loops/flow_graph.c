/* Dominators are found as in Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm". */
#include "analyze/model/loops/flow_graph.h"

#include "util/order.h"

uint32_t flow_graph_block_at(const struct flow_graph *graph, uint32_t offset)
{
    uint32_t before = COUNT_LEADING(at, graph->block_count, graph->blocks[at].start <= offset);
    return before && offset < graph->blocks[before - 1].end ? before - 1 : NO_BLOCK;
}

static void find_blocks(struct flow_graph *graph, const struct outline *outline)
{
    GArray *blocks = g_array_new(false, false, sizeof(struct basic_block));
    g_autofree bool *jumps = g_new0(bool, graph->size);
    for (uint32_t at = 0; at < outline->edge_count; at++)
        jumps[outline->edges[at].source] = true;

    bool has_ended = true;
    for (uint32_t offset = 0; offset < graph->size; offset++) {
        unsigned marks = outline->marks[offset];
        if (marks & MARK_START) {
            if (has_ended || !(marks & MARK_FALLS_IN) || marks & (MARK_JUMPED_TO | MARK_ENTRY)) {
                if (marks & MARK_FALLS_IN && blocks->len)
                    g_array_index(blocks, struct basic_block, blocks->len - 1).successors[0] =
                        blocks->len;
                struct basic_block block = {
                    offset, offset, {NO_BLOCK, NO_BLOCK}, NO_BLOCK, NO_BLOCK};
                g_array_append_val(blocks, block);
            }
            has_ended = jumps[offset];
        }
        if (marks & MARK_CODE && blocks->len)
            g_array_index(blocks, struct basic_block, blocks->len - 1).end = offset + 1;
    }
    graph->block_count = blocks->len;
    graph->blocks = (struct basic_block *)g_array_free(blocks, false);

    for (const struct edge *edge = outline->edges; edge < outline->edges + outline->edge_count;
         edge++) {
        uint32_t from = flow_graph_block_at(graph, edge->source);
        uint32_t to = flow_graph_block_at(graph, edge->target);
        if (from != NO_BLOCK && to != NO_BLOCK && graph->blocks[to].start == edge->target)
            graph->blocks[from].successors[1] = to;
    }
}

static void find_predecessors(struct flow_graph *graph)
{
    uint32_t *first = graph->first_predecessor = g_new0(uint32_t, graph->block_count + 1);
    graph->predecessors = g_new(uint32_t, 2 * (size_t)graph->block_count);
    for (uint32_t way = 0; way < 2 * graph->block_count; way++)
        if (graph->blocks[way / 2].successors[way % 2] != NO_BLOCK)
            first[graph->blocks[way / 2].successors[way % 2]]++;
    for (uint32_t block = 0; block < graph->block_count; block++)
        first[block + 1] += first[block];
    for (uint32_t way = 0; way < 2 * graph->block_count; way++)
        if (graph->blocks[way / 2].successors[way % 2] != NO_BLOCK)
            graph->predecessors[--first[graph->blocks[way / 2].successors[way % 2]]] = way / 2;
}

#define FOR_PREDECESSORS(graph, block, from)                                                 \
    for (const uint32_t *(from) = (graph)->predecessors + (graph)->first_predecessor[block]; \
         (from) < (graph)->predecessors + (graph)->first_predecessor[(block) + 1]; (from)++)

/* Blocks are numbered in postorder. An extra one, the highest, leads to every root of the search.
 */
struct dominance {
    uint32_t *blocks;    /* By number. */
    uint32_t *numbers;   /* By block. */
    uint32_t *dominator; /* By number; the immediate one's number. */
    bool *is_root;       /* By block: the entry, or one that only a jump table leads to. */
};

static void number_blocks(const struct flow_graph *graph, struct dominance *tree)
{
    g_autofree uint32_t *stack = g_new(uint32_t, graph->block_count);
    g_autofree uint8_t *ways_tried = g_new0(uint8_t, graph->block_count);
    g_autofree bool *seen = g_new0(bool, graph->block_count);
    uint32_t count = 0;
    for (uint32_t root = 0; root < graph->block_count; root++) {
        uint32_t depth = 0;
        if (!seen[root]) {
            stack[depth++] = root;
            seen[root] = tree->is_root[root] = true;
        }
        while (depth) {
            uint32_t block = stack[depth - 1];
            if (ways_tried[block] == 2) {
                tree->blocks[tree->numbers[block] = count++] = stack[--depth];
                continue;
            }
            uint32_t next = graph->blocks[block].successors[ways_tried[block]++];
            if (next != NO_BLOCK && !seen[next])
                seen[stack[depth++] = next] = true;
        }
    }
}

static uint32_t common_dominator(const struct dominance *tree, uint32_t a, uint32_t b)
{
    while (a != b) {
        if (a < b)
            a = tree->dominator[a];
        else
            b = tree->dominator[b];
    }
    return a;
}

static void find_dominators(const struct flow_graph *graph, struct dominance *tree)
{
    uint32_t top = graph->block_count;
    for (uint32_t number = 0; number < top; number++)
        tree->dominator[number] = NO_BLOCK;
    tree->dominator[top] = top;
    for (bool changed = true; changed;) {
        changed = false;
        for (uint32_t number = top; number--;) {
            uint32_t found = tree->is_root[tree->blocks[number]] ? top : NO_BLOCK;
            FOR_PREDECESSORS(graph, tree->blocks[number], from)
            {
                uint32_t other = tree->numbers[*from];
                if (tree->dominator[other] != NO_BLOCK)
                    found = found == NO_BLOCK ? other : common_dominator(tree, found, other);
            }
            changed |= found != tree->dominator[number];
            tree->dominator[number] = found;
        }
    }
}

static bool dominates(const struct dominance *tree, uint32_t header, uint32_t block)
{
    uint32_t number = tree->numbers[block];
    while (number < tree->numbers[header])
        number = tree->dominator[number];
    return number == tree->numbers[header];
}

/* Outer loops come first, so that an inner one has the last word on its blocks. */
static void mark_loops(struct flow_graph *graph, const struct dominance *tree)
{
    struct basic_block *blocks = graph->blocks;
    g_autofree uint32_t *stack = g_new(uint32_t, graph->block_count);
    for (uint32_t number = graph->block_count; number--;) {
        uint32_t header = tree->blocks[number], depth = 0;
        FOR_PREDECESSORS(graph, header, from)
        {
            if (!dominates(tree, header, *from))
                continue;
            if (blocks[header].loop != header)
                blocks[header].outer_loop = blocks[header].loop;
            blocks[header].loop = header;
            if (blocks[*from].loop != header)
                blocks[stack[depth++] = *from].loop = header;
        }
        while (depth) {
            uint32_t block = stack[--depth];
            FOR_PREDECESSORS(graph, block, from)
            if (blocks[*from].loop != header)
                blocks[stack[depth++] = *from].loop = header;
        }
    }
}

void flow_graph_init(struct flow_graph *graph)
{
    struct outline outline;
    outline_init(&outline, graph->set, graph->bytes, graph->size, graph->is_32_bit);
    find_blocks(graph, &outline);
    outline_deinit(&outline);
    find_predecessors(graph);

    size_t count = graph->block_count;
    g_autofree uint32_t *numbers = g_new0(uint32_t, 3 * count + 1);
    g_autofree bool *is_root = g_new0(bool, count);
    struct dominance tree = {numbers, numbers + count, numbers + 2 * count, is_root};
    number_blocks(graph, &tree);
    find_dominators(graph, &tree);
    mark_loops(graph, &tree);
}

void flow_graph_deinit(struct flow_graph *graph)
{
    g_free(graph->blocks);
    g_free(graph->first_predecessor);
    g_free(graph->predecessors);
}

bool flow_graph_is_in_loop(const struct flow_graph *graph, uint32_t block, uint32_t loop)
{
    uint32_t around = graph->blocks[block].loop;
    while (around != loop && around != NO_BLOCK)
        around = graph->blocks[around].outer_loop;
    return around == loop;
}

/*
 * Searches backwards, breadth first, from `last` to `first` without leaving the loop, and appends
 * the way from `first` up to the block before `last`. NO_BLOCK is any block that nothing leads to.
 */
static void append_way(const struct flow_graph *graph, uint32_t loop, uint32_t first, uint32_t last,
                       GArray *way)
{
    g_autofree uint32_t *queue = g_new(uint32_t, graph->block_count);
    g_autofree uint32_t *next = g_new0(uint32_t, graph->block_count); /* The block + 1. */
    uint32_t count = 0;
    next[queue[count++] = last] = last + 1;
    for (uint32_t at = 0; at < count; at++) {
        uint32_t block = queue[at];
        bool is_entry =
            !block || graph->first_predecessor[block] == graph->first_predecessor[block + 1];
        if (first == NO_BLOCK ? is_entry : block == first) {
            for (; block != last; block = next[block] - 1)
                g_array_append_val(way, block);
            return;
        }
        FOR_PREDECESSORS(graph, block, from)
        if (!next[*from] && flow_graph_is_in_loop(graph, *from, loop))
            next[queue[count++] = *from] = block + 1;
    }
}

GArray *flow_graph_round(const struct flow_graph *graph, uint32_t loop, uint32_t block)
{
    GArray *way = g_array_new(false, false, sizeof(uint32_t));
    append_way(graph, loop, loop, block, way);
    if (loop == NO_BLOCK || graph->blocks[block].successors[0] == loop ||
        graph->blocks[block].successors[1] == loop)
        return g_array_append_val(way, block);
    if (block != loop) {
        append_way(graph, loop, block, loop, way);
        return way;
    }
    const uint32_t *onward = graph->blocks[block].successors;
    bool falls_on = onward[0] != NO_BLOCK && flow_graph_is_in_loop(graph, onward[0], loop);
    g_array_append_val(way, block);
    append_way(graph, loop, onward[!falls_on], loop, way);
    return way;
}

void flow_graph_lift(const struct flow_graph *graph, uint32_t block, GArray *instructions)
{
    struct lifted lifted;
    for (uint32_t offset = graph->blocks[block].start;
         offset < graph->blocks[block].end &&
         graph->set->lift(graph->bytes + offset, graph->size - offset, graph->address + offset,
                          graph->is_32_bit, &lifted);
         offset += lifted.length)
        g_array_append_val(instructions, lifted);
}
