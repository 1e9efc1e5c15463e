/*
 * The vector instructions on which addresses and branches commonly depend: moves, logic, shuffles,
 * hashing and byte comparisons, up to 32 bytes wide. Floating point is left unknown.
 */
#include "arch/x86_64/lifter.h"

/* The visible operands of a vector instruction, without its mask. */
struct vector_form {
    struct lifter *lifter;
    struct lifted *out;
    unsigned operands[ZYDIS_MAX_OPERAND_COUNT_VISIBLE];
    unsigned count;
    unsigned size; /* 16 or 32. */
    unsigned mask; /* UOP_ZERO if there is none. */
};

/* UOP_VECTORS if the operand is no vector register. */
static unsigned vector_of(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return UOP_VECTORS;
    ZydisRegisterClass kind = ZydisRegisterGetClass(operand->reg.value);
    bool is_vector =
        kind == ZYDIS_REGCLASS_XMM || kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM;
    return is_vector ? (unsigned)ZydisRegisterGetId(operand->reg.value) : UOP_VECTORS;
}

static const ZydisDecodedOperand *operand_at(const struct vector_form *form, unsigned position)
{
    return &form->lifter->operands[form->operands[position]];
}

static unsigned vector_at(const struct vector_form *form, unsigned position)
{
    return vector_of(operand_at(form, position));
}

static bool is_memory(const struct vector_form *form, unsigned position)
{
    return operand_at(form, position)->type == ZYDIS_OPERAND_TYPE_MEMORY;
}

static void operate(const struct vector_form *form, enum uop_vector_operation operation,
                    unsigned dst, unsigned a, unsigned b)
{
    lifted_emit(form->out, UOP_VECTOR, form->size, dst, a, b, operation);
}

static void fill(const struct vector_form *form, unsigned dst, uint64_t value)
{
    lifted_emit(form->out, UOP_ADDRESS, 8, UOP_T1, UOP_ZERO, UOP_ZERO, value);
    operate(form, VECTOR_FILL, dst, dst, UOP_T1);
}

static void set_lane(const struct vector_form *form, unsigned lane, unsigned reg, unsigned size)
{
    lifted_emit(form->out, UOP_SET_LANE, size, vector_at(form, 0), reg, UOP_ZERO, lane);
}

/* Fetches a lane of a vector, or the whole of an operand of another kind. */
static unsigned get_lane(const struct vector_form *form, unsigned position, unsigned lane,
                         unsigned spare)
{
    if (vector_at(form, position) == UOP_VECTORS)
        return x86_read_register(form->lifter, form->operands[position], spare);
    lifted_emit(form->out, UOP_GET_LANE, 8, spare, vector_at(form, position), UOP_ZERO, lane);
    return spare;
}

/* Moves a whole vector to or from the memory operand. */
static void transfer(const struct vector_form *form, enum uop_code code, unsigned vector)
{
    x86_emit_at(form->lifter, UOP_ADDRESS, 8, UOP_T2, &form->out->accesses[0]);
    for (unsigned lane = 0; lane < form->size / 8; lane++) {
        if (code == UOP_STORE)
            lifted_emit(form->out, UOP_GET_LANE, 8, UOP_T1, vector, UOP_ZERO, lane);
        lifted_emit(form->out, code, 8, UOP_T1, UOP_T2, UOP_ZERO, lane * 8);
        if (code == UOP_LOAD)
            lifted_emit(form->out, UOP_SET_LANE, 8, vector, UOP_T1, UOP_ZERO, lane);
    }
}

static unsigned get_vector(const struct vector_form *form, unsigned position)
{
    if (!is_memory(form, position))
        return vector_at(form, position);
    transfer(form, UOP_LOAD, UOP_V0);
    return UOP_V0;
}

static bool move_whole(const struct vector_form *form, unsigned unused __attribute__((unused)))
{
    unsigned dst = vector_at(form, 0);
    bool masked = form->mask != UOP_ZERO;
    if (masked &&
        (form->lifter->instruction.mnemonic != ZYDIS_MNEMONIC_VMOVDQU8 || is_memory(form, 0)))
        return false;
    if (is_memory(form, 0))
        transfer(form, UOP_STORE, vector_at(form, 1));
    else if (masked)
        operate(form, VECTOR_MASK_TO_UNKNOWN, dst, get_vector(form, 1), form->mask);
    else if (is_memory(form, 1))
        transfer(form, UOP_LOAD, dst);
    else
        operate(form, VECTOR_OR, dst, vector_at(form, 1), vector_at(form, 1));
    return true;
}

/* The first operand = `size` bytes of a lane of the second. */
static bool extract(const struct vector_form *form, unsigned lane, unsigned size)
{
    unsigned dst = x86_destination(form->lifter, form->operands[0], UOP_T1);
    lifted_emit(form->out, UOP_GET_LANE, size, dst, vector_at(form, 1), UOP_ZERO, lane);
    x86_write(form->lifter, form->operands[0], dst);
    return true;
}

/* movd and movq, and the forms of movss and movsd that use memory. */
static bool move_low(const struct vector_form *form, unsigned size)
{
    if (vector_at(form, 0) == UOP_VECTORS)
        return extract(form, 0, size);
    set_lane(form, 0, get_lane(form, 1, 0, UOP_T1), size);
    set_lane(form, 1, UOP_ZERO, 8);
    return true;
}

static bool move_scalar(const struct vector_form *form, unsigned size)
{
    return (is_memory(form, 0) || is_memory(form, 1)) && move_low(form, size);
}

/* Replaces one lane of the operand before `position` by the low 8 bytes of that one. */
static bool insert(const struct vector_form *form, unsigned position, unsigned lane)
{
    unsigned value = get_lane(form, position, 0, UOP_T1);
    set_lane(form, !lane, get_lane(form, position - 1, !lane, UOP_T2), 8);
    set_lane(form, lane, value, 8);
    return true;
}

static bool move_half(const struct vector_form *form, unsigned lane)
{
    if (form->size != 16 || (is_memory(form, form->count - 1) && form->out->accesses[0].size != 8))
        return false;
    return is_memory(form, 0) ? extract(form, lane, 8) : insert(form, form->count - 1, lane);
}

/* pinsrq and pextrq. */
static bool move_chosen_lane(const struct vector_form *form, unsigned inserts)
{
    unsigned lane = operand_at(form, form->count - 1)->imm.value.u % 2;
    return inserts ? insert(form, form->count - 2, lane) : extract(form, lane, 8);
}

static bool broadcast(const struct vector_form *form, unsigned size)
{
    unsigned source = vector_at(form, 1);
    if (source == UOP_VECTORS)
        lifted_emit(form->out, UOP_ADDRESS, size, UOP_T1, get_lane(form, 1, 0, UOP_T1), UOP_ZERO,
                    0);
    else
        lifted_emit(form->out, UOP_GET_LANE, size, UOP_T1, source, UOP_ZERO, 0);
    lifted_emit(form->out, UOP_MULTIPLY, 8, UOP_T1, UOP_T1, UOP_ZERO,
                UINT64_MAX / uop_size_mask(size));
    operate(form, VECTOR_FILL, vector_at(form, 0), UOP_V0, UOP_T1);
    return true;
}

static bool get_signs(const struct vector_form *form, unsigned unused __attribute__((unused)))
{
    lifted_emit(form->out, UOP_GET_SIGNS, 4, x86_destination(form->lifter, 0, UOP_SINK),
                vector_at(form, 1), UOP_ZERO, form->size);
    return true;
}

/* Completes a comparison of bytes, left in UOP_V0, whose result goes to a mask register. */
static bool set_mask(const struct vector_form *form, bool negates)
{
    unsigned dst = x86_scalar_register(operand_at(form, 0)->reg.value);
    if (negates) {
        fill(form, UOP_V1, UINT64_MAX);
        operate(form, VECTOR_XOR, UOP_V0, UOP_V0, UOP_V1);
    }
    if (form->mask != UOP_ZERO)
        operate(form, VECTOR_MASK_TO_ZERO, UOP_V0, UOP_V0, form->mask);
    lifted_emit(form->out, UOP_GET_SIGNS, 4, dst, UOP_V0, UOP_ZERO, form->size);
    return true;
}

static bool compare_to_mask(const struct vector_form *form, unsigned unused __attribute__((unused)))
{
    enum {
        EQUAL = 0,
        LESS = 1,
        NOT_EQUAL = 4
    };
    uint64_t predicate = form->count == 4 ? operand_at(form, 3)->imm.value.u : EQUAL;
    if (predicate == LESS && form->lifter->instruction.mnemonic == ZYDIS_MNEMONIC_VPCMPUB) {
        unsigned b = get_vector(form, 2);
        operate(form, VECTOR_MINIMUM_BYTES, UOP_V1, vector_at(form, 1), b);
        operate(form, VECTOR_EQUAL_BYTES, UOP_V0, UOP_V1, b);
        return set_mask(form, true);
    }
    if (predicate != EQUAL && predicate != NOT_EQUAL)
        return false;
    operate(form, VECTOR_EQUAL_BYTES, UOP_V0, vector_at(form, 1), get_vector(form, 2));
    return set_mask(form, predicate == NOT_EQUAL);
}

static bool test_to_mask(const struct vector_form *form, unsigned negates)
{
    operate(form, VECTOR_AND, UOP_V0, vector_at(form, 1), get_vector(form, 2));
    operate(form, VECTOR_FILL, UOP_V1, UOP_V1, UOP_ZERO);
    operate(form, VECTOR_EQUAL_BYTES, UOP_V0, UOP_V0, UOP_V1);
    return set_mask(form, negates);
}

static bool all_ones(const struct vector_form *form, unsigned unused __attribute__((unused)))
{
    if (vector_at(form, 0) == UOP_VECTORS ||
        vector_at(form, form->count - 2) != vector_at(form, form->count - 1))
        return false;
    fill(form, vector_at(form, 0), UINT64_MAX);
    return true;
}

static bool combine(const struct vector_form *form, unsigned operation)
{
    unsigned dst = vector_at(form, 0), a = vector_at(form, form->count - 2);
    if (dst == UOP_VECTORS)
        return compare_to_mask(form, 0);
    if (operation == VECTOR_XOR && a == vector_at(form, form->count - 1))
        operate(form, VECTOR_FILL, dst, dst, UOP_ZERO);
    else if (operation != VECTOR_EQUAL_BYTES || !all_ones(form, 0))
        operate(form, operation, dst, a, get_vector(form, form->count - 1));
    return true;
}

/* Without a mask, or with one that keeps the other bytes, as in strcasecmp. */
static bool add_bytes(const struct vector_form *form, unsigned operation)
{
    if (form->mask == UOP_ZERO)
        return combine(form, operation);
    if (form->lifter->instruction.avx.mask.mode != ZYDIS_MASK_MODE_MERGING || is_memory(form, 2))
        return false;
    unsigned dst = vector_at(form, 0);
    operate(form, operation, UOP_V0, vector_at(form, 1), vector_at(form, 2));
    operate(form, VECTOR_XOR, UOP_V0, UOP_V0, dst);
    operate(form, VECTOR_MASK_TO_ZERO, UOP_V0, UOP_V0, form->mask);
    operate(form, VECTOR_XOR, dst, dst, UOP_V0);
    return true;
}

static bool compare_greater(const struct vector_form *form, unsigned operation)
{
    return vector_at(form, 0) != UOP_VECTORS && combine(form, operation);
}

static bool combine_across_lanes(const struct vector_form *form, unsigned operation)
{
    return form->size == 16 && combine(form, operation);
}

/* The first operand = the bytes of another, in the order that `choices` gives. */
static bool shuffle(const struct vector_form *form, unsigned position, const uint8_t choices[16])
{
    if (form->size != 16)
        return false;
    unsigned source = get_vector(form, position);
    for (unsigned lane = 0; lane < 2; lane++) {
        uint64_t packed = 0;
        for (unsigned i = 0; i < 8; i++)
            packed |= (uint64_t)choices[lane * 8 + i] << i * 8;
        lifted_emit(form->out, UOP_ADDRESS, 8, UOP_T1, UOP_ZERO, UOP_ZERO, packed);
        lifted_emit(form->out, UOP_SET_LANE, 8, UOP_V1, UOP_T1, UOP_ZERO, lane);
    }
    operate(form, VECTOR_SHUFFLE_BYTES, vector_at(form, 0), source, UOP_V1);
    return true;
}

/* pshufd, pshuflw and pshufhw: four elements of 4 or 2 bytes, from byte `first` on. */
static bool shuffle_four(const struct vector_form *form, unsigned size, unsigned first)
{
    uint64_t order = operand_at(form, 2)->imm.value.u;
    uint8_t choices[16];
    for (unsigned i = 0; i < 16; i++) {
        unsigned element = (i - first) / size;
        choices[i] = element < 4 ? first + (order >> element * 2 & 3) * size + i % size : i;
    }
    return shuffle(form, 1, choices);
}

static bool shuffle_doublewords(const struct vector_form *form, unsigned first)
{
    return shuffle_four(form, 4, first);
}

static bool shuffle_words(const struct vector_form *form, unsigned first)
{
    return shuffle_four(form, 2, first);
}

/* punpcklbw and punpcklwd of a vector with itself, by which SSE2 begins a broadcast. */
static bool repeat_low_elements(const struct vector_form *form, unsigned size)
{
    uint8_t choices[16];
    for (unsigned i = 0; i < 16; i++)
        choices[i] = i / (2 * size) * size + i % size;
    return vector_at(form, form->count - 2) == vector_at(form, form->count - 1) &&
           shuffle(form, form->count - 1, choices);
}

#define BOTH(name) ZYDIS_MNEMONIC_##name, ZYDIS_MNEMONIC_V##name
#define EITHER(name, other) ZYDIS_MNEMONIC_##name, ZYDIS_MNEMONIC_##other

static const struct {
    ZydisMnemonic mnemonic;
    ZydisMnemonic twin;
    bool (*lift)(const struct vector_form *form, unsigned detail);
    unsigned detail;
} families[] = {
    {BOTH(MOVUPS), move_whole, 0},
    {BOTH(MOVAPS), move_whole, 0},
    {BOTH(MOVUPD), move_whole, 0},
    {BOTH(MOVAPD), move_whole, 0},
    {BOTH(MOVDQU), move_whole, 0},
    {BOTH(MOVDQA), move_whole, 0},
    {BOTH(LDDQU), move_whole, 0},
    {EITHER(VMOVDQU8, VMOVDQU64), move_whole, 0},
    {EITHER(VMOVDQA32, VMOVDQA64), move_whole, 0},
    {BOTH(MOVD), move_low, 4},
    {BOTH(MOVQ), move_low, 8},
    {BOTH(MOVSS), move_scalar, 4},
    {BOTH(MOVSD), move_scalar, 8},
    {BOTH(MOVLPS), move_half, 0},
    {BOTH(MOVLPD), move_half, 0},
    {BOTH(MOVHPS), move_half, 1},
    {BOTH(MOVHPD), move_half, 1},
    {BOTH(MOVLHPS), move_half, 1},
    {BOTH(PUNPCKLQDQ), move_half, 1},
    {BOTH(PINSRQ), move_chosen_lane, true},
    {BOTH(PEXTRQ), move_chosen_lane, false},
    {EITHER(VPBROADCASTB, VPBROADCASTB), broadcast, 1},
    {EITHER(VPBROADCASTQ, VPBROADCASTQ), broadcast, 8},
    {BOTH(PMOVMSKB), get_signs, 0},
    {BOTH(POR), combine, VECTOR_OR},
    {BOTH(PAND), combine, VECTOR_AND},
    {BOTH(PANDN), combine, VECTOR_AND_NOT},
    {BOTH(PXOR), combine, VECTOR_XOR},
    {BOTH(XORPS), combine, VECTOR_XOR},
    {EITHER(VPXORD, VPXORQ), combine, VECTOR_XOR},
    {BOTH(PCMPEQB), combine, VECTOR_EQUAL_BYTES},
    {BOTH(PCMPEQD), all_ones, 0},
    {BOTH(PMINUB), combine, VECTOR_MINIMUM_BYTES},
    {BOTH(PSUBB), combine, VECTOR_SUBTRACT_BYTES},
    {BOTH(PADDB), add_bytes, VECTOR_ADD_BYTES},
    {BOTH(PCMPGTB), compare_greater, VECTOR_GREATER_BYTES},
    {BOTH(PADDQ), combine, VECTOR_ADD_LANES},
    {BOTH(AESENC), combine_across_lanes, VECTOR_AES_ROUND},
    {BOTH(PSHUFB), combine_across_lanes, VECTOR_SHUFFLE_BYTES},
    {BOTH(PSHUFD), shuffle_doublewords, 0},
    {BOTH(PSHUFLW), shuffle_words, 0},
    {BOTH(PSHUFHW), shuffle_words, 8},
    {BOTH(PUNPCKLBW), repeat_low_elements, 1},
    {BOTH(PUNPCKLWD), repeat_low_elements, 2},
    {EITHER(VPCMPB, VPCMPUB), compare_to_mask, 0},
    {EITHER(VPTESTNMB, VPTESTNMB), test_to_mask, false},
    {EITHER(VPTESTMB, VPTESTMB), test_to_mask, true},
};

/* Returns false for what is not modelled: MMX, 64-byte vectors, embedded broadcasts. */
static bool describe_form(struct lifter *lifter, struct vector_form *form)
{
    const ZydisDecodedInstruction *instruction = &lifter->instruction;
    *form = (struct vector_form){.lifter = lifter, .out = lifter->out, .mask = UOP_ZERO};
    for (unsigned i = 0; i < instruction->operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &lifter->operands[i];
        if (operand->encoding != ZYDIS_OPERAND_ENCODING_MASK)
            form->operands[form->count++] = i;
        else if (operand->reg.value != ZYDIS_REGISTER_K0)
            form->mask = x86_scalar_register(operand->reg.value);
        if (vector_of(operand) != UOP_VECTORS) {
            unsigned size =
                ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) / 8;
            form->size = size > form->size ? size : form->size;
        }
    }
    bool broadcasts = instruction->avx.broadcast.mode && !instruction->avx.broadcast.is_static;
    return form->count >= 2 && (form->size == 16 || form->size == 32) && !broadcasts;
}

/* kmov and kortest, by which the result of a comparison is used. */
static bool lift_mask_register(struct lifter *lifter)
{
    ZydisMnemonic mnemonic = lifter->instruction.mnemonic;
    struct lifted *out = lifter->out;
    unsigned size = mnemonic == ZYDIS_MNEMONIC_KMOVQ ? 8 : 4;
    if (out->access_count ||
        (mnemonic != ZYDIS_MNEMONIC_KMOVD && size != 8 && mnemonic != ZYDIS_MNEMONIC_KORTESTD))
        return false;
    unsigned first = x86_scalar_register(lifter->operands[0].reg.value);
    unsigned second = x86_scalar_register(lifter->operands[1].reg.value);
    if (mnemonic == ZYDIS_MNEMONIC_KORTESTD) {
        lifted_emit(out, UOP_OR, size, UOP_T1, first, second, 0)->flags = UOP_IS_ZERO;
        lifted_emit(out, UOP_ADD, size, UOP_SINK, UOP_T1, UOP_ZERO, 1)->flags = UOP_CARRY;
    } else {
        lifted_emit(out, UOP_ADDRESS, size, first, second, UOP_ZERO, 0);
    }
    return true;
}

bool x86_lift_vector(struct lifter *lifter)
{
    const ZydisDecodedInstruction *instruction = &lifter->instruction;
    struct vector_form form;
    if (!describe_form(lifter, &form))
        return lift_mask_register(lifter);
    unsigned dst = vector_at(&form, 0);
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        if (families[i].mnemonic != instruction->mnemonic &&
            families[i].twin != instruction->mnemonic)
            continue;
        bool takes_mask = families[i].lift == move_whole || families[i].lift == add_bytes ||
                          (dst == UOP_VECTORS && !is_memory(&form, 0));
        if ((form.mask != UOP_ZERO && !takes_mask) || !families[i].lift(&form, families[i].detail))
            return false;
        /* Only the oldest encoding leaves the upper half alone. */
        if (dst != UOP_VECTORS && form.size == 16 &&
            instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) {
            set_lane(&form, 2, UOP_ZERO, 8);
            set_lane(&form, 3, UOP_ZERO, 8);
        }
        return true;
    }
    return false;
}

bool x86_restores_state(const ZydisDecodedInstruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_FXRSTOR || mnemonic == ZYDIS_MNEMONIC_FXRSTOR64 ||
           instruction->meta.category == ZYDIS_CATEGORY_XSAVE;
}

void x86_forget_vectors(struct lifter *lifter)
{
    const ZydisDecodedInstruction *instruction = &lifter->instruction;
    bool keeps_low = instruction->mnemonic == ZYDIS_MNEMONIC_VZEROUPPER;
    if (keeps_low || instruction->mnemonic == ZYDIS_MNEMONIC_VZEROALL ||
        x86_restores_state(instruction))
        lifted_emit(lifter->out, UOP_VECTOR, keeps_low ? 16 : 0, UOP_V0, UOP_V0, UOP_V0,
                    VECTOR_FORGET_ALL);
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        unsigned vector = vector_of(&lifter->operands[i]);
        if (vector != UOP_VECTORS && lifter->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            lifted_emit(lifter->out, UOP_VECTOR, 32, vector, vector, vector, VECTOR_FORGET);
    }
}
