#include "arch/x86_64/lifter.h"

unsigned x86_scalar_register(ZydisRegister reg)
{
    if (reg >= ZYDIS_REGISTER_K0 && reg <= ZYDIS_REGISTER_K7)
        return X86_K0 + reg - ZYDIS_REGISTER_K0;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    bool general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return general ? (unsigned)(whole - ZYDIS_REGISTER_RAX) : UOP_SINK;
}

static bool is_high_byte(ZydisRegister reg)
{
    return reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
}

static unsigned address_register(ZydisRegister reg)
{
    unsigned general = x86_scalar_register(reg);
    return general == UOP_SINK ? UOP_ZERO : general;
}

struct lifted_access x86_operand_address(const struct lifter *lifter,
                                         const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    struct lifted_access access = {
        .displacement = memory->disp.value,
        .base = address_register(memory->base),
        .index = address_register(memory->index),
        .shift = memory->scale ? __builtin_ctz(memory->scale) : 0,
        .segment = memory->segment == ZYDIS_REGISTER_FS   ? X86_FS_BASE
                   : memory->segment == ZYDIS_REGISTER_GS ? X86_GS_BASE
                                                          : UOP_ZERO,
        .wraps_32 = lifter->instruction.address_width == 32,
        .no_address =
            memory->type == ZYDIS_MEMOP_TYPE_VSIB || lifter->instruction.address_width == 16,
    };
    /* Zydis 4.0 takes this encoding of no base for r13d. */
    access.no_address |=
        memory->base == ZYDIS_REGISTER_R13D && lifter->instruction.raw.modrm.mod == 0;
    if (memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP)
        access.displacement += lifter->out->address + lifter->out->length;
    return access;
}

struct uop *x86_emit_at(struct lifter *lifter, enum uop_code code, unsigned size, unsigned reg,
                        const struct lifted_access *access)
{
    struct lifted *out = lifter->out;
    if (access->no_address) {
        lifted_emit(out, UOP_FORGET, 8, UOP_SINK, UOP_ZERO, UOP_ZERO, UOP_BIT(UOP_T0));
        return lifted_emit(out, code, size, reg, UOP_T0, UOP_ZERO, 0);
    }
    bool simple = !access->wraps_32 && access->segment == UOP_ZERO;
    struct uop *op =
        lifted_emit(out, code, size, reg, access->base, access->index, access->displacement);
    op->shift = access->shift;
    if (simple)
        return op;
    op->code = UOP_ADDRESS;
    op->size = access->wraps_32 ? 4 : 8;
    op->dst = UOP_T0;
    return lifted_emit(out, code, size, reg, UOP_T0, access->segment, 0);
}

struct uop *x86_emit_at_operand(struct lifter *lifter, enum uop_code code, unsigned size,
                                unsigned reg, unsigned operand)
{
    struct lifted_access access = x86_operand_address(lifter, &lifter->operands[operand]);
    return x86_emit_at(lifter, code, size, reg, &access);
}

struct x86_source x86_read(struct lifter *lifter, unsigned operand, unsigned spare)
{
    const ZydisDecodedOperand *source = &lifter->operands[operand];
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct x86_source){UOP_ZERO, source->imm.value.u};
    if (source->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        x86_emit_at_operand(lifter, UOP_LOAD, source->size / 8, spare, operand);
        return (struct x86_source){spare, 0};
    }
    unsigned reg = x86_scalar_register(source->reg.value);
    if (!is_high_byte(source->reg.value))
        return (struct x86_source){reg, 0};
    lifted_emit(lifter->out, UOP_SHIFT_RIGHT, 2, spare, reg, UOP_ZERO, 8);
    return (struct x86_source){spare, 0};
}

unsigned x86_read_register(struct lifter *lifter, unsigned operand, unsigned spare)
{
    struct x86_source source = x86_read(lifter, operand, spare);
    if (!source.imm)
        return source.reg;
    lifted_emit(lifter->out, UOP_ADDRESS, 8, spare, UOP_ZERO, UOP_ZERO, source.imm);
    return spare;
}

unsigned x86_destination(const struct lifter *lifter, unsigned operand, unsigned spare)
{
    const ZydisDecodedOperand *target = &lifter->operands[operand];
    bool whole = target->type == ZYDIS_OPERAND_TYPE_REGISTER && target->size >= 32;
    return whole ? x86_scalar_register(target->reg.value) : spare;
}

void x86_write(struct lifter *lifter, unsigned operand, unsigned reg)
{
    const ZydisDecodedOperand *target = &lifter->operands[operand];
    struct lifted *out = lifter->out;
    unsigned size = target->size / 8;
    if (target->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        x86_emit_at_operand(lifter, UOP_STORE, size, reg, operand);
        return;
    }
    unsigned whole = x86_scalar_register(target->reg.value);
    if (size >= 4) {
        if (reg != whole)
            lifted_emit(out, UOP_ADDRESS, size, whole, reg, UOP_ZERO, 0);
        return;
    }
    /* A write of one or two bytes leaves the rest of the register alone. */
    unsigned shift = is_high_byte(target->reg.value) ? 8 : 0;
    const struct uop *last = out->uop_count ? &out->uops[out->uop_count - 1] : NULL;
    if (!last || last->code == UOP_STORE || last->dst != reg || last->size != size ||
        reg == whole) {
        lifted_emit(out, UOP_ADDRESS, size, UOP_T0, reg, UOP_ZERO, 0);
        reg = UOP_T0;
    }
    lifted_emit(out, UOP_AND, 8, whole, whole, UOP_ZERO, ~(uop_size_mask(size) << shift));
    lifted_emit(out, UOP_ADDRESS, 8, whole, whole, reg, 0)->shift = shift;
}
