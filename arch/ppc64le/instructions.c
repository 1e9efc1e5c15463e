/* Little-endian POWER as the timer source sees it: the top level of decoding, and branches. */
#include "arch/instructions.h"

#include "arch/conventions.h"
#include "arch/ppc64le/lifter.h"

/* perf's register bits, after r0 to r31. */
enum {
    PERF_NIP = 32,
    PERF_CTR = 35,
    PERF_LINK = 36,
    PERF_CCR = 38,
};

/* A branch's BO field. */
enum {
    BO_IF_CTR_ZERO = 2,
    BO_KEEPS_CTR = 4,
    BO_IF_SET = 8,
    BO_IGNORES_CR = 16,
    BO_ALWAYS = BO_KEEPS_CTR | BO_IGNORES_CR,
};

#define TRAP 0x7fe00008U

/* Emits what skips the jump when the branch's conditions fail. */
static void lift_conditions(struct lifted *lifted, unsigned options, unsigned bit)
{
    uint64_t onward = lifted->address + 4;
    if (!(options & BO_KEEPS_CTR)) {
        lifted_move(lifted, POWER_CTR, POWER_CTR, UINT64_MAX);
        lifted_emit(lifted, options & BO_IF_CTR_ZERO ? UOP_BRANCH_NONZERO : UOP_BRANCH_ZERO, 8,
                    UOP_SINK, POWER_CTR, UOP_ZERO, onward);
    }
    if (options & BO_IGNORES_CR)
        return;
    if (bit % 4 == 3)
        lifted_forget(lifted, UOP_BIT(UOP_T1), 0);
    else
        lifted_emit(lifted, UOP_AND, 8, UOP_T1, POWER_CR0 + bit / 4, UOP_ZERO,
                    POWER_CR_LESS >> bit % 4);
    lifted_emit(lifted, options & BO_IF_SET ? UOP_BRANCH_ZERO : UOP_BRANCH_NONZERO, 8, UOP_SINK,
                UOP_T1, UOP_ZERO, onward);
}

/* A branch to a register or, if that is UOP_ZERO, to lifted->target. */
static void lift_branch(struct lifted *lifted, uint32_t word, unsigned options, unsigned reg)
{
    if (word_bit(word, 0)) {
        /* A call to the next instruction only reads the program counter. */
        lifted->flow = lifted->target == lifted->address + 4 ? FLOW_NEXT : FLOW_CALL;
        lifted_move(lifted, UOP_T2, reg, 0);
        lifted_move(lifted, POWER_LR, UOP_ZERO, lifted->address + 4);
        reg = UOP_T2;
    } else if ((options & BO_ALWAYS) != BO_ALWAYS) {
        lifted->flow = FLOW_BRANCH;
    } else {
        lifted->flow = reg == POWER_LR ? FLOW_RETURN : FLOW_JUMP;
    }
    lift_conditions(lifted, options, power_ra(word));
    lifted_emit(lifted, UOP_JUMP, 8, UOP_SINK, reg, UOP_ZERO, lifted->target);
}

static void lift_direct_branch(struct lifted *lifted, uint32_t word, unsigned options, unsigned top)
{
    lifted->target = (word_bit(word, 1) ? 0 : lifted->address) + word_signed(word, top, 2) * 4;
    lift_branch(lifted, word, options, UOP_ZERO);
}

static bool lift_control(struct lifted *lifted, uint32_t word)
{
    unsigned opcode = power_opcode(word);
    unsigned extended = opcode == 19 ? power_extended_opcode(word) : 0;
    if (opcode == 18) {
        lift_direct_branch(lifted, word, BO_ALWAYS, 25);
    } else if (opcode == 16) {
        lift_direct_branch(lifted, word, power_rt(word), 15);
    } else if (extended == 16 || extended == 528) { /* bclr, bcctr */
        lift_branch(lifted, word, power_rt(word), extended == 16 ? POWER_LR : POWER_CTR);
    } else if (extended == 560) { /* bctar */
        lifted_forget(lifted, UOP_BIT(UOP_T3), 0);
        lift_branch(lifted, word, power_rt(word), UOP_T3);
    } else if (extended == 18 || extended == 82 || extended == 146 || extended == 274) {
        lifted_stop(lifted, FLOW_RETURN); /* rfid, rfscv, rfebb, hrfid */
    } else if (opcode == 17) {
        lifted_stop(lifted, FLOW_SYSTEM_CALL);
    } else if (word == TRAP) {
        lifted_stop(lifted, FLOW_TRAP);
    } else {
        return false;
    }
    return true;
}

/* All that an instruction which is not lifted might change. */
static uint64_t possible_results(uint32_t word)
{
    uint64_t rt = UOP_BIT(power_rt(word)), ra = UOP_BIT(power_ra(word));
    switch (power_opcode(word)) {
    case 59: /* Floating point. */
    case 63:
        return POWER_ALL_CR;
    case 4: /* Vectors. */
    case 19:
    case 60:
        return POWER_ALL_CR | rt;
    default:
        return POWER_ALL_CR | rt | ra;
    }
}

/* An invalid form of a valid opcode is lifted like the valid one, which is safe: it never runs. */
static bool is_system_call(const uint8_t *code)
{
    return power_opcode(word_read(code)) == 17; /* sc, scv */
}

static bool lift(const uint8_t *code, size_t size, uint64_t address, bool is_32_bit,
                 struct lifted *lifted)
{
    if (size < 4 || address % 4 || is_32_bit)
        return false;
    uint32_t word = word_read(code);
    bool is_prefix = power_opcode(word) == 1;
    if (!power_opcode(word) || (is_prefix && size < 8))
        return false;
    lifted_begin(lifted, address);
    if (is_prefix)
        power_lift_prefixed(lifted, word, word_read(code + 4));
    else if (!lift_control(lifted, word) && !power_lift_memory(lifted, word) &&
             !power_lift_arithmetic(lifted, word))
        lifted_give_up(lifted, possible_results(word), 0);
    return true;
}

/* Under the ELFv2 ABI, callers in the same module skip the two instructions that set r2. */
static unsigned second_entry(const uint8_t *code, size_t size)
{
    enum {
        ADDIS = 15,
        TOC_POINTER = 2,
    };
    uint32_t word = size > 8 ? word_read(code) : 0;
    return power_opcode(word) == ADDIS && power_rt(word) == TOC_POINTER ? 8 : 0;
}

static void load_registers(const struct register_set *registers, struct uop_machine *machine)
{
    uint64_t value;
    for (unsigned reg = 0; reg < 32; reg++) {
        if (register_set_get(registers, reg, &value))
            uop_set(machine, reg, value);
    }
    if (register_set_get(registers, PERF_CTR, &value))
        uop_set(machine, POWER_CTR, value);
    if (register_set_get(registers, PERF_LINK, &value))
        uop_set(machine, POWER_LR, value);
    if (!register_set_get(registers, PERF_CCR, &value))
        return;
    for (unsigned field = 0; field < 8; field++)
        uop_set(machine, POWER_CR0 + field,
                value >> (28 - 4 * field) & (POWER_CR_LESS | POWER_CR_GREATER | POWER_CR_EQUAL));
}

/* From the ELFv2 ABI. */
static const struct conventions conventions = {
    .instructions = &ppc64le_instructions,
    .general_registers = 32,
    .result = 3,
    .second_result = 4,
    .first_argument = 3,
    .own_address = 12,
    .table_pointer = 2,
    .preserved = 1 << 1 | 1 << 2 | ~0u << 13,
};

const struct instruction_set ppc64le_instructions = {
    .conventions = &conventions,
    .skid = SKID_ONE_INSTRUCTION, /* Assumed. */
    .sampled_registers = POWER_ALL_GPR | UOP_BIT(PERF_CTR) | UOP_BIT(PERF_LINK) | UOP_BIT(PERF_CCR),
    .stack_pointer = POWER_SP,
    .alignment = 4,
    .lift = lift,
    .load_registers = load_registers,
    .is_system_call = is_system_call,
    .fault_register = PERF_NIP,
    .second_entry = second_entry,
};
