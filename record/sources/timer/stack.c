#include "record/sources/timer/stack.h"

void known_stack_load(struct known_stack *stack, const struct code *code, const struct tick *tick,
                      struct uop_machine *machine)
{
    const struct saved_arguments *arguments = code->arguments;
    stack->copy = tick_load(tick, code->set, machine);
    stack->slot_count = 0;

    uint64_t frame, value;
    if (!arguments->count || tick->ip - code->span.start < arguments->from ||
        !uop_get(machine, arguments->frame_register, &frame))
        return;
    const struct lifted *next = code_lift(code, tick->ip);
    if (!next || next->flow == FLOW_RETURN || next->flow == FLOW_TRAP)
        return;
    for (unsigned i = 0; i < arguments->count; i++) {
        const struct saved_argument *slot = &arguments->slots[i];
        if (!uop_get(machine, slot->reg, &value))
            continue;
        stack->values[i] = GUINT64_TO_LE(value);
        stack->slots[stack->slot_count++] = (struct stack_copy){
            frame + slot->offset, (const uint8_t *)&stack->values[i], slot->size};
    }
}

bool known_stack_read(void *context, uint64_t address, void *buffer, size_t size)
{
    struct known_stack *stack = context;
    if (stack_copy_read(&stack->copy, address, buffer, size))
        return true;
    for (unsigned i = 0; i < stack->slot_count; i++)
        if (stack_copy_read(&stack->slots[i], address, buffer, size))
            return true;
    return false;
}
