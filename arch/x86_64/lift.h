/* Lifts x86 instructions to micro-ops. String instructions are taken to run upwards, as the ABI has
 * it. */
#pragma once

#include "arch/uop/lifted.h"
#include "arch/x86_64/uop_registers.h"

enum {
    X86_LONGEST_INSTRUCTION = 15
};

/* Lifts the instruction at the start of `code`. Returns false if it is invalid or cut short. */
bool x86_lift(const uint8_t *code, size_t size, uint64_t address, bool is_32_bit,
              struct lifted *lifted);
