/* What the parts of the x86 lifter share: the decoded instruction, and access to its operands. */
#pragma once /* Private to this folder. */

#include <Zydis/Zydis.h>

#include "arch/x86_64/lift.h"

struct lifter {
    struct lifted *out;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    unsigned size;       /* Of the first operand, in bytes. */
    unsigned stack_size; /* Of the stack pointer. */
};

/* A source operand as micro-ops take it: register + imm. */
struct x86_source {
    unsigned reg;
    uint64_t imm;
};

/* The machine's register that holds a general or mask register; UOP_SINK for any other. */
unsigned x86_scalar_register(ZydisRegister reg);

/* The address of a memory operand. The rest of the access is left clear. */
struct lifted_access x86_operand_address(const struct lifter *lifter,
                                         const ZydisDecodedOperand *operand);

/* Emits a micro-op that takes an ADDRESS. May use UOP_T0. */
struct uop *x86_emit_at(struct lifter *lifter, enum uop_code code, unsigned size, unsigned reg,
                        const struct lifted_access *access);

/* The same, at an operand's address. */
struct uop *x86_emit_at_operand(struct lifter *lifter, enum uop_code code, unsigned size,
                                unsigned reg, unsigned operand);

/* Fetches an operand, into `spare` if need be. Bits above the operand's size are arbitrary. */
struct x86_source x86_read(struct lifter *lifter, unsigned operand, unsigned spare);
unsigned x86_read_register(struct lifter *lifter, unsigned operand, unsigned spare);

/* Where to compute an operand's new value: in place if possible, else in `spare`. */
unsigned x86_destination(const struct lifter *lifter, unsigned operand, unsigned spare);

/* Completes the write of `reg` to an operand. May use UOP_T0. */
void x86_write(struct lifter *lifter, unsigned operand, unsigned reg);

/* The condition of a jcc, setcc or cmovcc. */
static inline enum uop_condition x86_condition(const struct lifter *lifter)
{
    return lifter->instruction.opcode & 15;
}

/* Whether it loads the vector registers wholesale, which the decoder's operands do not show. */
bool x86_restores_state(const ZydisDecodedInstruction *instruction);

/*
 * Each lifts one family, or emits nothing and returns false. They may leave out flags and
 * registers that they cannot compute: what the instruction changes besides is made unknown.
 */
bool x86_lift_integer(struct lifter *lifter);
bool x86_lift_control(struct lifter *lifter);
bool x86_lift_vector(struct lifter *lifter);

/* Makes unknown the vectors that an instruction which is not understood writes. */
void x86_forget_vectors(struct lifter *lifter);
