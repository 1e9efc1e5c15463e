/*
 * Decoding follows the flow from the function's entry, so that data between instructions cannot put
 * it out of step. What that misses, such as the cases of a switch, is decoded afterwards, and kept
 * only where it fits the rest.
 */
#include "arch/outline.h"

#include <glib.h>

#include "util/order.h"

/* Where the code is taken to lie. Not 0, which as a target means that there is none. */
enum {
    ORIGIN = 1 << 24
};

struct survey {
    struct outline *outline;
    const struct instruction_set *set;
    const uint8_t *bytes;
    uint32_t size;
    bool is_32_bit;
    GArray *edges;
    guint followed; /* How many of the edges have had their targets decoded. */
};

/* Fails if there is no instruction at `offset`, or it would overlap one that is known. */
static bool lift_new(const struct survey *survey, uint32_t offset, struct lifted *lifted)
{
    if (!survey->set->lift(survey->bytes + offset, survey->size - offset, ORIGIN + offset,
                           survey->is_32_bit, lifted))
        return false;
    for (unsigned i = 0; i < lifted->length; i++) {
        if (survey->outline->marks[offset + i] & MARK_CODE)
            return false;
    }
    return true;
}

static bool goes_on(const struct lifted *lifted)
{
    return lifted->flow != FLOW_JUMP && lifted->flow != FLOW_RETURN && lifted->flow != FLOW_TRAP;
}

static void note_indirect_jump(struct outline *outline, const struct lifted *lifted)
{
    for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
        if (op->code == UOP_JUMP && op->a < UOP_ARCH_REGISTERS)
            outline->jump_registers |= UOP_BIT(op->a);
    }
    outline->jumps_through_memory |= lifted->access_count > 0;
}

static void add_instruction(struct survey *survey, uint32_t offset, const struct lifted *lifted)
{
    uint8_t *marks = survey->outline->marks;
    marks[offset] |= MARK_START;
    for (unsigned i = 0; i < lifted->length; i++)
        marks[offset + i] |= MARK_CODE;

    if (lifted->flow == FLOW_JUMP && !lifted->target)
        note_indirect_jump(survey->outline, lifted);
    bool jumps = lifted->flow == FLOW_JUMP || lifted->flow == FLOW_BRANCH;
    if (jumps && lifted->target - ORIGIN < survey->size) {
        struct edge edge = {.target = lifted->target - ORIGIN, .source = offset};
        g_array_append_val(survey->edges, edge);
        marks[edge.target] |= MARK_JUMPED_TO;
    }
}

/* Decodes from `offset` until the flow leaves or meets known code. */
static void add_run(struct survey *survey, uint32_t offset)
{
    struct lifted lifted;
    while (!(survey->outline->marks[offset] & MARK_CODE) && lift_new(survey, offset, &lifted)) {
        add_instruction(survey, offset, &lifted);
        offset += lifted.length;
        if (!goes_on(&lifted) || offset == survey->size)
            return;
        survey->outline->marks[offset] |= MARK_FALLS_IN;
    }
}

static void add_reachable(struct survey *survey, uint32_t offset)
{
    add_run(survey, offset);
    while (survey->followed < survey->edges->len)
        add_run(survey, g_array_index(survey->edges, struct edge, survey->followed++).target);
}

/* Whether valid instructions lead from `offset` to a way out, or to the start of a known one. */
static bool looks_like_code(const struct survey *survey, uint32_t offset)
{
    struct lifted lifted;
    for (; offset < survey->size; offset += lifted.length) {
        if (survey->outline->marks[offset] & MARK_START)
            return true;
        if (!lift_new(survey, offset, &lifted))
            return false;
        if (!goes_on(&lifted))
            return true;
    }
    return true;
}

static void add_unreached(struct survey *survey)
{
    const uint8_t *marks = survey->outline->marks;
    unsigned alignment = survey->set->alignment;
    struct lifted lifted;
    for (uint32_t offset = 0; offset < survey->size;) {
        bool valid = !(marks[offset] & MARK_CODE) && lift_new(survey, offset, &lifted);
        if (valid && lifted.is_padding) {
            offset += lifted.length;
        } else if (valid && (alignment > 1 || looks_like_code(survey, offset))) {
            add_reachable(survey, offset);
        } else if (marks[offset] & MARK_CODE || alignment > 1) {
            offset += alignment;
        } else {
            /* Past data, nothing says where an instruction of variable length starts. */
            while (offset < survey->size && !(marks[offset] & MARK_CODE))
                offset++;
        }
    }
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    if (a->target != b->target)
        return a->target < b->target ? -1 : 1;
    return COMPARE(a->source, b->source);
}

void outline_init(struct outline *outline, const struct instruction_set *set, const uint8_t *bytes,
                  uint32_t size, bool is_32_bit)
{
    *outline = (struct outline){.marks = g_malloc0(size)};
    struct survey survey = {.outline = outline,
                            .set = set,
                            .bytes = bytes,
                            .size = size,
                            .is_32_bit = is_32_bit,
                            .edges = g_array_new(false, false, sizeof(struct edge))};
    outline->marks[0] = MARK_ENTRY;
    if (set->second_entry)
        outline->marks[set->second_entry(bytes, size)] = MARK_ENTRY;
    add_reachable(&survey, 0);
    add_unreached(&survey);
    g_array_sort(survey.edges, compare_edges);
    outline->edge_count = survey.edges->len;
    outline->edges = (struct edge *)g_array_free(survey.edges, false);
}

void outline_deinit(struct outline *outline)
{
    g_free(outline->marks);
    g_free(outline->edges);
}

uint32_t outline_first_edge(const struct outline *outline, uint32_t offset)
{
    return COUNT_LEADING(at, outline->edge_count, outline->edges[at].target < offset);
}
