/* The integer instructions with which compilers work out addresses and count loops. */
#include "arch/ppc64le/lifter.h"

enum {
    SPR_LR = 8,
    SPR_CTR = 9,
};

/* The machine's flags are only scratch space: the result goes to a condition register field. */
static void compare(struct lifted *lifted, unsigned field, bool is_signed, unsigned size,
                    unsigned a, unsigned b, uint64_t imm)
{
    unsigned cr = POWER_CR0 + field;
    lifted_emit(lifted, UOP_SUB, size, UOP_SINK, a, b, imm)->flags = UOP_ALL_FLAGS;
    lifted_move(lifted, UOP_T1, UOP_ZERO, POWER_CR_GREATER);
    lifted_emit(lifted, UOP_SELECT, 8, UOP_T1, UOP_T1, UOP_ZERO, POWER_CR_EQUAL)->condition =
        UOP_IF_EQUAL;
    lifted_emit(lifted, UOP_SELECT, 8, cr, UOP_T1, UOP_ZERO, POWER_CR_LESS)->condition =
        is_signed ? UOP_IF_LESS : UOP_IF_BELOW;
}

static void lift_comparison(struct lifted *lifted, uint32_t word, bool is_signed, unsigned b,
                            uint64_t imm)
{
    compare(lifted, word_field(word, 25, 23), is_signed, word_bit(word, 21) ? 8 : 4, power_ra(word),
            b, imm);
}

/* Emits dst = a OP (b + imm) and, if the instruction records it, the comparison with 0. */
static void operate(struct lifted *lifted, enum uop_code code, unsigned dst, unsigned a, unsigned b,
                    uint64_t imm, bool records)
{
    lifted_emit(lifted, code, 8, dst, a, b, imm);
    if (records)
        compare(lifted, 0, true, 8, dst, UOP_ZERO, 0);
}

/* Ones from bit `begin` to bit `end`, in the ISA's numbering, wrapping round if need be. */
static uint64_t mask_between(unsigned begin, unsigned end)
{
    uint64_t from = UINT64_MAX >> begin, to = UINT64_MAX << (63 - end);
    return begin <= end ? from & to : from | to;
}

/* rldicl, rldicr and rldic, which are every constant shift and most masks. */
static bool rotate_doubleword(struct lifted *lifted, uint32_t word)
{
    unsigned kind = word_field(word, 4, 2), count = word_bit(word, 1) << 5 | power_rb(word);
    unsigned edge = word_bit(word, 5) << 5 | word_field(word, 10, 6);
    if (kind > 2)
        return false;
    uint64_t mask = kind == 1 ? mask_between(0, edge) : mask_between(edge, kind ? 63 - count : 63);
    lifted_emit(lifted, UOP_ROTATE_LEFT, 8, UOP_T1, power_rt(word), UOP_ZERO, count);
    operate(lifted, UOP_AND, power_ra(word), UOP_T1, UOP_ZERO, mask, word_bit(word, 0));
    return true;
}

/* rlwinm, unless its mask wraps into the upper half. */
static bool rotate_word(struct lifted *lifted, uint32_t word)
{
    unsigned begin = word_field(word, 10, 6), end = word_field(word, 5, 1);
    if (begin > end)
        return false;
    lifted_emit(lifted, UOP_ROTATE_LEFT, 4, UOP_T1, power_rt(word), UOP_ZERO, power_rb(word));
    operate(lifted, UOP_AND, power_ra(word), UOP_T1, UOP_ZERO, mask_between(32 + begin, 32 + end),
            word_bit(word, 0));
    return true;
}

static bool move_special(struct lifted *lifted, uint32_t word, bool to_special)
{
    unsigned number = power_rb(word) << 5 | power_ra(word);
    if (number != SPR_LR && number != SPR_CTR)
        return to_special;
    unsigned special = number == SPR_LR ? POWER_LR : POWER_CTR;
    lifted_move(lifted, to_special ? special : power_rt(word),
                to_special ? power_rt(word) : special, 0);
    return true;
}

static bool lift_extended(struct lifted *lifted, uint32_t word)
{
    unsigned rt = power_rt(word), ra = power_ra(word), rb = power_rb(word);
    bool records = word_bit(word, 0);
    switch (power_extended_opcode(word)) {
    case 0:  /* cmp */
    case 32: /* cmpl */
        lift_comparison(lifted, word, !power_extended_opcode(word), rb, 0);
        return true;
    case 266:
        operate(lifted, UOP_ADD, rt, ra, rb, 0, records);
        return true;
    case 40: /* subf */
        operate(lifted, UOP_SUB, rt, rb, ra, 0, records);
        return true;
    case 233: /* mulld */
        operate(lifted, UOP_MULTIPLY, rt, ra, rb, 0, records);
        return true;
    case 28:
        operate(lifted, UOP_AND, ra, rt, rb, 0, records);
        return true;
    case 444: /* or. A move is lifted as an addition, which replay can reverse. */
        operate(lifted, rt == rb ? UOP_ADD : UOP_OR, ra, rt, rt == rb ? UOP_ZERO : rb, 0, records);
        return true;
    case 316:
        operate(lifted, UOP_XOR, ra, rt, rb, 0, records);
        return true;
    case 986: /* extsw */
        operate(lifted, UOP_SIGN_EXTEND, ra, rt, UOP_ZERO, 32, records);
        return true;
    case 339: /* mfspr */
    case 467: /* mtspr */
        return move_special(lifted, word, power_extended_opcode(word) == 467);
    default:
        return false;
    }
}

bool power_lift_arithmetic(struct lifted *lifted, uint32_t word)
{
    static const enum uop_code logical[] = {UOP_OR, UOP_XOR, UOP_AND};
    unsigned opcode = power_opcode(word), rt = power_rt(word), ra = power_ra(word);
    uint64_t signed_value = word_signed(word, 15, 0), value = word_field(word, 15, 0);
    switch (opcode) {
    case 7: /* mulli */
        operate(lifted, UOP_MULTIPLY, rt, ra, UOP_ZERO, signed_value, false);
        return true;
    case 10: /* cmpli */
    case 11: /* cmpi */
        lift_comparison(lifted, word, opcode & 1, UOP_ZERO, opcode & 1 ? signed_value : value);
        return true;
    case 12: /* addic */
    case 13: /* addic. */
        operate(lifted, UOP_ADD, rt, ra, UOP_ZERO, signed_value, opcode & 1);
        return true;
    case 14: /* addi */
    case 15: /* addis */
        lifted_move(lifted, rt, power_ra_or_zero(word), signed_value << (opcode & 1) * 16);
        return true;
    case 21:
        return rotate_word(lifted, word);
    case 24 ... 29: /* ori, xori and andi., each followed by its shifted form */
        lifted->is_padding = opcode == 24 && rt == ra && !value;
        if (!lifted->is_padding)
            operate(lifted, logical[(opcode - 24) / 2], ra, rt, UOP_ZERO,
                    value << (opcode & 1) * 16, opcode >= 28);
        return true;
    case 30:
        return rotate_doubleword(lifted, word);
    case 31:
        return lift_extended(lifted, word);
    default:
        return false;
    }
}
