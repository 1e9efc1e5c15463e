/* The integer instructions with which compilers work out addresses and count loops. */
#include "arch/aarch64/lifter.h"

static unsigned operand_size(uint32_t word)
{
    return word_bit(word, 31) ? 8 : 4;
}

static uint64_t low_ones(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static void give_up(struct lifted *lifted, uint32_t word, unsigned flags)
{
    lifted_give_up(lifted, UOP_BIT(a64_register_or_sp(word, 0)), flags);
}

unsigned a64_extend(struct lifted *lifted, unsigned reg, unsigned option)
{
    unsigned bits = 8 << (option & 3);
    if (bits == 64)
        return reg;
    if (option & 4)
        lifted_emit(lifted, UOP_SIGN_EXTEND, 8, UOP_T1, reg, UOP_ZERO, bits);
    else
        lifted_emit(lifted, UOP_AND, 8, UOP_T1, reg, UOP_ZERO, low_ones(bits));
    return UOP_T1;
}

/* The micro-ops' carry is the inverse of Arm's C, which only a subtraction gets right. */
static void emit_operation(struct lifted *lifted, uint32_t word, enum uop_code code, bool set_flags,
                           unsigned dst, unsigned a, unsigned b, uint64_t imm)
{
    struct uop *op = lifted_emit(lifted, code, operand_size(word), dst, a, b, imm);
    if (!set_flags)
        return;
    op->flags = UOP_ALL_FLAGS;
    if (code != UOP_SUB)
        lifted_forget(lifted, 0, UOP_CARRY);
}

/* The forms in which register 31 is the stack pointer. */
static void add_or_subtract(struct lifted *lifted, uint32_t word, unsigned b, uint64_t imm)
{
    bool set_flags = word_bit(word, 29);
    emit_operation(lifted, word, word_bit(word, 30) ? UOP_SUB : UOP_ADD, set_flags,
                   set_flags ? a64_destination(word, 0) : a64_register_or_sp(word, 0),
                   a64_register_or_sp(word, 5), b, imm);
}

static void logical(struct lifted *lifted, uint32_t word, unsigned dst, unsigned b, uint64_t imm)
{
    static const enum uop_code codes[] = {UOP_AND, UOP_OR, UOP_XOR, UOP_AND};
    unsigned opc = word_field(word, 30, 29), a = a64_source(word, 5);
    /* MOV is an OR with zero. It is lifted as an addition, which the timer's replay can reverse. */
    enum uop_code code = codes[opc] == UOP_OR && a == UOP_ZERO ? UOP_ADD : codes[opc];
    emit_operation(lifted, word, code, opc == 3, opc == 3 ? a64_destination(word, 0) : dst, a, b,
                   imm);
}

/* A rotated run of ones, repeated. Returns 0, which cannot be encoded, if it is invalid. */
static uint64_t bitmask_immediate(uint32_t word)
{
    unsigned imms = word_field(word, 15, 10);
    unsigned selector = word_bit(word, 22) << 6 | (~imms & 0x3f);
    if (selector < 2)
        return 0;
    unsigned width = 1U << (31 - __builtin_clz(selector));
    unsigned rotation = word_field(word, 21, 16) % width;
    uint64_t run = low_ones(imms % width + 1);
    uint64_t mask =
        rotation ? (run >> rotation | run << (width - rotation)) & low_ones(width) : run;
    for (; width < 64; width *= 2)
        mask |= mask << width;
    return mask;
}

static void move_wide(struct lifted *lifted, uint32_t word)
{
    unsigned opc = word_field(word, 30, 29), shift = word_field(word, 22, 21) * 16;
    unsigned size = operand_size(word), dst = a64_destination(word, 0);
    uint64_t value = (uint64_t)word_field(word, 20, 5) << shift;
    if (opc == 3) {
        lifted_emit(lifted, UOP_AND, size, dst, a64_source(word, 0), UOP_ZERO,
                    ~(UINT64_C(0xffff) << shift));
        lifted_emit(lifted, UOP_OR, size, dst, dst, UOP_ZERO, value);
    } else {
        lifted_emit(lifted, UOP_ADDRESS, size, dst, UOP_ZERO, UOP_ZERO, opc ? value : ~value);
    }
}

/* SBFM and UBFM, which are every constant shift and extension. */
static void move_bitfield(struct lifted *lifted, uint32_t word)
{
    unsigned size = operand_size(word), bits = size * 8, dst = a64_destination(word, 0);
    unsigned immr = word_field(word, 21, 16) % bits, imms = word_field(word, 15, 10) % bits;
    enum uop_code down = word_bit(word, 30) ? UOP_SHIFT_RIGHT : UOP_SHIFT_RIGHT_SIGNED;
    unsigned up = bits - 1 - imms;
    lifted_emit(lifted, UOP_SHIFT_LEFT, size, UOP_T1, a64_source(word, 5), UOP_ZERO, up);
    lifted_emit(lifted, down, size, dst, UOP_T1, UOP_ZERO, (up + immr) % bits);
}

void a64_lift_immediate_arithmetic(struct lifted *lifted, uint32_t word)
{
    unsigned group = word_field(word, 25, 23);
    if (group < 2) {
        uint64_t offset = word_signed(word, 23, 5) << 2 | word_field(word, 30, 29);
        lifted_move(lifted, a64_destination(word, 0), UOP_ZERO,
                    word_bit(word, 31) ? (lifted->address & ~UINT64_C(0xfff)) + (offset << 12)
                                       : lifted->address + offset);
    } else if (group == 2) {
        add_or_subtract(lifted, word, UOP_ZERO,
                        word_field(word, 21, 10) << word_bit(word, 22) * 12);
    } else if (group == 4 && bitmask_immediate(word)) {
        logical(lifted, word, a64_register_or_sp(word, 0), UOP_ZERO, bitmask_immediate(word));
    } else if (group == 5) {
        move_wide(lifted, word);
    } else if (group == 6 && !word_bit(word, 29)) {
        move_bitfield(lifted, word);
    } else {
        give_up(lifted, word, 0);
    }
}

static unsigned shifted_register(struct lifted *lifted, uint32_t word)
{
    static const enum uop_code codes[] = {UOP_SHIFT_LEFT, UOP_SHIFT_RIGHT, UOP_SHIFT_RIGHT_SIGNED,
                                          UOP_ROTATE_LEFT};
    enum uop_code code = codes[word_field(word, 23, 22)];
    uint64_t amount = word_field(word, 15, 10);
    if (!amount)
        return a64_source(word, 16);
    lifted_emit(lifted, code, operand_size(word), UOP_T1, a64_source(word, 16), UOP_ZERO,
                code == UOP_ROTATE_LEFT ? -amount : amount);
    return UOP_T1;
}

void a64_lift_register_arithmetic(struct lifted *lifted, uint32_t word)
{
    unsigned group = word_field(word, 28, 24), size = operand_size(word);
    unsigned dst = a64_destination(word, 0);
    if (group == 0x0a) {
        unsigned b = shifted_register(lifted, word);
        if (word_bit(word, 21)) {
            lifted_emit(lifted, UOP_XOR, size, UOP_T1, b, UOP_ZERO, UINT64_MAX);
            b = UOP_T1;
        }
        logical(lifted, word, dst, b, 0);
    } else if (group == 0x0b && !word_bit(word, 21)) {
        unsigned b = shifted_register(lifted, word);
        emit_operation(lifted, word, word_bit(word, 30) ? UOP_SUB : UOP_ADD, word_bit(word, 29),
                       dst, a64_source(word, 5), b, 0);
    } else if (group == 0x0b) {
        unsigned b = a64_extend(lifted, a64_source(word, 16), word_field(word, 15, 13));
        lifted_emit(lifted, UOP_SHIFT_LEFT, 8, UOP_T1, b, UOP_ZERO, word_field(word, 12, 10));
        add_or_subtract(lifted, word, UOP_T1, 0);
    } else if (word_field(word, 30, 21) == 0x0d8) { /* MADD and MSUB */
        lifted_emit(lifted, UOP_MULTIPLY, size, UOP_T1, a64_source(word, 5), a64_source(word, 16),
                    0);
        lifted_emit(lifted, word_bit(word, 15) ? UOP_SUB : UOP_ADD, size, dst, a64_source(word, 10),
                    UOP_T1, 0);
    } else {
        give_up(lifted, word, word_bit(word, 29) ? UOP_ALL_FLAGS : 0);
    }
}
