/*
 * What the timer source needs of an instruction set. To add one: write a lifter to micro-ops
 * (arch/uop/lifted.h), fill this table, and point the architecture's `instructions` at it.
 */
#pragma once

#include "arch/arch.h"
#include "arch/uop/lifted.h"

/* Where a clock interrupt lands when it arrives during a stalled instruction. */
enum tick_skid {
    SKID_NONE,            /* The instruction is abandoned, and the tick lands on it. */
    SKID_ONE_INSTRUCTION, /* The instruction finishes, and the tick lands on its successor. */
};

struct instruction_set {
    const struct conventions *conventions; /* arch/conventions.h */
    enum tick_skid skid;
    uint64_t sampled_registers; /* perf's register bits: all that load_registers reads. */
    uint8_t stack_pointer;      /* A micro-op register. */
    uint8_t thread_pointer;     /* One that samples lack; 0 if there is none. */
    uint8_t alignment;          /* Of instructions, in bytes. */
    uint8_t address_tag_bits;   /* The top bits of a pointer that memory accesses ignore. */

    /* Lifts the instruction at the start of `code`. Returns false if it is invalid or cut short. */
    bool (*lift)(const uint8_t *code, size_t size, uint64_t address, bool is_32_bit,
                 struct lifted *lifted);

    /* Gives a machine, which has just been reset, the registers and flags of a sample. */
    void (*load_registers)(const struct register_set *registers, struct uop_machine *machine);

    /* Optional: an offset other than 0 at which calls enter the function; else 0. */
    unsigned (*second_entry)(const uint8_t *code, size_t size);

    /* Optional: whether the instruction at the sample's ip had begun, and will run again. */
    bool (*was_interrupted)(const struct register_set *registers);

    /* Needed without was_interrupted, and only for instructions of one length. */
    bool (*is_system_call)(const uint8_t *code);
    /* perf's bit of the user register that tells a fault: was_interrupted's, or else the ip. */
    uint8_t fault_register;

    /*
     * Optional: whether the instruction at `code` may end a stretch with interrupts masked, so that
     * a tick from anywhere in that stretch lands after it or after the next instruction.
     */
    bool (*unmasks_interrupts)(const uint8_t *code);
};

extern const struct instruction_set x86_64_instructions;
extern const struct instruction_set aarch64_instructions;
extern const struct instruction_set ppc64le_instructions;
