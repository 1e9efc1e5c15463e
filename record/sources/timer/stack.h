/* What a tick shows of the stack: the kernel's copy, and arguments that are still in registers. */
#pragma once /* Private to this folder. */

#include "record/sources/timer/code.h"
#include "record/sources/timer/tick.h"

struct known_stack {
    struct stack_copy copy;
    uint64_t values[MOST_SAVED_ARGUMENTS]; /* Little-endian. */
    struct stack_copy slots[MOST_SAVED_ARGUMENTS];
    unsigned slot_count;
};

/* Puts the machine in the tick's state too. */
void known_stack_load(struct known_stack *stack, const struct code *code, const struct tick *tick,
                      struct uop_machine *machine);

/* A uop_memory reader over a struct known_stack. */
bool known_stack_read(void *context, uint64_t address, void *buffer, size_t size);
