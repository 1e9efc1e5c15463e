#include "record/sources/timer/replay.h"

#include "record/sources/timer/stack.h"

enum {
    USUAL_STEPS = 12,
    /* Unoptimised code may fetch an array's address long before it has worked out the index. */
    MOST_STEPS = 32,
};

#define ARCH_REGISTERS (UOP_BIT(UOP_ARCH_REGISTERS) - 1)

/* What is known between two instructions. */
struct knowledge {
    uint64_t known;
    uint32_t flags;
    uint32_t known_flags;
    uint64_t registers[UOP_REGISTERS];
};

struct step {
    struct lifted lifted;
    struct knowledge after;
    struct uop_range stored; /* The memory that it changed. */
};

struct history {
    struct step steps[MOST_STEPS]; /* The latest first. */
    unsigned count;
    unsigned running; /* The step that is being run again. */
    struct known_stack stack;
};

static void forget(struct uop_machine *machine, uint64_t registers, unsigned flags)
{
    machine->known &= ~registers | UOP_BIT(UOP_ZERO);
    machine->known_flags &= ~flags;
}

/* A sum or difference that is known gives either operand from the other. */
static void solve_for_operand(struct uop_machine *machine, const struct uop *op, uint64_t result)
{
    uint64_t a, b, mask = uop_size_mask(op->size);
    bool a_known = uop_get(machine, op->a, &a), b_known = uop_get(machine, op->b, &b);
    unsigned shift = op->code == UOP_ADDRESS ? op->shift : 0;
    if (op->code == UOP_ADDRESS || op->code == UOP_ADD) {
        if (b_known && !a_known)
            uop_set(machine, op->a, (result - (b << shift) - op->imm) & mask);
        else if (a_known && !b_known && !shift)
            uop_set(machine, op->b, (result - a - op->imm) & mask);
    } else if (op->code == UOP_SUB && b_known && !a_known) {
        uop_set(machine, op->a, (result + b + op->imm) & mask);
    }
}

/* Takes the registers and flags back to before the instruction, forgetting what it destroyed. */
static void undo(struct uop_machine *machine, const struct lifted *lifted, unsigned word_size)
{
    /* Micro-ops after a branch may not have run. */
    const struct uop *certain_end = lifted->uops, *end = lifted->uops + lifted->uop_count;
    while (certain_end < end &&
           (certain_end->code < UOP_BRANCH || certain_end->code > UOP_BRANCH_NONZERO))
        certain_end++;

    for (const struct uop *op = end; op-- > lifted->uops;) {
        uint64_t result;
        if (op->code == UOP_FORGET) {
            forget(machine, op->imm, op->flags);
        } else if (uop_writes_register(op)) {
            bool known = uop_get(machine, op->dst, &result);
            forget(machine, UOP_BIT(op->dst), op->code >= UOP_ADD ? op->flags | op->flags >> 4 : 0);
            if (known && op < certain_end && op->size == word_size)
                solve_for_operand(machine, op, result);
        }
    }
    forget(machine, ~ARCH_REGISTERS, 0);
}

/* Returns false, and all of memory, if the instruction stores to somewhere unknown. */
static bool find_store(const struct lifted *lifted, const struct uop_machine *before,
                       struct uop_range *stored)
{
    *stored = (struct uop_range){0, 0};
    for (unsigned i = 0; i < lifted->access_count; i++) {
        const struct lifted_access *access = &lifted->accesses[i];
        if (access->op != OP_STORE && !access->writes)
            continue;
        if (access->repeated || !access->size ||
            !lifted_access_address(access, before, &stored->start)) {
            *stored = (struct uop_range){0, UINT64_MAX};
            return false;
        }
        stored->end = stored->start + access->size;
    }
    return true;
}

static void remember(struct knowledge *knowledge, const struct uop_machine *machine)
{
    knowledge->known = machine->known;
    knowledge->flags = machine->flags;
    knowledge->known_flags = machine->known_flags;
    memcpy(knowledge->registers, machine->registers, sizeof knowledge->registers);
}

/* Merges known values into the machine. Returns false if the two disagree. */
static bool reconcile(struct uop_machine *machine, const struct knowledge *knowledge)
{
    for (uint64_t left = knowledge->known & ARCH_REGISTERS; left; left &= left - 1) {
        unsigned reg = __builtin_ctzll(left);
        uint64_t value;
        if (uop_get(machine, reg, &value) && value != knowledge->registers[reg])
            return false;
        uop_set(machine, reg, knowledge->registers[reg]);
    }
    if ((machine->flags ^ knowledge->flags) & machine->known_flags & knowledge->known_flags)
        return false;
    machine->flags =
        (machine->flags & ~knowledge->known_flags) | (knowledge->flags & knowledge->known_flags);
    machine->known_flags |= knowledge->known_flags;
    return true;
}

/* Undoes instructions for as long as each has one predecessor. Leaves the machine before them. */
static void rewind_history(struct history *history, const struct code *code,
                           const struct arrival *arrival, struct uop_machine *machine)
{
    uint64_t ip = arrival->last;
    unsigned most = history->stack.slot_count ? MOST_STEPS : USUAL_STEPS;
    do {
        const struct lifted *lifted = code_lift(code, ip);
        if (!lifted ||
            (lifted->flow != FLOW_NEXT && lifted->flow != FLOW_BRANCH && lifted->flow != FLOW_JUMP))
            return;
        struct step *step = &history->steps[history->count];
        step->lifted = *lifted;
        remember(&step->after, machine);
        undo(machine, lifted, code->is_32_bit ? 4 : 8);
        /* Running an earlier store to an unknown place would only hide the stack. */
        if (!find_store(lifted, machine, &step->stored) && history->count) {
            forget(machine, ARCH_REGISTERS, UOP_ALL_FLAGS);
            reconcile(machine, &step->after);
            return;
        }
        history->count++;
    } while (history->count < most && code_only_predecessor(code, ip, &ip));
}

/* The copy of the stack is from the time of the tick: it serves unless a later step changed it. */
static bool read_unchanged_stack(void *context, uint64_t address, void *buffer, size_t size)
{
    struct history *history = context;
    for (unsigned i = 0; i <= history->running; i++) {
        const struct uop_range *stored = &history->steps[i].stored;
        if (address < stored->end && address + size > stored->start)
            return false;
    }
    return known_stack_read(&history->stack, address, buffer, size);
}

enum replay_result replay_arrival(const struct code *code, const struct tick *tick,
                                  const struct arrival *arrival, struct uop_machine *machine,
                                  uint64_t *address)
{
    struct history history;
    history.count = 0;
    known_stack_load(&history.stack, code, tick, machine);
    rewind_history(&history, code, arrival, machine);

    const struct uop_memory memory = {.read = read_unchanged_stack, .context = &history};
    bool has_address = false;
    for (history.running = history.count; history.running-- > 0;) {
        const struct step *step = &history.steps[history.running];
        uint64_t next_ip = history.running ? step[-1].lifted.address : tick->ip;
        if (step->lifted.address == arrival->access_ip)
            has_address = lifted_access_address(&arrival->access, machine, address);

        if (!lifted_run(&step->lifted, machine, &memory))
            forget(machine, lifted_written_registers(&step->lifted),
                   step->lifted.flow == FLOW_NEXT ? UOP_ALL_FLAGS : 0);
        else if (step->lifted.flow == FLOW_BRANCH && machine->ip != next_ip)
            return REPLAY_IMPOSSIBLE;
        if (!reconcile(machine, &step->after))
            return REPLAY_IMPOSSIBLE;
    }
    return has_address ? REPLAY_HAS_ADDRESS : REPLAY_POSSIBLE;
}
