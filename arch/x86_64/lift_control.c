/* Jumps, the stack, string instructions, and all that ends a run-ahead. */
#include "arch/x86_64/lifter.h"

static void add_to(struct lifter *lifter, unsigned reg, uint64_t amount)
{
    lifted_emit(lifter->out, UOP_ADDRESS, lifter->stack_size, reg, reg, UOP_ZERO, amount);
}

static void push(struct lifter *lifter, unsigned reg, uint64_t size)
{
    lifted_emit(lifter->out, UOP_STORE, size, reg, X86_SP, UOP_ZERO, -size);
    add_to(lifter, X86_SP, -size);
}

static void pop(struct lifter *lifter, unsigned reg, unsigned size, uint64_t extra)
{
    lifted_emit(lifter->out, UOP_LOAD, size, reg, X86_SP, UOP_ZERO, 0);
    add_to(lifter, X86_SP, size + extra);
}

static void jump(struct lifter *lifter, struct x86_source target)
{
    lifted_emit(lifter->out, UOP_JUMP, 8, UOP_SINK, target.reg, UOP_ZERO, target.imm);
}

static struct x86_source jump_target(struct lifter *lifter)
{
    if (lifter->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct x86_source){UOP_ZERO, lifter->out->target};
    return x86_read(lifter, 0, UOP_T1);
}

static bool branch(struct lifter *lifter)
{
    struct lifted *out = lifter->out;
    unsigned count_size = lifter->instruction.address_width / 8;
    switch (lifter->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_LOOP:
        if (count_size < 4)
            return false;
        lifted_emit(out, UOP_SUB, count_size, X86_CX, X86_CX, UOP_ZERO, 1);
        lifted_emit(out, UOP_BRANCH_NONZERO, count_size, UOP_SINK, X86_CX, UOP_ZERO, out->target);
        return true;
    case ZYDIS_MNEMONIC_JRCXZ:
    case ZYDIS_MNEMONIC_JECXZ:
    case ZYDIS_MNEMONIC_JCXZ:
        lifted_emit(out, UOP_BRANCH_ZERO, count_size, UOP_SINK, X86_CX, UOP_ZERO, out->target);
        return true;
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE:
    case ZYDIS_MNEMONIC_XBEGIN:
        return false;
    default:
        lifted_emit(out, UOP_BRANCH, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, out->target)->condition =
            x86_condition(lifter);
        return true;
    }
}

static bool lift_transfer(struct lifter *lifter)
{
    struct lifted *out = lifter->out;
    ZydisMnemonic mnemonic = lifter->instruction.mnemonic;
    /* AMD and Intel disagree on what an operand-size prefix does to a branch. */
    bool narrow = lifter->instruction.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE &&
                  !lifter->instruction.raw.rex.W;
    if (lifter->instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR || narrow)
        return false;
    if (out->flow == FLOW_BRANCH)
        return branch(lifter);
    if (mnemonic == ZYDIS_MNEMONIC_JMP) {
        jump(lifter, jump_target(lifter));
    } else if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        struct x86_source target = jump_target(lifter);
        if (target.reg == X86_SP)
            target.imm = lifter->stack_size;
        lifted_emit(out, UOP_ADDRESS, 8, UOP_T2, UOP_ZERO, UOP_ZERO, out->address + out->length);
        push(lifter, UOP_T2, lifter->stack_size);
        jump(lifter, target);
    } else if (mnemonic == ZYDIS_MNEMONIC_RET) {
        pop(lifter, UOP_T1, lifter->stack_size,
            lifter->instruction.operand_count_visible ? lifter->operands[0].imm.value.u : 0);
        jump(lifter, (struct x86_source){UOP_T1, 0});
    } else {
        return false;
    }
    return true;
}

static bool lift_stack(struct lifter *lifter)
{
    const ZydisDecodedOperand *first = &lifter->operands[0];
    unsigned size = lifter->instruction.operand_width / 8;
    bool is_segment = first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                      ZydisRegisterGetClass(first->reg.value) == ZYDIS_REGCLASS_SEGMENT;
    if (is_segment)
        return false;
    switch (lifter->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        push(lifter, x86_read_register(lifter, 0, UOP_T1), size);
        return true;
    case ZYDIS_MNEMONIC_POP: {
        unsigned dst = x86_destination(lifter, 0, UOP_T1);
        dst = dst == X86_SP ? UOP_T1 : dst;
        pop(lifter, dst, size, 0);
        x86_write(lifter, 0, dst);
        return true;
    }
    case ZYDIS_MNEMONIC_LEAVE:
        if (size != lifter->stack_size)
            return false;
        lifted_emit(lifter->out, UOP_ADDRESS, size, X86_SP, X86_BP, UOP_ZERO, 0);
        pop(lifter, X86_BP, size, 0);
        return true;
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        lifted_emit(lifter->out, UOP_FORGET, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, UOP_BIT(UOP_T1));
        push(lifter, UOP_T1, size);
        return true;
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        pop(lifter, UOP_SINK, size, 0);
        return true;
    default:
        return false;
    }
}

/* movs and stos. Only a single element's value is followed. */
static bool lift_string(struct lifter *lifter)
{
    struct lifted *out = lifter->out;
    if (!out->access_count || out->accesses[out->access_count - 1].op != OP_STORE ||
        lifter->instruction.address_width != lifter->stack_size * 8)
        return false;
    const struct lifted_access *first = &out->accesses[0];
    bool copies = out->access_count == 2;
    unsigned width = lifter->stack_size;
    if (copies)
        x86_emit_at(lifter, UOP_LOAD, first->size, UOP_T1, first);
    if (first->repeated) {
        lifted_emit(out, UOP_MULTIPLY, width, UOP_T2, X86_CX, UOP_ZERO, first->size);
        lifted_emit(out, UOP_CLOBBER, 8, UOP_SINK, X86_DI, UOP_T2, 0);
        lifted_emit(out, UOP_ADDRESS, width, X86_CX, UOP_ZERO, UOP_ZERO, 0);
    } else {
        lifted_emit(out, UOP_STORE, first->size, copies ? UOP_T1 : X86_AX, X86_DI, UOP_ZERO, 0);
        lifted_emit(out, UOP_ADDRESS, width, UOP_T2, UOP_ZERO, UOP_ZERO, first->size);
    }
    lifted_emit(out, UOP_ADDRESS, width, X86_DI, X86_DI, UOP_T2, 0);
    if (copies)
        lifted_emit(out, UOP_ADDRESS, width, X86_SI, X86_SI, UOP_T2, 0);
    return true;
}

bool x86_lift_control(struct lifter *lifter)
{
    if (lifter->out->flow != FLOW_NEXT)
        return lift_transfer(lifter);
    if (lifter->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP)
        return lift_string(lifter);
    return lift_stack(lifter);
}
