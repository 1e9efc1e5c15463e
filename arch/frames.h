/* The registers that lead from a stack frame to its caller's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct frame_register {
    uint8_t perf_bit;
    uint8_t dwarf_number;
};

struct frame_registers {
    const char *arch;
    uint8_t ip_bit;
    struct frame_register stack, frame;
    bool has_link;
    struct frame_register link; /* Holds a leaf function's return address. */
    /* The frame pointer points to its own saved value, and the kernel follows that chain. */
    bool chains_frame_pointers;
    uint64_t address_mask; /* Takes pointer authentication codes off return addresses. */
};

/* NULL for an architecture whose stacks cannot be unwound. */
const struct frame_registers *frame_registers_of(const char *arch_name);

/* As sample_regs_user. */
uint64_t frame_registers_mask(const struct frame_registers *registers);
