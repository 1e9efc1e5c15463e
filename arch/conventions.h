/* What an architecture's ABI says of registers, in the numbers of its micro-ops. */
#pragma once

#include "arch/instructions.h"

enum {
    GENERAL_REGISTER_LIMIT = 32
};

struct conventions {
    const struct instruction_set *instructions;
    uint8_t general_registers; /* They have the lowest numbers, in DWARF and in micro-ops. */
    const uint8_t *from_dwarf; /* NULL if the numbers are the same. */
    uint8_t result;            /* Where a function returns a pointer. */
    uint8_t second_result;
    uint8_t first_argument;
    uint8_t pushed_by_call; /* How far a call leaves the stack pointer below the frame address. */
    uint8_t own_address;    /* Holds a function's address on entry; else UOP_SINK. */
    uint8_t table_pointer;  /* Is the same throughout a binary; else UOP_SINK. */
    uint32_t preserved;     /* The general registers that a call leaves as they were, as a mask. */
    const uint8_t *go_arguments; /* Those of Go's arguments and results, in order; may be NULL. */
    uint8_t go_argument_count;
};

/* NULL if the architecture's instructions are not decoded. */
const struct conventions *conventions_of(const struct arch *arch);

/* UOP_SINK for any but a general register. */
unsigned conventions_register(const struct conventions *conventions, uint64_t dwarf_number);
