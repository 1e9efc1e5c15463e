/* Moves and arithmetic on general registers and memory. */
#include "arch/x86_64/lifter.h"

enum {
    RESULT_FLAGS = UOP_IS_ZERO | UOP_SIGN
};

/* Emits an operation at the instruction's size. */
static struct uop *emit(struct lifter *lifter, enum uop_code code, unsigned dst, unsigned a,
                        unsigned b, uint64_t imm)
{
    return lifted_emit(lifter->out, code, lifter->size, dst, a, b, imm);
}

/* The first operand = a OP b. */
static void assign(struct lifter *lifter, enum uop_code code, unsigned a, struct x86_source b,
                   unsigned flags)
{
    unsigned dst = x86_destination(lifter, 0, UOP_T1);
    emit(lifter, code, dst, a, b.reg, b.imm)->flags = flags;
    x86_write(lifter, 0, dst);
}

static struct x86_source constant(uint64_t value)
{
    return (struct x86_source){UOP_ZERO, value};
}

static struct x86_source in_register(unsigned reg)
{
    return (struct x86_source){reg, 0};
}

static bool same_register(const ZydisDecodedOperand *first, const ZydisDecodedOperand *second)
{
    return first->type == ZYDIS_OPERAND_TYPE_REGISTER && second->type == first->type &&
           first->reg.value == second->reg.value;
}

/* Also movzx: the source is cut to its own size. */
static void move(struct lifter *lifter)
{
    const ZydisDecodedOperand *source = &lifter->operands[1];
    unsigned dst = x86_destination(lifter, 0, UOP_T1);
    if (lifter->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY) {
        dst = x86_read_register(lifter, 1, UOP_T1);
    } else if (source->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        x86_read(lifter, 1, dst);
    } else {
        struct x86_source value = x86_read(lifter, 1, UOP_T1);
        unsigned size =
            source->type == ZYDIS_OPERAND_TYPE_REGISTER ? source->size / 8u : lifter->size;
        lifted_emit(lifter->out, UOP_ADDRESS, size, dst, value.reg, UOP_ZERO, value.imm);
    }
    x86_write(lifter, 0, dst);
}

static void load_address(struct lifter *lifter)
{
    struct lifted_access address = x86_operand_address(lifter, &lifter->operands[1]);
    unsigned dst = x86_destination(lifter, 0, UOP_T1);
    address.segment = UOP_ZERO;
    address.wraps_32 &= lifter->size == 8;
    x86_emit_at(lifter, UOP_ADDRESS, lifter->size, dst, &address);
    x86_write(lifter, 0, dst);
}

static void binary(struct lifter *lifter, enum uop_code code)
{
    /* The result of `xor %eax,%eax` is known even if eax is not. */
    bool cancels = code == UOP_XOR || code == UOP_SUB || code == UOP_SUB_BORROW;
    if (cancels && same_register(&lifter->operands[0], &lifter->operands[1])) {
        assign(lifter, code, UOP_ZERO, constant(0), UOP_ALL_FLAGS);
        return;
    }
    unsigned a = x86_read_register(lifter, 0, UOP_T1);
    assign(lifter, code, a, x86_read(lifter, 1, UOP_T2), UOP_ALL_FLAGS);
}

static void compare(struct lifter *lifter, enum uop_code code)
{
    unsigned a = x86_read_register(lifter, 0, UOP_T1);
    struct x86_source b = x86_read(lifter, 1, UOP_T2);
    emit(lifter, code, UOP_SINK, a, b.reg, b.imm)->flags = UOP_ALL_FLAGS;
}

/* The first operand = another operand OP b. */
static void unary(struct lifter *lifter, enum uop_code code, unsigned operand, uint64_t b,
                  unsigned flags)
{
    assign(lifter, code, x86_read_register(lifter, operand, UOP_T1), constant(b), flags);
}

/* Of the last two visible operands: imul, and the shifts that spare the flags. */
static void of_last_two(struct lifter *lifter, enum uop_code code)
{
    unsigned last = lifter->instruction.operand_count_visible - 1;
    unsigned a = x86_read_register(lifter, last - 1, UOP_T1);
    assign(lifter, code, a, x86_read(lifter, last, UOP_T2), 0);
}

static void shift(struct lifter *lifter, enum uop_code code)
{
    unsigned a = x86_read_register(lifter, 0, UOP_T1);
    struct x86_source count = x86_read(lifter, 1, UOP_T2);
    /* A count of 0 leaves the flags unchanged, so they are known only for a constant count. */
    bool tells = code != UOP_ROTATE_LEFT && count.reg == UOP_ZERO &&
                 count.imm % (lifter->size == 8 ? 64 : 32);
    assign(lifter, code, a, count, tells ? RESULT_FLAGS : 0);
}

static void rotate_right(struct lifter *lifter)
{
    unsigned last = lifter->instruction.mnemonic == ZYDIS_MNEMONIC_RORX ? 2 : 1;
    unsigned a = x86_read_register(lifter, last - 1, UOP_T1);
    struct x86_source count = x86_read(lifter, last, UOP_T2);
    if (count.reg != UOP_ZERO) {
        emit(lifter, UOP_SUB, UOP_T2, UOP_ZERO, count.reg, 0);
        count.reg = UOP_T2;
    }
    count.imm = -count.imm;
    assign(lifter, UOP_ROTATE_LEFT, a, count, 0);
}

/* mul, one-operand imul and mulx. */
static bool multiply_wide(struct lifter *lifter, enum uop_code high)
{
    if (lifter->size < 4)
        return false;
    bool is_mulx = lifter->instruction.mnemonic == ZYDIS_MNEMONIC_MULX;
    unsigned a = is_mulx ? X86_DX : X86_AX;
    unsigned b = x86_read_register(lifter, is_mulx ? 2 : 0, UOP_T1);
    emit(lifter, high, UOP_T2, a, b, 0);
    emit(lifter, UOP_MULTIPLY, is_mulx ? x86_destination(lifter, 1, UOP_SINK) : X86_AX, a, b, 0);
    emit(lifter, UOP_ADDRESS, is_mulx ? x86_destination(lifter, 0, UOP_SINK) : X86_DX, UOP_T2,
         UOP_ZERO, 0);
    return true;
}

/* Known only if dx merely extends ax, as in nearly all compiled code. */
static bool divide(struct lifter *lifter, enum uop_code code)
{
    if (lifter->size < 4)
        return false;
    unsigned divisor = x86_read_register(lifter, 0, UOP_T1), excess = X86_DX;
    if (code == UOP_DIVIDE_SIGNED) {
        emit(lifter, UOP_SHIFT_RIGHT_SIGNED, UOP_T2, X86_AX, UOP_ZERO, lifter->size * 8 - 1);
        emit(lifter, UOP_XOR, excess = UOP_T2, UOP_T2, X86_DX, 0);
    }
    emit(lifter, UOP_KEEP_IF_ZERO, UOP_T2, X86_AX, excess, 0);
    emit(lifter, code, UOP_T3, UOP_T2, divisor, 0);
    emit(lifter, UOP_MULTIPLY, UOP_T4, UOP_T3, divisor, 0);
    emit(lifter, UOP_SUB, X86_DX, UOP_T2, UOP_T4, 0);
    emit(lifter, UOP_ADDRESS, X86_AX, UOP_T3, UOP_ZERO, 0);
    return true;
}

static void select_into(struct lifter *lifter, enum uop_condition condition, unsigned otherwise,
                        struct x86_source chosen)
{
    /* The condition takes the place of the flags. */
    assign(lifter, UOP_SELECT, otherwise, chosen, condition);
}

/* xchg and xadd. Memory is written first, while the registers still give its address. */
static void exchange(struct lifter *lifter, bool adds)
{
    unsigned first = lifter->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY, second = !first;
    emit(lifter, UOP_ADDRESS, UOP_T3, x86_read_register(lifter, first, UOP_T1), UOP_ZERO, 0);
    unsigned other = x86_read_register(lifter, second, UOP_T2);
    emit(lifter, UOP_ADD, UOP_T4, other, adds ? UOP_T3 : UOP_ZERO, 0)->flags =
        adds ? UOP_ALL_FLAGS : 0;
    x86_write(lifter, first, UOP_T4);
    if (!same_register(&lifter->operands[0], &lifter->operands[1]))
        x86_write(lifter, second, UOP_T3);
}

static bool compare_exchange(struct lifter *lifter)
{
    if (lifter->size < 4 || lifter->operands[0].type != ZYDIS_OPERAND_TYPE_MEMORY)
        return false;
    x86_read(lifter, 0, UOP_T1);
    emit(lifter, UOP_SUB, UOP_SINK, X86_AX, UOP_T1, 0)->flags = UOP_ALL_FLAGS;
    emit(lifter, UOP_SELECT, UOP_T2, UOP_T1, x86_read_register(lifter, 1, UOP_T2), 0)->condition =
        UOP_IF_EQUAL;
    x86_write(lifter, 0, UOP_T2);
    lifted_emit(lifter->out, UOP_SELECT, 8, X86_AX, UOP_T1, X86_AX, 0)->condition = UOP_IF_EQUAL;
    return true;
}

/* bt, and with an operation to apply to the bit, bts, btr and btc. */
static void test_bit(struct lifter *lifter, enum uop_code change)
{
    struct x86_source bit = x86_read(lifter, 1, UOP_T2);
    struct lifted_access word = {0};
    unsigned value = UOP_T1, bits = lifter->size * 8;
    bool in_memory = lifter->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    if (in_memory) {
        /* A bit number in a register can reach beyond the operand. */
        x86_emit_at_operand(lifter, UOP_ADDRESS, 8, UOP_T5, 0);
        lifted_emit(lifter->out, UOP_SIGN_EXTEND, 8, UOP_T4, bit.reg, UOP_ZERO, bits);
        lifted_emit(lifter->out, UOP_SHIFT_RIGHT_SIGNED, 8, UOP_T4, UOP_T4, UOP_ZERO,
                    __builtin_ctz(bits));
        word = (struct lifted_access){.base = UOP_T5,
                                      .index = UOP_T4,
                                      .segment = UOP_ZERO,
                                      .shift = __builtin_ctz(lifter->size)};
        x86_emit_at(lifter, UOP_LOAD, lifter->size, value, &word);
    } else {
        value = x86_read_register(lifter, 0, UOP_T1);
    }
    emit(lifter, UOP_ADDRESS, UOP_T2, UOP_ZERO, UOP_ZERO, 1);
    emit(lifter, UOP_ROTATE_LEFT, UOP_T2, UOP_T2, bit.reg, bit.imm);
    emit(lifter, UOP_AND, UOP_T3, value, UOP_T2, 0);
    emit(lifter, UOP_SUB, UOP_SINK, UOP_ZERO, UOP_T3, 0)->flags = UOP_CARRY;
    if (change == UOP_STOP)
        return;
    emit(lifter, change, UOP_T1, value, change == UOP_SUB ? UOP_T3 : UOP_T2, 0);
    if (in_memory)
        x86_emit_at(lifter, UOP_STORE, lifter->size, UOP_T1, &word);
    else
        x86_write(lifter, 0, UOP_T1);
}

/* bsf and bsr, whose result is undefined for 0. */
static void scan_bits(struct lifter *lifter, bool reverse)
{
    unsigned value = x86_read_register(lifter, 1, UOP_T1);
    emit(lifter, UOP_OR, UOP_SINK, value, UOP_ZERO, 0)->flags = UOP_IS_ZERO;
    emit(lifter, reverse ? UOP_LEADING_ZEROS : UOP_TRAILING_ZEROS, UOP_T2, value, UOP_ZERO, 0);
    emit(lifter, UOP_AND, UOP_T3, UOP_T2, UOP_ZERO, lifter->size * 8);
    emit(lifter, UOP_KEEP_IF_ZERO, UOP_T2, UOP_T2, UOP_T3, 0);
    assign(lifter, UOP_XOR, UOP_T2, constant(reverse ? lifter->size * 8 - 1 : 0), 0);
}

/* tzcnt and lzcnt. */
static void count_zeros(struct lifter *lifter, enum uop_code code)
{
    unsigned value = x86_read_register(lifter, 1, UOP_T1);
    emit(lifter, UOP_SUB, UOP_SINK, value, UOP_ZERO, 1)->flags = UOP_CARRY;
    assign(lifter, code, value, constant(0), UOP_IS_ZERO);
}

/* blsr and blsmsk combine x with x - 1, and blsi with -x. */
static void lowest_bit(struct lifter *lifter, enum uop_code code, bool negates)
{
    unsigned value = x86_read_register(lifter, 1, UOP_T1);
    emit(lifter, UOP_SUB, UOP_T2, negates ? UOP_ZERO : value, negates ? value : UOP_ZERO, !negates)
        ->flags = UOP_CARRY;
    assign(lifter, code, value, in_register(UOP_T2), UOP_ALL_FLAGS & ~UOP_CARRY);
}

static void and_not(struct lifter *lifter)
{
    emit(lifter, UOP_XOR, UOP_T1, x86_read_register(lifter, 1, UOP_T1), UOP_ZERO, UINT64_MAX);
    assign(lifter, UOP_AND, UOP_T1, x86_read(lifter, 2, UOP_T2), UOP_ALL_FLAGS);
}

/* bzhi. */
static void zero_high_bits(struct lifter *lifter)
{
    unsigned value = x86_read_register(lifter, 1, UOP_T1);
    emit(lifter, UOP_AND, UOP_T2, x86_read_register(lifter, 2, UOP_T2), UOP_ZERO, 255);
    emit(lifter, UOP_ADDRESS, UOP_T3, UOP_ZERO, UOP_ZERO, lifter->size * 8 - 1);
    emit(lifter, UOP_SUB, UOP_SINK, UOP_T3, UOP_T2, 0)->flags = UOP_CARRY;
    emit(lifter, UOP_SHIFT_RIGHT, UOP_T3, value, UOP_T2, 0);
    emit(lifter, UOP_SHIFT_LEFT, UOP_T3, UOP_T3, UOP_T2, 0);
    emit(lifter, UOP_SELECT, UOP_T3, UOP_T3, UOP_ZERO, 0)->condition = UOP_IF_BELOW;
    assign(lifter, UOP_XOR, value, in_register(UOP_T3), UOP_ALL_FLAGS & ~UOP_CARRY);
}

static bool lift_move(struct lifter *lifter)
{
    switch (lifter->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVNTI:
        move(lifter);
        return true;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CBW:
    case ZYDIS_MNEMONIC_CWDE:
    case ZYDIS_MNEMONIC_CDQE:
        unary(lifter, UOP_SIGN_EXTEND, 1, lifter->operands[1].size, 0);
        return true;
    case ZYDIS_MNEMONIC_CWD:
    case ZYDIS_MNEMONIC_CDQ:
    case ZYDIS_MNEMONIC_CQO:
        unary(lifter, UOP_SHIFT_RIGHT_SIGNED, 1, lifter->size * 8 - 1, 0);
        return true;
    case ZYDIS_MNEMONIC_LEA:
        load_address(lifter);
        return true;
    case ZYDIS_MNEMONIC_MOVBE:
        unary(lifter, UOP_SWAP_BYTES, 1, 0, 0);
        return true;
    case ZYDIS_MNEMONIC_BSWAP:
        if (lifter->size < 4)
            return false;
        unary(lifter, UOP_SWAP_BYTES, 0, 0, 0);
        return true;
    case ZYDIS_MNEMONIC_XCHG:
    case ZYDIS_MNEMONIC_XADD:
        exchange(lifter, lifter->instruction.mnemonic == ZYDIS_MNEMONIC_XADD);
        return true;
    case ZYDIS_MNEMONIC_CMPXCHG:
        return compare_exchange(lifter);
    default:
        break;
    }
    if (lifter->instruction.meta.category == ZYDIS_CATEGORY_CMOV)
        select_into(lifter, x86_condition(lifter), x86_read_register(lifter, 0, UOP_T1),
                    x86_read(lifter, 1, UOP_T2));
    else if (lifter->instruction.meta.category == ZYDIS_CATEGORY_SETCC)
        select_into(lifter, x86_condition(lifter), UOP_ZERO, constant(1));
    else
        return false;
    return true;
}

/* Instructions that differ only in their operation. */
static const struct {
    ZydisMnemonic mnemonic;
    enum uop_code code;
    void (*lift)(struct lifter *lifter, enum uop_code code);
} regular[] = {
    {ZYDIS_MNEMONIC_CMP, UOP_SUB, compare},
    {ZYDIS_MNEMONIC_TEST, UOP_AND, compare},
    {ZYDIS_MNEMONIC_ADD, UOP_ADD, binary},
    {ZYDIS_MNEMONIC_SUB, UOP_SUB, binary},
    {ZYDIS_MNEMONIC_AND, UOP_AND, binary},
    {ZYDIS_MNEMONIC_OR, UOP_OR, binary},
    {ZYDIS_MNEMONIC_XOR, UOP_XOR, binary},
    {ZYDIS_MNEMONIC_ADC, UOP_ADD_CARRY, binary},
    {ZYDIS_MNEMONIC_SBB, UOP_SUB_BORROW, binary},
    {ZYDIS_MNEMONIC_SHL, UOP_SHIFT_LEFT, shift},
    {ZYDIS_MNEMONIC_SHR, UOP_SHIFT_RIGHT, shift},
    {ZYDIS_MNEMONIC_SAR, UOP_SHIFT_RIGHT_SIGNED, shift},
    {ZYDIS_MNEMONIC_ROL, UOP_ROTATE_LEFT, shift},
    {ZYDIS_MNEMONIC_SHLX, UOP_SHIFT_LEFT, of_last_two},
    {ZYDIS_MNEMONIC_SHRX, UOP_SHIFT_RIGHT, of_last_two},
    {ZYDIS_MNEMONIC_SARX, UOP_SHIFT_RIGHT_SIGNED, of_last_two},
    {ZYDIS_MNEMONIC_BT, UOP_STOP, test_bit},
    {ZYDIS_MNEMONIC_BTS, UOP_OR, test_bit},
    {ZYDIS_MNEMONIC_BTR, UOP_SUB, test_bit},
    {ZYDIS_MNEMONIC_BTC, UOP_XOR, test_bit},
    {ZYDIS_MNEMONIC_TZCNT, UOP_TRAILING_ZEROS, count_zeros},
    {ZYDIS_MNEMONIC_LZCNT, UOP_LEADING_ZEROS, count_zeros},
};

static bool lift_arithmetic(struct lifter *lifter)
{
    ZydisMnemonic mnemonic = lifter->instruction.mnemonic;
    for (size_t i = 0; i < sizeof regular / sizeof *regular; i++) {
        if (regular[i].mnemonic == mnemonic) {
            regular[i].lift(lifter, regular[i].code);
            return true;
        }
    }
    if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC)
        unary(lifter, mnemonic == ZYDIS_MNEMONIC_INC ? UOP_ADD : UOP_SUB, 0, 1,
              UOP_ALL_FLAGS & ~UOP_CARRY);
    else if (mnemonic == ZYDIS_MNEMONIC_NOT)
        unary(lifter, UOP_XOR, 0, UINT64_MAX, 0);
    else if (mnemonic == ZYDIS_MNEMONIC_NEG)
        assign(lifter, UOP_SUB, UOP_ZERO, x86_read(lifter, 0, UOP_T1), UOP_ALL_FLAGS);
    else if (mnemonic == ZYDIS_MNEMONIC_IMUL && lifter->instruction.operand_count_visible > 1)
        of_last_two(lifter, UOP_MULTIPLY);
    else if (mnemonic == ZYDIS_MNEMONIC_IMUL)
        return multiply_wide(lifter, UOP_MULTIPLY_HIGH_SIGNED);
    else if (mnemonic == ZYDIS_MNEMONIC_MUL || mnemonic == ZYDIS_MNEMONIC_MULX)
        return multiply_wide(lifter, UOP_MULTIPLY_HIGH);
    else if (mnemonic == ZYDIS_MNEMONIC_DIV || mnemonic == ZYDIS_MNEMONIC_IDIV)
        return divide(lifter, mnemonic == ZYDIS_MNEMONIC_DIV ? UOP_DIVIDE : UOP_DIVIDE_SIGNED);
    else if (mnemonic == ZYDIS_MNEMONIC_ROR || mnemonic == ZYDIS_MNEMONIC_RORX)
        rotate_right(lifter);
    else if (mnemonic == ZYDIS_MNEMONIC_BSF || mnemonic == ZYDIS_MNEMONIC_BSR)
        scan_bits(lifter, mnemonic == ZYDIS_MNEMONIC_BSR);
    else if (mnemonic == ZYDIS_MNEMONIC_POPCNT)
        unary(lifter, UOP_COUNT_ONES, 1, 0, UOP_ALL_FLAGS);
    else if (mnemonic == ZYDIS_MNEMONIC_BLSR || mnemonic == ZYDIS_MNEMONIC_BLSI)
        lowest_bit(lifter, UOP_AND, mnemonic == ZYDIS_MNEMONIC_BLSI);
    else if (mnemonic == ZYDIS_MNEMONIC_BLSMSK)
        lowest_bit(lifter, UOP_XOR, false);
    else if (mnemonic == ZYDIS_MNEMONIC_ANDN)
        and_not(lifter);
    else if (mnemonic == ZYDIS_MNEMONIC_BZHI)
        zero_high_bits(lifter);
    else
        return false;
    return true;
}

bool x86_lift_integer(struct lifter *lifter)
{
    for (unsigned i = 0; i < lifter->instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &lifter->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            x86_scalar_register(operand->reg.value) == UOP_SINK)
            return false;
    }
    return lift_move(lifter) || lift_arithmetic(lifter);
}
