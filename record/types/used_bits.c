/* Tells bit-fields apart by the shifts and masks that follow a load. */
#include "arch/uop/arithmetic.h"
#include "record/types/flow.h"

enum {
    INSTRUCTIONS_AHEAD = 12,
};

/* A register's bit n is the loaded value's bit n + shift, for the loaded bits in `bits`. */
struct copy {
    uint64_t bits;
    int shift;
};

struct tracer {
    struct copy copies[UOP_REGISTERS];
    uint64_t used;
};

/* Keeps the bits that are under `mask` in the register. */
static struct copy masked(struct copy copy, uint64_t mask)
{
    if (copy.shift <= -64 || copy.shift >= 64)
        return (struct copy){0};
    copy.bits &= copy.shift < 0 ? mask >> -copy.shift : mask << copy.shift;
    return copy;
}

/* Returns false if the micro-op does more with its operands than move their bits. */
static bool move_bits(const struct uop *op, struct copy *copy)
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

static void trace(struct tracer *tracer, const struct uop *op)
{
    struct copy *copies = tracer->copies;
    if (op->code > UOP_STOP && op->code < UOP_ADD) { /* Its operands may be vectors. */
        tracer->used |= op->code == UOP_SET_LANE ? copies[op->a].bits : 0;
        if (uop_writes_register(op))
            copies[op->dst] = (struct copy){0};
        return;
    }
    bool is_memory = op->code == UOP_LOAD || op->code == UOP_STORE;
    uint64_t width = is_memory ? UINT64_MAX : uop_size_mask(op->size);
    struct copy result = masked(copies[op->a], width);
    if (op->code == UOP_ADDRESS && !result.bits && !op->imm && !op->shift) {
        copies[op->dst] = masked(copies[op->b], width); /* x86's write to a register's low byte. */
        return;
    }
    if (op->dst == UOP_SINK ? op->code != UOP_AND || !move_bits(op, &result)
                            : !move_bits(op, &result)) {
        tracer->used |= masked(copies[op->a], width).bits | masked(copies[op->b], width).bits;
        result = (struct copy){0};
    }
    if (op->code == UOP_STORE)
        tracer->used |= copies[op->dst].bits;
    else if (op->dst == UOP_SINK)
        tracer->used |= result.bits;
    else if (uop_writes_register(op))
        copies[op->dst] = masked(result, width);
}

static bool writes_back(const struct lifted *lifted, const struct lifted_access *load)
{
    for (unsigned at = 0; at < lifted->access_count; at++)
        if (lifted->accesses[at].writes && lifted->accesses[at].base == load->base)
            return true;
    return false;
}

uint64_t function_used_bits(const struct function *function, uint32_t index,
                            const struct lifted_access *access)
{
    uint64_t all = UINT64_MAX >> (64 - 8 * access->size);
    struct tracer tracer = {0};
    bool loaded = false;
    for (uint32_t at = index; at < MIN(index + INSTRUCTIONS_AHEAD, function->count); at++) {
        const struct lifted *lifted = &function->instructions[at].lifted;
        /* A write keeps the bits of all the fields but the one that it is to. */
        if (writes_back(lifted, access))
            return all;
        for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
            trace(&tracer, op);
            if (at == index && !loaded && (loaded = op->code == UOP_LOAD))
                tracer.copies[op->dst] = (struct copy){all, 0};
        }
        if (lifted->flow != FLOW_NEXT)
            break;
    }
    for (unsigned reg = 0; reg < UOP_ARCH_REGISTERS; reg++)
        tracer.used |= tracer.copies[reg].bits;
    return tracer.used ?: all;
}
