#include "record/sources/timer/next_execution.h"

#include "record/sources/timer/stack.h"

enum {
    MOST_INSTRUCTIONS = 96,
    /* How far from the stack pointer a function's own variables are looked for. */
    FRAME_BELOW = 512,
    FRAME_ABOVE = 64 << 10,
    NULL_PAGE = 4096,
};

/* Whether the instruction loads the same field as `model`, through one of the `pointers`. */
static bool is_hop(const struct lifted *lifted, const struct lifted_access *model,
                   uint64_t pointers)
{
    const struct lifted_access *access = &lifted->accesses[0];
    return lifted->access_count == 1 && access->op == OP_LOAD && access->size == model->size &&
           access->displacement == model->displacement && access->shift == model->shift &&
           (UOP_BIT(access->base) | UOP_BIT(access->index)) & pointers;
}

/* Whether it moves or widens one of the registers. */
static bool copies_from(const struct lifted *lifted, uint64_t registers)
{
    const struct uop *op = lifted->uops;
    return lifted->uop_count == 1 && UOP_BIT(op->a) & registers &&
           (op->code == UOP_SIGN_EXTEND ||
            (op->code == UOP_ADDRESS && op->b == UOP_ZERO && !op->imm));
}

/*
 * An unrolled pointer chase is a cycle of similar loads, each through the result of the last.
 * Returns the load that follows the arrival's in such a cycle, or else the arrival's own.
 */
static uint64_t next_unrolled_copy(const struct code *code, const struct loop *loop,
                                   const struct arrival *arrival)
{
    uint64_t ip = arrival->access_ip, first_hop = 0, pointers = 0;
    for (unsigned i = 0; i < MOST_INSTRUCTIONS; i++) {
        const struct lifted *lifted = code_lift(code, ip);
        if (!lifted)
            break;
        if (i == 0) {
            pointers = lifted_written_registers(lifted);
        } else if (is_hop(lifted, &arrival->access, pointers)) {
            first_hop = first_hop ? first_hop : ip;
            if (ip == arrival->access_ip)
                return first_hop;
            pointers = lifted_written_registers(lifted);
        } else if (copies_from(lifted, pointers)) {
            pointers |= lifted_written_registers(lifted);
        } else {
            pointers &= ~lifted_written_registers(lifted);
        }
        if (!pointers)
            break;
        if (lifted->flow == FLOW_NEXT)
            ip += lifted->length;
        else if (lifted->flow == FLOW_BRANCH)
            ip = loop_way_round(loop, lifted);
        else
            ip = lifted->flow == FLOW_JUMP ? lifted->target : 0;
    }
    return arrival->access_ip;
}

/* Whether the instruction reads anything but local and global variables. */
static bool reads_through_pointer(const struct lifted *lifted, const struct uop_machine *machine,
                                  const struct stack_copy *stack)
{
    for (unsigned i = 0; i < lifted->access_count; i++) {
        const struct lifted_access *access = &lifted->accesses[i];
        uint64_t address;
        if (access->op != OP_LOAD || (access->base == UOP_ZERO && access->index == UOP_ZERO))
            continue;
        if (access->index != UOP_ZERO || !lifted_access_address(access, machine, &address) ||
            address - stack->address + FRAME_BELOW > FRAME_BELOW + FRAME_ABOVE)
            return true;
    }
    return false;
}

bool find_next_execution(const struct code *code, const struct tick *tick,
                         const struct arrival *arrival, struct uop_machine *machine, uint64_t *ip,
                         uint64_t *address)
{
    struct loop loop;
    if (!code_find_loop(code, arrival->access_ip, &loop))
        return false;
    uint64_t goal = next_unrolled_copy(code, &loop, arrival);

    struct known_stack stack;
    known_stack_load(&stack, code, tick, machine);
    const struct uop_memory memory = {.read = known_stack_read, .context = &stack};
    bool saw_data = false;
    for (unsigned i = 0; i < MOST_INSTRUCTIONS; i++) {
        const struct lifted *lifted = code_lift(code, machine->ip);
        if (!lifted || lifted->flow == FLOW_CALL || lifted->flow == FLOW_RETURN)
            return false;
        if (machine->ip == goal) {
            const struct lifted_access *access =
                goal == arrival->access_ip ? &arrival->access : &lifted->accesses[0];
            /* A null pointer ends its list, whatever was assumed of the loop's exit. */
            if (!lifted_access_address(access, machine, address) || *address < NULL_PAGE)
                return false;
            *ip = goal;
            return true;
        }
        saw_data |= reads_through_pointer(lifted, machine, &stack.copy);
        if (lifted_run(lifted, machine, &memory))
            continue;
        /*
         * If the loop's counter is unknown, as in unoptimised code, assume another iteration. Do
         * not for a search, whose exit depends on loaded data.
         */
        if (lifted->flow != FLOW_BRANCH || saw_data || !loop_contains(&loop, lifted->address))
            return false;
        machine->ip = loop_way_round(&loop, lifted);
    }
    return false;
}
