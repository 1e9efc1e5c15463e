/* Tells bit-fields apart by the shifts and masks around an access. */
#include "arch/uop/arithmetic.h"
#include "record/symbols/types/function.h"

enum {
    INSTRUCTIONS_AHEAD = 12,
};

/* A register's bit n is the loaded value's bit n + shift, for the loaded bits in `bits`. */
struct register_copy {
    uint64_t bits;
    int shift;
};

struct bit_tracer {
    struct register_copy copies[UOP_REGISTERS];
    uint64_t used;
};

/* Keeps the bits that are under `mask` in the register. */
static struct register_copy masked(struct register_copy copy, uint64_t mask)
{
    if (copy.shift <= -64 || copy.shift >= 64)
        return (struct register_copy){0};
    copy.bits &= copy.shift < 0 ? mask >> -copy.shift : mask << copy.shift;
    return copy;
}

/* Returns false if the micro-op does more with its operands than move their bits. */
static bool move_bits(const struct uop *op, struct register_copy *copy)
{
    int count = (int)(op->imm % 64);
    if (op->b != UOP_ZERO)
        return false;
    switch (op->code) {
    case UOP_ADDRESS:
    case UOP_ADD:
        return !op->imm;
    case UOP_AND:
        *copy = masked(*copy, op->imm);
        return true;
    case UOP_SIGN_EXTEND:
        *copy = masked(*copy, count ? (UINT64_C(1) << count) - 1 : UINT64_MAX);
        return true;
    case UOP_SHIFT_RIGHT:
    case UOP_SHIFT_RIGHT_SIGNED:
        copy->shift += count;
        return true;
    case UOP_SHIFT_LEFT:
        copy->shift -= count;
        return true;
    case UOP_ROTATE_LEFT: /* By more than half, it is POWER's shift to the right. */
        copy->shift += op->size * 8 - count;
        return count > op->size * 4;
    default:
        return false;
    }
}

static void trace(struct bit_tracer *tracer, const struct uop *op)
{
    struct register_copy *copies = tracer->copies;
    if (op->code > UOP_STOP && op->code < UOP_ADD) { /* Its operands may be vectors. */
        tracer->used |= op->code == UOP_SET_LANE ? copies[op->a].bits : 0;
        if (uop_writes_register(op))
            copies[op->dst] = (struct register_copy){0};
        return;
    }
    bool is_memory = op->code == UOP_LOAD || op->code == UOP_STORE;
    uint64_t width = is_memory ? UINT64_MAX : uop_size_mask(op->size);
    struct register_copy result = masked(copies[op->a], width);
    if (op->code == UOP_ADDRESS && !result.bits && !op->imm && !op->shift) {
        copies[op->dst] = masked(copies[op->b], width); /* x86's write to a register's low byte. */
        return;
    }
    if (op->dst == UOP_SINK ? op->code != UOP_AND || !move_bits(op, &result)
                            : !move_bits(op, &result)) {
        tracer->used |= masked(copies[op->a], width).bits | masked(copies[op->b], width).bits;
        result = (struct register_copy){0};
    }
    if (op->code == UOP_STORE)
        tracer->used |= copies[op->dst].bits;
    else if (op->dst == UOP_SINK)
        tracer->used |= result.bits;
    else if (uop_writes_register(op))
        copies[op->dst] = masked(result, width);
}

/* Follows only the bits that stay in place, as those of the other fields do when one is written. */
static void trace_kept(struct register_copy *copies, const struct uop *op)
{
    if (!uop_writes_register(op))
        return;
    uint64_t a = copies[op->a].bits, b = copies[op->b].bits, kept = 0;
    if (op->code == UOP_AND && op->b == UOP_ZERO)
        kept = a & op->imm;
    else if (op->code == UOP_OR || op->code == UOP_XOR)
        kept = (a | b) & ~op->imm;
    else if ((op->code == UOP_ADDRESS || op->code == UOP_ADD) && !op->imm)
        kept = a | (op->code == UOP_ADDRESS && op->shift ? 0 : b);
    copies[op->dst].bits = kept;
}

static bool has_access(const struct lifted *lifted, const struct lifted_access *like, bool writing)
{
    const struct lifted_access *access = lifted->accesses;
    return lifted->access_count == 1 && (writing ? access->writes : access->op == OP_LOAD) &&
           access->base == like->base && access->index == like->index &&
           access->displacement == like->displacement;
}

/* From a load to the store that writes it back. */
static uint64_t changed_bits(const struct lifted_function *function, uint32_t load, uint32_t store,
                             uint64_t all)
{
    struct register_copy copies[UOP_REGISTERS] = {0};
    for (uint32_t at = load; at <= store; at++) {
        const struct lifted *lifted = &function->instructions[at].lifted;
        for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
            if (at == store && op->code == UOP_STORE)
                return all & ~copies[op->dst].bits ?: all;
            trace_kept(copies, op);
            if (at == load && op->code == UOP_LOAD)
                copies[op->dst].bits = all;
        }
    }
    return all;
}

static uint64_t read_bits(const struct lifted_function *function, uint32_t load, uint32_t end,
                          uint64_t all)
{
    struct bit_tracer tracer = {0};
    for (uint32_t at = load; at < end; at++) {
        const struct lifted *lifted = &function->instructions[at].lifted;
        for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
            trace(&tracer, op);
            if (at == load && op->code == UOP_LOAD)
                tracer.copies[op->dst] = (struct register_copy){all, 0};
        }
    }
    for (unsigned reg = 0; reg < UOP_ARCH_REGISTERS; reg++)
        tracer.used |= tracer.copies[reg].bits;
    return tracer.used ?: all;
}

uint64_t function_used_bits(const struct lifted_function *function, uint32_t index,
                            const struct lifted_access *access)
{
    const struct instruction *code = function->instructions;
    uint64_t all = UINT64_MAX >> (64 - 8 * access->size);
    uint32_t load = index, end = index;
    while (!has_access(&code[load].lifted, access, false)) {
        if (code[load].starts_block || index - load == INSTRUCTIONS_AHEAD)
            return all;
        load--;
    }
    while (end < MIN(index + INSTRUCTIONS_AHEAD, function->count)) {
        const struct lifted *lifted = &code[end].lifted;
        if (has_access(lifted, access, true))
            return changed_bits(function, load, end, all);
        /* If this writes it back by another formula, its mask keeps the other fields. */
        if (lifted->access_count && lifted->accesses->writes && !lifted->accesses->implicit &&
            lifted->accesses->base == access->base && lifted->accesses->size == access->size)
            return all;
        end++;
        if (lifted->flow != FLOW_NEXT)
            break;
    }
    return read_bits(function, load, end, all);
}
