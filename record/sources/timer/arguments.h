/*
 * An unoptimised leaf function keeps its arguments below the stack pointer, where the kernel's copy
 * of the stack does not reach. But it stored them there from registers. If nothing in the function
 * can change either the slot or the register, the sampled register is the slot's value.
 */
#pragma once /* Private to this folder. */

#include "arch/outline.h"

enum {
    MOST_SAVED_ARGUMENTS = 8
};

struct saved_argument {
    int32_t offset; /* From the frame register. */
    uint8_t size;
    uint8_t reg;
};

/* These hold before each instruction from offset `from` on, apart from a return. */
struct saved_arguments {
    struct saved_argument slots[MOST_SAVED_ARGUMENTS];
    uint32_t count;
    uint32_t from;
    uint8_t frame_register;
};

void saved_arguments_find(struct saved_arguments *found, const struct outline *outline,
                          const struct instruction_set *set, const uint8_t *bytes, uint32_t size,
                          bool is_32_bit);
