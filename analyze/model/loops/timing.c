/*
 * Times a round on an ideal out-of-order core: an instruction starts when its inputs are ready. The
 * latencies are those that today's server cores share, within a cycle or two.
 */
#include "analyze/model/loops/motion.h"

enum {
    WARMING_ROUNDS = 3,
    TIMED_ROUNDS = 4,
    MULTIPLY_CYCLES = 3,
    DIVIDE_CYCLES = 14,
    VECTOR_CYCLES = 2,
    FLOAT_DIVIDE_CYCLES = 11,
    CYCLES_BETWEEN_DIVIDES = 4,
    FORWARDING_CYCLES = 4,
    ACCESSES_A_CYCLE = 3,
    STORES_A_CYCLE = 2,
    BYTES_A_CYCLE = 64,
};

/* The cycle at which each value is ready. */
struct ready_times {
    double registers[UOP_REGISTERS];
    double vectors[UOP_ARCH_VECTORS];
    double flags;
    double *stored; /* By access of the round. */
};

static double uop_cycles(const struct uop *op)
{
    if (op->code >= UOP_MULTIPLY && op->code <= UOP_MULTIPLY_HIGH_SIGNED)
        return MULTIPLY_CYCLES;
    if (op->code == UOP_DIVIDE || op->code == UOP_DIVIDE_SIGNED)
        return DIVIDE_CYCLES;
    bool is_move = op->code == UOP_ADDRESS && op->b == UOP_ZERO && !op->imm;
    return is_move || (op->dst >= UOP_T0 && op->dst != UOP_SINK) ? 0 : 1;
}

/* `loaded` is when the instruction's load, if it has one, is done. Returns when its store is. */
static double schedule_uops(struct ready_times *ready, const struct lifted *lifted, double loaded)
{
    double stored = 0;
    for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
        bool is_scalar = uop_writes_register(op) && (op->code <= UOP_SELECT || op->code >= UOP_ADD);
        bool clears = (op->code == UOP_XOR || op->code == UOP_SUB) && op->a == op->b;
        double start =
            is_scalar && !clears ? MAX(ready->registers[op->a], ready->registers[op->b]) : 0;
        if (op->code == UOP_SELECT || op->code == UOP_ADD_CARRY || op->code == UOP_SUB_BORROW)
            start = MAX(start, ready->flags);
        if (op->code == UOP_STORE)
            stored = ready->registers[op->dst];
        for (uint64_t lost = op->code == UOP_FORGET ? op->imm : 0; lost; lost &= lost - 1)
            ready->registers[__builtin_ctzll(lost)] = loaded;
        if (!uop_writes_register(op))
            continue;
        double end = op->code == UOP_LOAD ? loaded : start + uop_cycles(op);
        ready->registers[op->dst] = end;
        ready->flags = op->code >= UOP_ADD && op->flags ? end : ready->flags;
    }
    return stored;
}

/* An instruction that reads only what it writes, and no memory, is taken to clear it. */
static void schedule_vectors(struct ready_times *ready, const struct lifted *lifted, double loaded)
{
    double start = loaded;
    bool clears = lifted->understood && !lifted->access_count &&
                  lifted->vectors_read == lifted->vectors_written;
    for (uint32_t read = clears ? 0 : lifted->vectors_read; read; read &= read - 1)
        start = MAX(start, ready->vectors[__builtin_ctz(read)]);
    double end = start + (lifted->divides_floats ? FLOAT_DIVIDE_CYCLES
                          : lifted->understood   ? 1
                                                 : VECTOR_CYCLES);
    for (uint32_t written = lifted->vectors_written; written; written &= written - 1)
        ready->vectors[__builtin_ctz(written)] = end;
}

/* A variable in memory is ready when its last store is. */
static double forwarded(const struct loop_round *round, const struct ready_times *ready,
                        const struct round_access *access, const bool *is_still)
{
    double latest = 0;
    for (guint at = 0; at < round->accesses->len; at++) {
        const struct round_access *other = round_access(round, at);
        if (is_still[at] && other->address.constant == access->address.constant &&
            linear_same_terms(&other->address, &access->address) && ready->stored[at])
            latest = MAX(latest, ready->stored[at] + FORWARDING_CYCLES);
    }
    return latest;
}

static void schedule_round(const struct loop_round *round, const double *latencies,
                           const bool *is_still, struct ready_times *ready)
{
    guint next_access = 0;
    for (guint at = 0; at < round->instructions->len; at++) {
        const struct lifted *lifted = round_instruction(round, at);
        const struct lifted_access *first = &lifted->accesses[0];
        guint own = next_access;
        while (next_access < round->accesses->len &&
               round_access(round, next_access)->instruction == at)
            next_access++;
        bool accesses = own < next_access && lifted->access_count;
        double loaded = 0;
        if (accesses && first->op == OP_LOAD) {
            loaded =
                latencies[own] + MAX(ready->registers[first->base], ready->registers[first->index]);
            if (is_still[own])
                loaded = MAX(loaded, forwarded(round, ready, round_access(round, own), is_still));
        }
        double stored = schedule_uops(ready, lifted, loaded);
        schedule_vectors(ready, lifted, loaded);
        if (accesses && (first->writes || first->op == OP_STORE))
            ready->stored[own] = stored;
    }
}

static double issue_cycles(const struct loop_round *round, const struct instruction_costs *costs)
{
    double instructions = 0, atomics = 0, divider = 0, cache_cycles = 0;
    for (guint at = 0; at < round->accesses->len; at++)
        cache_cycles +=
            MAX(1.0 / ACCESSES_A_CYCLE, (double)round_access(round, at)->size / BYTES_A_CYCLE);
    for (guint at = 0; at < round->instructions->len; at++) {
        const struct lifted *lifted = round_instruction(round, at);
        instructions += lifted->flow != FLOW_BRANCH; /* It goes with its comparison. */
        divider += lifted->divides_floats ? CYCLES_BETWEEN_DIVIDES : 0;
        cache_cycles +=
            lifted->access_count && lifted->accesses[0].op == OP_LOAD && lifted->accesses[0].writes
                ? 1.0 / STORES_A_CYCLE
                : 0;
        atomics += lifted->access_count && lifted->accesses[0].locked;
    }
    return MAX(MAX(instructions / costs->issue_width, MAX(divider, 1)),
               MAX(cache_cycles, atomics * costs->atomic));
}

double access_round_cycles(const struct access_code *code, const struct instruction_costs *costs,
                           double latency)
{
    const struct loop_round *round = code->round;
    guint count = round->accesses->len;
    g_autofree double *latencies = g_new(double, count), *stored = g_new0(double, count);
    g_autofree bool *is_still = g_new(bool, count);
    for (guint at = 0; at < count; at++) {
        const struct round_access *access = round_access(round, at);
        enum motion_kind kind = motion_of(round, &access->address).kind;
        /* The hops of an unrolled chase are streams of their own, and miss alike. */
        bool is_own = linear_same_terms(&access->address, &code->own->address) ||
                      (kind == MOTION_CHASE && code->motion.kind == MOTION_CHASE);
        latencies[at] = is_own ? latency : costs->load;
        is_still[at] = kind == MOTION_STILL;
    }
    struct ready_times ready = {.stored = stored};
    struct ready_times warm;
    for (int turn = 0; turn < WARMING_ROUNDS + TIMED_ROUNDS; turn++) {
        if (turn == WARMING_ROUNDS)
            warm = ready;
        schedule_round(round, latencies, is_still, &ready);
    }
    double chain = 0;
    for (size_t reg = 0; reg < UOP_ARCH_REGISTERS; reg++)
        chain = MAX(chain, ready.registers[reg] - warm.registers[reg]);
    for (size_t reg = 0; reg < UOP_ARCH_VECTORS; reg++)
        chain = MAX(chain, ready.vectors[reg] - warm.vectors[reg]);
    return MAX(chain / TIMED_ROUNDS, issue_cycles(round, costs));
}
