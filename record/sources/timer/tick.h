/* A thread's state at a clock tick. */
#pragma once /* Private to this folder. */

#include <string.h>

#include "arch/instructions.h"

struct tick {
    uint64_t ip; /* Of the next instruction to run. */
    struct register_set registers;
    uint64_t thread_pointer; /* 0 if unknown. */
    const uint8_t *stack;    /* A copy of the memory from the stack pointer upwards. */
    uint32_t stack_size;
    bool in_kernel;
};

/* The part of memory that came with a tick. */
struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    uint32_t size;
};

/* Puts a machine in the tick's state. Returns the memory that goes with it. */
static inline struct stack_copy
tick_load(const struct tick *tick, const struct instruction_set *set, struct uop_machine *machine)
{
    struct stack_copy stack = {.bytes = tick->stack};
    uop_reset(machine, tick->ip);
    set->load_registers(&tick->registers, machine);
    if (tick->thread_pointer)
        uop_set(machine, set->thread_pointer, tick->thread_pointer);
    if (uop_get(machine, set->stack_pointer, &stack.address))
        stack.size = tick->stack_size;
    return stack;
}

/* A uop_memory reader over a struct stack_copy. */
static inline bool stack_copy_read(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct stack_copy *stack = context;
    uint64_t offset = address - stack->address;
    if (offset >= stack->size || size > stack->size - offset)
        return false;
    memcpy(buffer, stack->bytes + offset, size);
    return true;
}
