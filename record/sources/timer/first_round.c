#include "record/sources/timer/first_round.h"

enum {
    LONGEST_BODY = 64,
    LONGEST_LEAD_IN = 12,
};

/* The register to which the instruction only adds a constant, as a mask. */
static uint64_t stepped_register(const struct lifted *lifted)
{
    const struct uop *op = &lifted->uops[0];
    bool adds = lifted->uop_count == 1 &&
                (op->code == UOP_ADD || op->code == UOP_SUB || op->code == UOP_ADDRESS);
    return adds && op->dst == op->a && op->b == UOP_ZERO && op->imm && op->size >= 4
               ? UOP_BIT(op->dst)
               : 0;
}

/* The induction variables of a loop without joins or calls, as a mask of registers. */
static uint64_t find_counters(const struct code *code, const struct loop *loop)
{
    uint64_t counters = 0, written = 0, ip = loop->last;
    for (unsigned i = 0; i < LONGEST_BODY; i++) {
        const struct lifted *lifted = code_lift(code, ip);
        if (!lifted || lifted->flow == FLOW_CALL || lifted->flow == FLOW_SYSTEM_CALL)
            return 0;
        uint64_t changed = lifted_written_registers(lifted);
        counters = (counters & ~changed) | (stepped_register(lifted) & ~written);
        written |= changed;
        if (ip == loop->first)
            return counters;
        if (!code_only_predecessor(code, ip, &ip))
            return 0;
    }
    return 0;
}

bool is_first_round(const struct code *code, const struct tick *tick,
                    const struct predecessors *ways, struct uop_machine *machine)
{
    if (ways->count != 2 || ways->from[0] >= tick->ip || ways->from[1] < tick->ip)
        return false;
    uint64_t counters = find_counters(code, &(struct loop){tick->ip, ways->from[1]});
    uint64_t ip = ways->from[0];
    for (unsigned i = 0; counters && i < LONGEST_LEAD_IN; i++) {
        const struct lifted *lifted = code_lift(code, ip);
        if (!lifted || lifted->flow == FLOW_CALL || lifted->flow == FLOW_SYSTEM_CALL)
            return false;
        uint64_t set = counters & lifted_written_registers(lifted), initial, now;
        if (set) {
            unsigned reg = __builtin_ctzll(set);
            uop_reset(machine, ip);
            bool is_constant = lifted_run(lifted, machine, NULL) && uop_get(machine, reg, &initial);
            tick_load(tick, code->set, machine);
            if (is_constant && uop_get(machine, reg, &now))
                return now == initial;
        }
        counters &= ~set;
        if (!code_only_predecessor(code, ip, &ip))
            return false;
    }
    return false;
}
