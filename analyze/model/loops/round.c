#include "analyze/model/loops/round.h"

#include <string.h>

enum {
    MOST_INSTRUCTIONS = 1500,
    MOST_BYTES_ELSEWHERE = 16 << 10,
};

struct symbolic_run {
    struct loop_round *round;
    const struct conventions *conventions;
    struct linear compared[2]; /* The inputs of whatever last set the flags. */
    uint32_t instruction;
};

static struct linear constant(int64_t value)
{
    return (struct linear){.constant = value};
}

static struct linear add_unknown(struct loop_round *round, const struct unknown *unknown)
{
    g_array_append_vals(round->unknowns, unknown, 1);
    return (struct linear){.count = 1, .unknowns = {round->unknowns->len - 1}, .factors = {1}};
}

static struct linear opaque(struct loop_round *round)
{
    return add_unknown(round, &(struct unknown){.kind = UNKNOWN_OPAQUE});
}

bool linear_same_terms(const struct linear *a, const struct linear *b)
{
    return a->count == b->count &&
           !memcmp(a->unknowns, b->unknowns, a->count * sizeof(*a->unknowns)) &&
           !memcmp(a->factors, b->factors, a->count * sizeof(*a->factors));
}

static bool linear_equals(const struct linear *a, const struct linear *b)
{
    return a->constant == b->constant && linear_same_terms(a, b);
}

/* a + b * factor, modulo 2^64. */
static struct linear add_multiple(struct loop_round *round, const struct linear *a,
                                  const struct linear *b, uint64_t factor)
{
    struct linear sum = constant((int64_t)(a->constant + b->constant * factor));
    for (uint32_t i = 0, j = 0; i < a->count || j < b->count;) {
        uint32_t left = i < a->count ? a->unknowns[i] : UINT32_MAX;
        uint32_t right = j < b->count ? b->unknowns[j] : UINT32_MAX;
        uint64_t times = left <= right ? a->factors[i++] : 0;
        times += right <= left ? b->factors[j++] * factor : 0;
        if (!times)
            continue;
        if (sum.count == MOST_TERMS)
            return add_unknown(round, &(struct unknown){UNKNOWN_RESULT, UOP_ADD, {*a, *b}});
        sum.unknowns[sum.count] = MIN(left, right);
        sum.factors[sum.count++] = (int64_t)times;
    }
    return sum;
}

static struct linear multiple(struct loop_round *round, const struct linear *a, uint64_t factor)
{
    return add_multiple(round, &(struct linear){0}, a, factor);
}

static struct linear address_of(struct loop_round *round, const struct uop *op)
{
    struct linear address = add_multiple(round, &round->registers[op->a], &round->registers[op->b],
                                         UINT64_C(1) << op->shift);
    address.constant = (int64_t)(address.constant + op->imm);
    return address;
}

const struct linear *round_last_stored(const struct loop_round *round, const struct linear *address)
{
    for (guint at = round->stores->len; at--;) {
        const struct round_store *stored = &g_array_index(round->stores, struct round_store, at);
        if (linear_equals(&stored->address, address))
            return &stored->value;
    }
    return NULL;
}

/* Different addresses are taken to be different places, as the compiler mostly knew. */
static struct linear load(struct loop_round *round, const struct linear *address)
{
    const struct linear *stored = round_last_stored(round, address);
    if (stored)
        return *stored;
    for (uint32_t at = UOP_ARCH_REGISTERS; at < round->unknowns->len; at++) {
        const struct unknown *unknown = round_unknown(round, at);
        if (unknown->kind == UNKNOWN_LOADED && linear_equals(&unknown->operands[0], address))
            return (struct linear){.count = 1, .unknowns = {at}, .factors = {1}};
    }
    return add_unknown(round, &(struct unknown){UNKNOWN_LOADED, .operands = {*address}});
}

/* Shifts right, if that loses nothing. Arm makes a left shift or a widening of two shifts. */
static bool divide_exactly(struct linear *value, int64_t bits)
{
    uint64_t all = (uint64_t)value->constant;
    for (uint32_t term = 0; term < value->count; term++)
        all |= (uint64_t)value->factors[term];
    if (all & ((UINT64_C(1) << (bits & 63)) - 1))
        return false;
    value->constant >>= bits & 63;
    for (uint32_t term = 0; term < value->count; term++)
        value->factors[term] >>= bits & 63;
    return true;
}

/* POWER makes a left shift of a rotation, and a mask that clears what came round. */
static bool undo_rotation(struct loop_round *round, struct linear *value, int64_t mask)
{
    if (value->count != 1 || value->factors[0] != 1 || value->constant || !mask)
        return false;
    struct unknown rotation = *round_unknown(round, value->unknowns[0]);
    if (rotation.kind != UNKNOWN_RESULT || rotation.code != UOP_ROTATE_LEFT ||
        rotation.operands[1].count || rotation.operands[1].constant != __builtin_ctzll(mask))
        return false;
    *value = multiple(round, &rotation.operands[0], UINT64_C(1) << __builtin_ctzll(mask));
    return true;
}

static struct linear compute(struct symbolic_run *run, const struct uop *op)
{
    struct loop_round *round = run->round;
    struct linear a = round->registers[op->a], b = round->registers[op->b];
    b.constant = (int64_t)(b.constant + (op->size == 4 ? (uint64_t)(int32_t)op->imm : op->imm));
    struct unknown result = {UNKNOWN_RESULT, op->code, {a, b, run->compared[0], run->compared[1]}};
    bool reads_flags =
        op->code == UOP_SELECT || op->code == UOP_ADD_CARRY || op->code == UOP_SUB_BORROW;
    if (!reads_flags)
        result.operands[2] = result.operands[3] = constant(0);
    if (op->code != UOP_SELECT && op->flags) {
        run->compared[0] = a;
        run->compared[1] = b;
    }

    if (op->code == UOP_ADD || op->code == UOP_SUB)
        return add_multiple(round, &a, &b, op->code == UOP_ADD ? 1 : UINT64_MAX);
    bool shifts_right = op->code == UOP_SHIFT_RIGHT || op->code == UOP_SHIFT_RIGHT_SIGNED;
    if (op->code == UOP_SIGN_EXTEND ||
        (shifts_right && !b.count && divide_exactly(&a, b.constant)) ||
        (op->code == UOP_AND && !b.count && undo_rotation(round, &a, b.constant)))
        return a;
    if (op->code == UOP_SHIFT_LEFT && !b.count)
        return multiple(round, &a, UINT64_C(1) << (b.constant & 63));
    if (op->code == UOP_MULTIPLY && (!a.count || !b.count))
        return multiple(round, a.count ? &a : &b, a.count ? b.constant : a.constant);
    if ((op->code == UOP_XOR && linear_equals(&a, &b)) ||
        (op->code == UOP_AND && !a.count && !a.constant))
        return constant(0);
    if ((op->code == UOP_OR || op->code == UOP_AND) && linear_equals(&a, &b))
        return a;
    /* Arm and POWER move registers and constants with an `or`. */
    if (op->code == UOP_OR && (!a.count || !b.count))
        return add_multiple(round, &a, &b, 1);
    return add_unknown(round, &result);
}

static void forget(struct loop_round *round, uint64_t registers)
{
    for (registers &= ~UOP_BIT(UOP_ZERO); registers; registers &= registers - 1)
        round->registers[__builtin_ctzll(registers)] = opaque(round);
}

static void list_accesses(struct symbolic_run *run, const struct lifted *lifted)
{
    struct loop_round *round = run->round;
    struct round_access listed = {.instruction = run->instruction};
    if (lifted_prefetch(lifted)) {
        round->prefetches = true;
        listed.address = address_of(round, lifted_prefetch(lifted));
        g_array_append_val(round->accesses, listed);
    }
    for (unsigned at = 0; at < lifted->access_count; at++) {
        const struct lifted_access *access = &lifted->accesses[at];
        const struct uop formula = {.a = access->base,
                                    .b = access->index,
                                    .shift = access->shift,
                                    .imm = access->displacement};
        listed.address =
            access->no_address || access->repeated ? opaque(round) : address_of(round, &formula);
        listed.size = MAX(access->size, 1);
        g_array_append_val(round->accesses, listed);
    }
}

static void store(struct loop_round *round, const struct uop *op)
{
    bool is_register = op->code == UOP_STORE && op->size <= 8 && op->dst != UOP_SINK;
    struct round_store stored = {
        .address = op->code == UOP_STORE ? address_of(round, op) : round->registers[op->a],
        .value = is_register ? round->registers[op->dst] : opaque(round),
    };
    g_array_append_val(round->stores, stored);
}

static void run_uop(struct symbolic_run *run, const struct uop *op)
{
    struct loop_round *round = run->round;
    if (op->code == UOP_STORE || op->code == UOP_CLOBBER) {
        store(round, op);
    } else if (op->code == UOP_FORGET) {
        forget(round, op->imm);
        if (op->flags)
            run->compared[0] = opaque(round);
    } else if (op->code == UOP_BRANCH) {
        g_array_append_vals(round->tested, run->compared, G_N_ELEMENTS(run->compared));
    } else if (op->code == UOP_BRANCH_ZERO || op->code == UOP_BRANCH_NONZERO) {
        g_array_append_vals(round->tested, (struct linear[2]){round->registers[op->a]}, 2);
    } else if (op->code == UOP_LOAD || op->code == UOP_ADDRESS) {
        struct linear address = address_of(round, op);
        if (op->code == UOP_ADDRESS && op->size == 4)
            address.constant = (int32_t)address.constant;
        round->registers[op->dst] = op->code == UOP_LOAD ? load(round, &address) : address;
    } else if (uop_writes_register(op)) {
        bool from_vector = op->code == UOP_GET_LANE || op->code == UOP_GET_SIGNS;
        round->registers[op->dst] = from_vector ? opaque(round) : compute(run, op);
    }
}

static void run_instruction(struct symbolic_run *run, const struct lifted *lifted)
{
    struct loop_round *round = run->round;
    if (lifted->flow == FLOW_CALL || lifted->flow == FLOW_SYSTEM_CALL) {
        round->is_straight = false;
        round->calls = true;
        forget(round, (UOP_BIT(run->conventions->general_registers) - 1) &
                          ~(uint64_t)run->conventions->preserved);
        return;
    }
    list_accesses(run, lifted);
    for (unsigned at = 0; at < lifted->uop_count; at++)
        run_uop(run, &lifted->uops[at]);
}

static void note_changes_elsewhere(struct loop_round *round, const struct conventions *conventions,
                                   const struct lifted *lifted, bool is_in_inner_loop)
{
    uint64_t changed = lifted_written_registers(lifted);
    round->prefetches |= lifted_prefetch(lifted) != NULL;
    if (lifted->flow == FLOW_CALL)
        changed = ~(uint64_t)conventions->preserved;
    const struct uop *op = lifted->uops;
    if (!is_in_inner_loop && lifted->uop_count == 1 && op->dst == op->a &&
        op->dst < UOP_ARCH_REGISTERS && op->b == UOP_ZERO &&
        (op->code == UOP_ADD || op->code == UOP_SUB || op->code == UOP_ADDRESS))
        round->steps_elsewhere[op->dst] = (int32_t)(op->code == UOP_SUB ? -op->imm : op->imm);
    else
        round->changed_elsewhere |= changed & ~UOP_BIT(conventions->instructions->stack_pointer);
}

static void survey_other_blocks(struct loop_round *round, const struct flow_graph *graph,
                                const struct conventions *conventions, uint32_t loop,
                                const GArray *way)
{
    g_autofree bool *is_on_way = g_new0(bool, graph->block_count);
    g_autoptr(GArray) others = g_array_new(false, false, sizeof(struct lifted));
    for (guint at = 0; at < way->len; at++)
        is_on_way[g_array_index(way, uint32_t, at)] = true;
    uint32_t bytes = 0;
    for (uint32_t block = 0; block < graph->block_count; block++) {
        if (!flow_graph_is_in_loop(graph, block, loop))
            continue;
        /* An inner loop on the way is run once, which is not all that it does. */
        if (is_on_way[block] && graph->blocks[block].loop == loop)
            continue;
        round->is_straight = false;
        bytes += graph->blocks[block].end - graph->blocks[block].start;
        if (bytes > MOST_BYTES_ELSEWHERE) {
            round->changed_elsewhere = ~UOP_BIT(conventions->instructions->stack_pointer);
            return;
        }
        flow_graph_lift(graph, block, g_array_set_size(others, 0));
        for (guint at = 0; at < others->len; at++)
            note_changes_elsewhere(round, conventions, &g_array_index(others, struct lifted, at),
                                   graph->blocks[block].loop != loop);
    }
}

struct loop_round *loop_round_create(const struct flow_graph *graph,
                                     const struct conventions *conventions, uint32_t loop,
                                     uint32_t block)
{
    struct loop_round *round = g_new0(struct loop_round, 1);
    round->is_straight = round->repeats = loop != NO_BLOCK;
    round->instructions = g_array_new(false, false, sizeof(struct lifted));
    round->accesses = g_array_new(false, false, sizeof(struct round_access));
    round->stores = g_array_new(false, false, sizeof(struct round_store));
    round->tested = g_array_new(false, false, sizeof(struct linear));
    round->unknowns = g_array_new(false, false, sizeof(struct unknown));

    g_autoptr(GArray) way = flow_graph_round(graph, loop, block);
    for (guint at = 0; at < way->len; at++) {
        flow_graph_lift(graph, g_array_index(way, uint32_t, at), round->instructions);
        if (round->instructions->len > MOST_INSTRUCTIONS) {
            loop_round_destroy(round);
            return NULL;
        }
    }
    for (unsigned reg = 0; reg < UOP_ARCH_REGISTERS; reg++)
        round->registers[reg] = add_unknown(round, &(struct unknown){.kind = UNKNOWN_REGISTER});
    struct symbolic_run run = {.round = round, .conventions = conventions};
    for (; run.instruction < round->instructions->len; run.instruction++)
        run_instruction(&run, round_instruction(round, run.instruction));
    if (round->repeats)
        survey_other_blocks(round, graph, conventions, loop, way);
    return round;
}

void loop_round_destroy(struct loop_round *round)
{
    if (!round)
        return;
    g_array_unref(round->instructions);
    g_array_unref(round->accesses);
    g_array_unref(round->stores);
    g_array_unref(round->tested);
    g_array_unref(round->unknowns);
    g_free(round);
}

const struct round_access *round_access_at(const struct loop_round *round, uint64_t address)
{
    for (guint at = 0; at < round->accesses->len; at++)
        if (round_instruction(round, round_access(round, at)->instruction)->address == address)
            return round_access(round, at);
    return NULL;
}
