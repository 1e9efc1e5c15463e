/* A64 as the timer source sees it: the top level of decoding, branches and system instructions. */
#include "arch/instructions.h"

#include "arch/aarch64/lifter.h"
#include "arch/conventions.h"

enum {
    PERF_PC = 32,
    GENERAL_REGISTERS = 32,
};

#define NOP 0xd503201fU

static void lift_conditional_branch(struct lifted *lifted, uint32_t word)
{
    /* Indexed by the top three bits of Arm's condition code. In both encodings bit 0 negates. */
    static const enum uop_condition conditions[] = {
        UOP_IF_EQUAL, UOP_IF_NOT_BELOW, UOP_IF_NEGATIVE, UOP_IF_OVERFLOW,
        UOP_IF_ABOVE, UOP_IF_NOT_LESS,  UOP_IF_GREATER};
    unsigned condition = word_field(word, 3, 0);
    lifted->target = lifted->address + word_signed(word, 23, 5) * 4;
    if (condition >= 14) {
        lifted->flow = FLOW_JUMP;
        lifted_emit(lifted, UOP_JUMP, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, lifted->target);
        return;
    }
    lifted->flow = FLOW_BRANCH;
    lifted_emit(lifted, UOP_BRANCH, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, lifted->target)->condition =
        conditions[condition / 2] ^ (condition & 1);
}

/* CBZ, CBNZ, TBZ and TBNZ. */
static void lift_register_test(struct lifted *lifted, uint32_t word)
{
    bool tests_bit = word_bit(word, 25);
    uint64_t mask = word_bit(word, 31) ? UINT64_MAX : UINT32_MAX;
    if (tests_bit)
        mask = UINT64_C(1) << (word_field(word, 31, 31) << 5 | word_field(word, 23, 19));
    lifted->flow = FLOW_BRANCH;
    lifted->target = lifted->address + word_signed(word, tests_bit ? 18 : 23, 5) * 4;
    lifted_emit(lifted, UOP_AND, 8, UOP_T1, a64_source(word, 0), UOP_ZERO, mask);
    lifted_emit(lifted, word_bit(word, 24) ? UOP_BRANCH_NONZERO : UOP_BRANCH_ZERO, 8, UOP_SINK,
                UOP_T1, UOP_ZERO, lifted->target);
}

static void lift_jump(struct lifted *lifted, enum lifted_flow flow, unsigned reg, uint64_t target)
{
    lifted->flow = flow;
    lifted->target = target;
    if (flow == FLOW_CALL) {
        lifted_move(lifted, UOP_T1, reg, 0);
        lifted_move(lifted, A64_LR, UOP_ZERO, lifted->address + 4);
        reg = UOP_T1;
    }
    lifted_emit(lifted, UOP_JUMP, 8, UOP_SINK, reg, UOP_ZERO, target);
}

static void lift_register_jump(struct lifted *lifted, uint32_t word)
{
    unsigned opc = word_field(word, 23, 21);
    enum lifted_flow flow = opc == 0 ? FLOW_JUMP : opc == 1 ? FLOW_CALL : FLOW_RETURN;
    if (opc <= 2 && !word_bit(word, 11)) {
        lift_jump(lifted, flow, a64_source(word, 5), 0);
    } else { /* An authenticated target, or a return from an exception. */
        lifted_give_up(lifted, flow == FLOW_CALL ? UOP_BIT(A64_LR) : 0, 0);
        lifted_stop(lifted, flow);
    }
}

static void lift_system(struct lifted *lifted, uint32_t word)
{
    if (word == NOP) {
        lifted->is_padding = true;
    } else if ((word & ~0x1fU) == 0xd50b7420) { /* DC ZVA */
        lifted_add_access(lifted, OP_STORE, 0, a64_source(word, 0), 0);
        lifted_clobber(lifted, UOP_ZERO, 0);
    } else {
        /* Hints sign and authenticate the link register and x17. */
        uint64_t changed = word_bit(word, 21) ? UOP_BIT(a64_destination(word, 0))
                                              : UOP_BIT(A64_LR) | UOP_BIT(17) | UOP_BIT(16);
        lifted_give_up(lifted, changed, UOP_ALL_FLAGS);
    }
}

static bool lift_control(struct lifted *lifted, uint32_t word)
{
    if (word_field(word, 30, 26) == 0x05) {
        lift_jump(lifted, word_bit(word, 31) ? FLOW_CALL : FLOW_JUMP, UOP_ZERO,
                  lifted->address + word_signed(word, 25, 0) * 4);
    } else if (word_field(word, 30, 26) == 0x0d) {
        lift_register_test(lifted, word);
    } else if (word_field(word, 31, 24) == 0x54) {
        lift_conditional_branch(lifted, word);
    } else if (word_field(word, 31, 25) == 0x6b) {
        lift_register_jump(lifted, word);
    } else if (word_field(word, 31, 24) == 0xd5) {
        lift_system(lifted, word);
    } else if (word_field(word, 31, 24) == 0xd4) {
        lifted_give_up(lifted, UOP_BIT(0), 0);
        lifted_stop(lifted, word_field(word, 23, 21) ? FLOW_TRAP : FLOW_SYSTEM_CALL);
    } else {
        return false;
    }
    return true;
}

/* An unallocated encoding is lifted like its valid neighbours, which is safe: it never runs. */
static bool is_system_call(const uint8_t *code)
{
    return (word_read(code) & 0xffe0001f) == 0xd4000001; /* svc */
}

static bool lift(const uint8_t *code, size_t size, uint64_t address, bool is_32_bit,
                 struct lifted *lifted)
{
    if (size < 4 || address % 4 || is_32_bit)
        return false;
    uint32_t word = word_read(code);
    unsigned class = word_field(word, 28, 25);
    lifted_begin(lifted, address);
    if ((class & 0x5) == 0x4)
        a64_lift_load_store(lifted, word);
    else if ((class & 0xe) == 0x8)
        a64_lift_immediate_arithmetic(lifted, word);
    else if ((class & 0x7) == 0x5)
        a64_lift_register_arithmetic(lifted, word);
    else if ((class & 0xe) == 0xa)
        return lift_control(lifted, word);
    else if ((class == 0x0 || class == 0x2) && word_bit(word, 31))
        a64_lift_scalable_memory(lifted, word);
    else if (class == 0x2 || (class & 0x7) == 0x7) /* Vector operations may give an integer. */
        lifted_give_up(lifted, UOP_BIT(a64_register_or_sp(word, 0)), UOP_ALL_FLAGS);
    else
        return false;
    return true;
}

/* perf does not sample the flags. */
static void load_registers(const struct register_set *registers, struct uop_machine *machine)
{
    uint64_t value;
    for (unsigned reg = 0; reg < GENERAL_REGISTERS; reg++) {
        if (register_set_get(registers, reg, &value))
            uop_set(machine, reg, value);
    }
}

/* From AAPCS64 and its DWARF supplement. */
static const struct conventions conventions = {
    .instructions = &aarch64_instructions,
    .general_registers = 32,
    .result = 0,
    .second_result = 1,
    .first_argument = 0,
    .own_address = UOP_SINK,
    .table_pointer = UOP_SINK,
    .preserved = 0x7ffu << 19 | 1u << 31,
};

const struct instruction_set aarch64_instructions = {
    .conventions = &conventions,
    .skid = SKID_ONE_INSTRUCTION, /* Assumed. */
    .sampled_registers = UOP_BIT(GENERAL_REGISTERS) - 1,
    .stack_pointer = A64_SP,
    .alignment = 4,
    .address_tag_bits = 8,
    .lift = lift,
    .load_registers = load_registers,
    .is_system_call = is_system_call,
    .fault_register = PERF_PC,
};
