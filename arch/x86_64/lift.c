/*
 * Decodes an instruction and describes its flow and accesses, with a fallback for unmodelled ones.
 */
#include <string.h>

#include "arch/x86_64/lifter.h"

/* More than any processor's xsave area. */
#define SAVED_STATE_SIZE 16384

static enum lifted_flow flow_of(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
        return FLOW_TRAP;
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
        return FLOW_NEXT;
    default:
        break;
    }
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_SYSRET:
        return FLOW_RETURN;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return FLOW_SYSTEM_CALL;
    default:
        return FLOW_NEXT;
    }
}

static bool is_nop(const ZydisDecodedInstruction *instruction)
{
    return instruction->meta.category == ZYDIS_CATEGORY_NOP ||
           instruction->meta.category == ZYDIS_CATEGORY_WIDENOP;
}

static bool is_prefetch(const ZydisDecodedInstruction *instruction)
{
    return instruction->meta.category == ZYDIS_CATEGORY_PREFETCH;
}

/* Whether the memory operand names a place without reading or writing it. */
static bool only_names_memory(const ZydisDecodedInstruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->mnemonic;
    return is_nop(instruction) || is_prefetch(instruction) || mnemonic == ZYDIS_MNEMONIC_CLFLUSH ||
           mnemonic == ZYDIS_MNEMONIC_CLFLUSHOPT || mnemonic == ZYDIS_MNEMONIC_CLWB ||
           mnemonic == ZYDIS_MNEMONIC_CLDEMOTE || mnemonic == ZYDIS_MNEMONIC_INVLPG;
}

static struct lifted_access describe_access(const struct lifter *lifter,
                                            const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *instruction = &lifter->instruction;
    struct lifted_access access = x86_operand_address(lifter, operand);
    access.size = operand->size / 8;
    access.op = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? OP_LOAD : OP_STORE;
    access.writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    access.locked = instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
                    instruction->mnemonic == ZYDIS_MNEMONIC_XCHG;
    access.repeated = instruction->attributes &
                      (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    access.implicit = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                      (access.base == X86_SP || access.base == X86_BP);
    if (access.implicit) {
        access.displacement = access.writes ? -(uint64_t)access.size : 0;
        access.wraps_32 = lifter->stack_size == 4;
    } else if (instruction->mnemonic == ZYDIS_MNEMONIC_POP && access.base == X86_SP) {
        access.displacement += access.size;
    }
    bool tests_bit =
        instruction->mnemonic == ZYDIS_MNEMONIC_BT || instruction->mnemonic == ZYDIS_MNEMONIC_BTS ||
        instruction->mnemonic == ZYDIS_MNEMONIC_BTR || instruction->mnemonic == ZYDIS_MNEMONIC_BTC;
    access.no_address |= instruction->mnemonic == ZYDIS_MNEMONIC_XLAT ||
                         (tests_bit && lifter->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER);
    return access;
}

static void describe_accesses(struct lifter *lifter)
{
    struct lifted *out = lifter->out;
    if (only_names_memory(&lifter->instruction))
        return;
    for (unsigned i = 0; i < lifter->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &lifter->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->actions &&
            (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM ||
             operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB) &&
            out->access_count < LIFTED_MAX_ACCESSES)
            out->accesses[out->access_count++] = describe_access(lifter, operand);
    }
    if (out->access_count == 2 && out->accesses[0].op == OP_STORE) {
        struct lifted_access store = out->accesses[0];
        out->accesses[0] = out->accesses[1];
        out->accesses[1] = store;
    }
}

/* Whether it changes something on which the meaning of later instructions depends. */
static bool has_unmodelled_effects(const struct lifter *lifter)
{
    const ZydisDecodedInstruction *instruction = &lifter->instruction;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CLI:
    case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_CLAC:
    case ZYDIS_MNEMONIC_STAC:
        return false;
    case ZYDIS_MNEMONIC_PAUSE: /* With this prefix, AMD's processors take it for xchg. */
        return instruction->raw.rex.B;
    case ZYDIS_MNEMONIC_STD:
    case ZYDIS_MNEMONIC_WRFSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
    case ZYDIS_MNEMONIC_CLZERO:
    case ZYDIS_MNEMONIC_ENTER:
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
    case ZYDIS_MNEMONIC_VMCALL:
    case ZYDIS_MNEMONIC_VMMCALL:
    case ZYDIS_MNEMONIC_SGDT: /* These five may trap, for the kernel to emulate them. */
    case ZYDIS_MNEMONIC_SIDT:
    case ZYDIS_MNEMONIC_SLDT:
    case ZYDIS_MNEMONIC_SMSW:
    case ZYDIS_MNEMONIC_STR:

        return true;
    default:
        break;
    }
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const ZydisDecodedOperand *operand = &lifter->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            ZydisRegisterGetClass(operand->reg.value) == ZYDIS_REGCLASS_SEGMENT)
            return true;
    }
    return instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED;
}

/* An instruction that is not modelled still accesses memory; what it writes becomes unknown. */
static void lift_unknown_accesses(struct lifter *lifter)
{
    struct lifted *out = lifter->out;
    if (is_prefetch(&lifter->instruction) && lifter->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        x86_emit_at_operand(lifter, UOP_LOAD, 1, UOP_SINK, 0);
    for (unsigned i = 0; i < out->access_count; i++) {
        struct lifted_access access = out->accesses[i];
        bool ordinary = access.size && access.size <= UOP_WIDEST_ACCESS;
        if (access.op == OP_LOAD)
            x86_emit_at(lifter, UOP_LOAD, ordinary ? access.size : 1, UOP_SINK, &access);
        if (!access.writes)
            continue;
        access.no_address |= access.repeated;
        x86_emit_at(lifter, UOP_ADDRESS, 8, UOP_T1, &access);
        lifted_emit(out, UOP_ADDRESS, 8, UOP_T2, UOP_ZERO, UOP_ZERO,
                    ordinary ? access.size : SAVED_STATE_SIZE);
        lifted_emit(out, UOP_CLOBBER, 8, UOP_SINK, UOP_T1, UOP_T2, 0);
    }
}

static unsigned changed_flags(const ZydisDecodedInstruction *instruction)
{
    const ZydisAccessedFlags *flags = instruction->cpu_flags;
    return flags ? x86_uop_flags(flags->modified | flags->set_0 | flags->set_1 | flags->undefined)
                 : 0;
}

static uint64_t changed_registers(const struct lifter *lifter)
{
    uint64_t changed = lifter->out->flow == FLOW_SYSTEM_CALL ? UOP_BIT(X86_AX) : 0;
    if (x86_restores_state(&lifter->instruction))
        changed |= UINT64_C(0xff) << X86_K0;
    bool is_string = lifter->instruction.meta.category == ZYDIS_CATEGORY_STRINGOP ||
                     lifter->instruction.meta.category == ZYDIS_CATEGORY_IOSTRINGOP;
    for (unsigned i = 0; i < lifter->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &lifter->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            changed |= UOP_BIT(x86_scalar_register(operand->reg.value));
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && is_string)
            changed |= UOP_BIT(x86_scalar_register(operand->mem.base));
    }
    return changed & ~UOP_BIT(UOP_SINK);
}

/* Makes unknown whatever the decoder says is changed and the micro-ops do not compute. */
static void forget_uncomputed(struct lifter *lifter)
{
    struct lifted *out = lifter->out;
    uint64_t registers = changed_registers(lifter) & ~lifted_written_registers(out);
    unsigned flags = changed_flags(&lifter->instruction);
    if (flags && !out->understood) /* Zydis 4.0 lists too few for some, such as vtestpd. */
        flags = UOP_ALL_FLAGS;
    struct uop *arithmetic = NULL;
    for (struct uop *op = out->uops; op < out->uops + out->uop_count; op++) {
        if (op->code >= UOP_ADD) {
            flags &= ~op->flags;
            arithmetic = op;
        }
    }
    if (arithmetic && !registers)
        arithmetic->flags |= flags << 4;
    else if (registers || flags)
        lifted_emit(out, UOP_FORGET, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, registers)->flags = flags;
}

static bool fences(const struct lifter *lifter)
{
    ZydisMnemonic mnemonic = lifter->instruction.mnemonic;
    return lifter->out->flow == FLOW_SYSTEM_CALL || mnemonic == ZYDIS_MNEMONIC_LFENCE ||
           mnemonic == ZYDIS_MNEMONIC_CPUID || mnemonic == ZYDIS_MNEMONIC_SERIALIZE;
}

static void describe_vectors(const struct lifter *lifter)
{
    for (unsigned i = 0; i < lifter->instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &lifter->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            operand->reg.value < ZYDIS_REGISTER_XMM0 || operand->reg.value > ZYDIS_REGISTER_ZMM31)
            continue;
        uint32_t bit = 1u << ZydisRegisterGetId(operand->reg.value);
        lifter->out->vectors_read |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? bit : 0;
        lifter->out->vectors_written |=
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? bit : 0;
    }
    const char *name =
        lifter->out->vectors_written ? ZydisMnemonicGetString(lifter->instruction.mnemonic) : "";
    lifter->out->divides_floats =
        strstr(name, "div") || (strstr(name, "sqrt") && !strstr(name, "rsqrt"));
}

static bool compares_floats(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_COMISS:
    case ZYDIS_MNEMONIC_COMISD:
    case ZYDIS_MNEMONIC_UCOMISS:
    case ZYDIS_MNEMONIC_UCOMISD:
    case ZYDIS_MNEMONIC_VCOMISS:
    case ZYDIS_MNEMONIC_VCOMISD:
    case ZYDIS_MNEMONIC_VUCOMISS:
    case ZYDIS_MNEMONIC_VUCOMISD:
        return true;
    default:
        return false;
    }
}

bool x86_lift(const uint8_t *code, size_t size, uint64_t address, bool is_32_bit,
              struct lifted *lifted)
{
    struct lifter lifter;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, code, size, &lifter.instruction, lifter.operands)))
        return false;
    const ZydisDecodedInstruction *instruction = &lifter.instruction;
    const ZydisDecodedOperand *first = &lifter.operands[0];
    lifter.out = lifted;
    lifter.size = first->size / 8;
    lifter.stack_size = is_32_bit ? 4 : 8;

    memset(lifted, 0, offsetof(struct lifted, uops));
    lifted->address = address;
    lifted->length = instruction->length;
    lifted->flow = flow_of(instruction);
    lifted->is_padding = is_nop(instruction) || instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
    lifted->fences = fences(&lifter);
    lifted->prefetches = is_prefetch(instruction);
    lifted->compares_floats = compares_floats(instruction->mnemonic);
    if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative) {
        uint64_t target = address + instruction->length + first->imm.value.u;
        lifted->target = target & uop_size_mask(lifter.stack_size);
    }
    describe_accesses(&lifter);
    describe_vectors(&lifter);

    lifted->understood = is_nop(instruction) || x86_lift_integer(&lifter) ||
                         x86_lift_control(&lifter) || x86_lift_vector(&lifter);
    if (!lifted->understood) {
        lift_unknown_accesses(&lifter);
        x86_forget_vectors(&lifter);
    }
    forget_uncomputed(&lifter);
    if (!lifted->understood && (lifted->flow != FLOW_NEXT || has_unmodelled_effects(&lifter)))
        lifted_emit(lifted, UOP_STOP, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, 0);
    return true;
}
