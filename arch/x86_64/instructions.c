/* x86-64 as the timer source sees it. */
#include "arch/instructions.h"

#include <glib.h>

#include "arch/conventions.h"
#include "arch/x86_64/lift.h"

/* perf's register bits. */
enum {
    PERF_FLAGS = 9,
    PERF_R8 = 16,
    PERF_AX_TO_FLAGS = 0x3ff,
    PERF_R8_TO_R15 = 0xff0000,
};

enum {
    DIRECTION_FLAG = 1 << 10,
    RESUME_FLAG = 1 << 16,
    OPCODE_POPF = 0x9d,
    OPCODE_STI = 0xfb,
};

static void load_registers(const struct register_set *registers, struct uop_machine *machine)
{
    static const uint8_t in_perf_order[] = {X86_AX, X86_BX, X86_CX, X86_DX,
                                            X86_SI, X86_DI, X86_BP, X86_SP};
    uint64_t value;
    for (unsigned i = 0; i < G_N_ELEMENTS(in_perf_order); i++) {
        if (register_set_get(registers, i, &value))
            uop_set(machine, in_perf_order[i], registers->is_32_bit ? (uint32_t)value : value);
        if (register_set_get(registers, PERF_R8 + i, &value))
            uop_set(machine, X86_R8 + i, value);
    }
    if (!register_set_get(registers, PERF_FLAGS, &value))
        return;
    x86_set_flags(machine, value);
    /* The lifter takes string instructions to run upwards. */
    if (value & DIRECTION_FLAG)
        machine->known &= ~(UOP_BIT(X86_SI) | UOP_BIT(X86_DI));
}

/* A fault sets the resume flag, which stays until the instruction has run again. */
static bool was_interrupted(const struct register_set *registers)
{
    uint64_t flags;
    return register_set_get(registers, PERF_FLAGS, &flags) && flags & RESUME_FLAG;
}

static bool unmasks_interrupts(const uint8_t *code)
{
    return *code == OPCODE_STI || *code == OPCODE_POPF;
}

static const uint8_t in_dwarf_order[] = {
    X86_AX, X86_DX,     X86_CX,     X86_BX,     X86_SI,     X86_DI,     X86_BP,     X86_SP,
    X86_R8, X86_R8 + 1, X86_R8 + 2, X86_R8 + 3, X86_R8 + 4, X86_R8 + 5, X86_R8 + 6, X86_R8 + 7,
};

/* From Go's abi-internal.md. */
static const uint8_t go_arguments[] = {X86_AX, X86_BX,     X86_CX,     X86_DI,    X86_SI,
                                       X86_R8, X86_R8 + 1, X86_R8 + 2, X86_R8 + 3};

/* From the System V x86-64 psABI. */
static const struct conventions conventions = {
    .instructions = &x86_64_instructions,
    .general_registers = sizeof(in_dwarf_order),
    .from_dwarf = in_dwarf_order,
    .result = X86_AX,
    .second_result = X86_DX,
    .first_argument = X86_DI,
    .pushed_by_call = 8,
    .own_address = UOP_SINK,
    .table_pointer = UOP_SINK,
    .preserved = 1 << X86_BX | 1 << X86_SP | 1 << X86_BP | 0xf << (X86_R8 + 4),
    .go_arguments = go_arguments,
    .go_argument_count = sizeof(go_arguments),
};

const struct instruction_set x86_64_instructions = {
    .conventions = &conventions,
    .skid = SKID_ONE_INSTRUCTION, /* Measured on real processors. */
    .sampled_registers = PERF_AX_TO_FLAGS | PERF_R8_TO_R15,
    .stack_pointer = X86_SP,
    .thread_pointer = X86_FS_BASE,
    .alignment = 1,
    .lift = x86_lift,
    .load_registers = load_registers,
    .was_interrupted = was_interrupted,
    .fault_register = PERF_FLAGS,
    .unmasks_interrupts = unmasks_interrupts,
};
