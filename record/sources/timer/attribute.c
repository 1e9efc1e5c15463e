#include "record/sources/timer/attribute.h"

#include "record/sources/timer/first_round.h"
#include "record/sources/timer/next_execution.h"
#include "record/sources/timer/replay.h"

enum {
    MOST_BEFORE_FENCE = 4, /* Instructions between a store and the fence that waits for it. */
};

struct tick_context {
    const struct code *code;
    const struct tick *tick;
    unsigned ops;
    struct uop_machine *machine;
};

/* NULL if there is none. The return address that a call or return moves does not count. */
static const struct lifted_access *choose_access(const struct lifted *lifted, unsigned ops)
{
    if (!lifted->access_count || lifted->flow == FLOW_CALL || lifted->flow == FLOW_RETURN)
        return NULL;
    const struct lifted_access *last = &lifted->accesses[lifted->access_count - 1];
    return ops == OP_STORE && last->op == OP_STORE ? last : &lifted->accesses[0];
}

/* A comparison of memory with a register, not at a fixed address: the kind that Intel fuses. */
static bool can_fuse_with_branch(const struct lifted *lifted)
{
    const struct lifted_access *access = &lifted->accesses[0];
    if (lifted->flow != FLOW_NEXT || lifted->access_count != 1 || access->op != OP_LOAD ||
        access->writes || (access->base == UOP_ZERO && access->index == UOP_ZERO))
        return false;
    for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++) {
        if (op->code >= UOP_ADD && op->code <= UOP_AND && op->flags)
            return op->b != UOP_ZERO;
    }
    return false;
}

/*
 * The access to blame if `last` was the instruction that ran just before the tick. Some processors
 * fuse a comparison with the branch after it, so a tick after the branch belongs to the comparison.
 * A tick seen on the branch itself proves that this pair is not fused.
 */
static struct arrival describe_arrival(const struct tick_context *context, uint64_t last)
{
    struct arrival arrival = {.last = last};
    const struct lifted *lifted = code_lift(context->code, last);
    uint64_t before;
    if (lifted && lifted->flow == FLOW_BRANCH && !code_has_had_tick(context->code, last) &&
        code_only_predecessor(context->code, last, &before)) {
        lifted = code_lift(context->code, before);
        if (lifted && !can_fuse_with_branch(lifted))
            return arrival;
    }
    const struct lifted_access *access = lifted ? choose_access(lifted, context->ops) : NULL;
    if (access) {
        arrival.access_ip = lifted->address;
        arrival.access = *access;
    }
    return arrival;
}

/* A jump through a register leaves its target there. The machine holds the tick's registers. */
static bool may_have_jumped_here(const struct tick_context *context)
{
    const struct uop_machine *machine = context->machine;
    uint64_t registers = context->code->outline->jump_registers & machine->known;
    for (; registers; registers &= registers - 1) {
        if (machine->registers[__builtin_ctzll(registers)] == context->tick->ip)
            return true;
    }
    return false;
}

/* Picks the one predecessor that the registers allow, or finds that none is an access. */
static enum skip_reason find_arrival(const struct tick_context *context, struct arrival *found)
{
    struct predecessors ways;
    code_predecessors(context->code, context->tick->ip, &ways);
    bool jumped = may_have_jumped_here(context);
    if (ways.incomplete)
        return jumped && !ways.count ? SKIP_NO_ACCESS : SKIP_UNKNOWN_ACCESS;

    struct arrival arrivals[CODE_MOST_WAYS_IN];
    bool any_access = false;
    for (unsigned i = 0; i < ways.count; i++) {
        arrivals[i] = describe_arrival(context, ways.from[i]);
        any_access |= arrivals[i].access_ip != 0;
    }
    if (!any_access)
        return SKIP_NO_ACCESS;

    if (is_first_round(context->code, context->tick, &ways, context->machine))
        ways.count = 1;

    bool certain = ways.count == 1 && !jumped && !context->code->outline->jumps_through_memory;
    unsigned possible = jumped;
    *found = (struct arrival){0};
    for (unsigned i = 0; i < ways.count; i++) {
        uint64_t address;
        if (!certain && replay_arrival(context->code, context->tick, &arrivals[i], context->machine,
                                       &address) == REPLAY_IMPOSSIBLE)
            continue;
        if (possible++ && (found->access_ip || arrivals[i].access_ip))
            return SKIP_UNKNOWN_ACCESS;
        *found = arrivals[i];
    }
    if (!possible)
        return SKIP_UNKNOWN_ACCESS;
    return found->access_ip ? SKIP_NONE : SKIP_NO_ACCESS;
}

/* Ticks that fell due while interrupts were masked say nothing of the place where they land. */
static bool follows_unmasking(const struct code *code, uint64_t ip)
{
    if (!code->set->unmasks_interrupts)
        return false;
    const uint8_t *bytes = code->span.bytes + (ip - code->span.start);
    struct predecessors ways;
    code_predecessors(code, ip, &ways);
    for (unsigned i = 0; i < ways.count; i++) {
        if (code->set->unmasks_interrupts(code->span.bytes + (ways.from[i] - code->span.start)))
            return true;
    }
    return code->set->unmasks_interrupts(bytes);
}

static enum addr_origin recover_address(const struct tick_context *context,
                                        const struct arrival *arrival, struct attribution *result)
{
    const struct lifted_access *access = &arrival->access;
    uint64_t inputs = UOP_BIT(access->base) | UOP_BIT(access->index);
    const struct lifted *lifted = code_lift(context->code, arrival->access_ip);

    /* A string instruction that has finished leaves its pointer just past the last element. */
    if (access->repeated || access->no_address || !(lifted_written_registers(lifted) & inputs)) {
        tick_load(context->tick, context->code->set, context->machine);
        if (!lifted_access_address(access, context->machine, &result->address))
            return ADDR_UNKNOWN;
        result->address -= access->repeated ? access->size : 0;
        return ADDR_SAMPLED;
    }
    if (replay_arrival(context->code, context->tick, arrival, context->machine, &result->address) ==
        REPLAY_HAS_ADDRESS)
        return ADDR_SAMPLED;
    if (find_next_execution(context->code, context->tick, arrival, context->machine, &result->ip,
                            &result->address))
        return ADDR_NEXT_EXECUTION;
    return ADDR_UNKNOWN;
}

/* A locked addition of 0 to the stack, which Java and gcc use as a fence on x86. */
static bool is_fence(const struct code *code, const struct arrival *arrival)
{
    if (!arrival->access.locked || arrival->access.base != code->set->stack_pointer)
        return false;
    const struct lifted *lifted = code_lift(code, arrival->access_ip);
    for (const struct uop *op = lifted->uops; op < lifted->uops + lifted->uop_count; op++)
        if ((op->code == UOP_ADD || op->code == UOP_OR) && op->b == UOP_ZERO && !op->imm)
            return true;
    return false;
}

/* A fence waits for the store before it. Together they do what a locked exchange does. */
static bool blame_fenced_store(const struct tick_context *context, uint64_t fence,
                               struct attribution *result)
{
    uint64_t written = 0, at = fence;
    for (unsigned count = 0;
         count < MOST_BEFORE_FENCE && code_only_predecessor(context->code, at, &at); count++) {
        const struct lifted *lifted = code_lift(context->code, at);
        if (!lifted || lifted->flow != FLOW_NEXT)
            return false;
        written |= lifted_written_registers(lifted);
        const struct lifted_access *store = &lifted->accesses[0];
        if (!lifted->access_count || store->op != OP_STORE)
            continue;
        tick_load(context->tick, context->code->set, context->machine);
        if (written & (UOP_BIT(store->base) | UOP_BIT(store->index)) ||
            !lifted_access_address(store, context->machine, &result->address))
            return false;
        result->ip = at;
        result->access = *store;
        result->access.locked = true;
        result->origin = ADDR_SAMPLED;
        return true;
    }
    return false;
}

static enum skip_reason blame_predecessor(const struct tick_context *context,
                                          struct attribution *result)
{
    struct arrival arrival;
    enum skip_reason reason = find_arrival(context, &arrival);
    if (reason != SKIP_NONE)
        return reason;
    if (context->tick->in_kernel && follows_unmasking(context->code, arrival.access_ip))
        return SKIP_UNKNOWN_ACCESS;
    if (is_fence(context->code, &arrival) && blame_fenced_store(context, arrival.access_ip, result))
        return SKIP_NONE;
    result->ip = arrival.access_ip;
    result->access = arrival.access;
    result->origin = recover_address(context, &arrival, result);
    return SKIP_NONE;
}

/* The instruction has yet to finish, so the registers are those that it uses. */
static enum skip_reason blame_current(const struct tick_context *context,
                                      const struct lifted *lifted, struct attribution *result)
{
    const struct lifted_access *access = choose_access(lifted, context->ops);
    if (!access)
        return SKIP_NO_ACCESS;
    result->ip = lifted->address;
    result->access = *access;
    if (lifted_access_address(access, context->machine, &result->address))
        result->origin = ADDR_SAMPLED;
    return SKIP_NONE;
}

enum skip_reason attribute_tick(const struct code *code, const struct tick *tick, unsigned ops,
                                struct uop_machine *machine, struct attribution *result)
{
    const struct tick_context context = {
        .code = code, .tick = tick, .ops = ops, .machine = machine};
    const struct instruction_set *set = code->set;
    const struct lifted *current = code_lift(code, tick->ip);
    if (!current)
        return SKIP_UNKNOWN_ACCESS;
    code_note_tick(code, tick->ip);
    tick_load(tick, set, machine);
    *result = (struct attribution){.origin = ADDR_UNKNOWN};

    bool under_way = set->skid == SKID_NONE ||
                     (current->access_count && current->accesses[0].repeated) ||
                     (set->was_interrupted && set->was_interrupted(&tick->registers));
    enum skip_reason reason =
        under_way ? blame_current(&context, current, result) : blame_predecessor(&context, result);
    result->address =
        (uint64_t)((int64_t)(result->address << set->address_tag_bits) >> set->address_tag_bits);
    return reason;
}

bool attribute_to_prefetch(const struct code *code, const struct tick *tick,
                           struct uop_machine *machine, uint64_t *ip, uint64_t *address)
{
    uint64_t before;
    const struct lifted *lifted =
        code_only_predecessor(code, tick->ip, &before) ? code_lift(code, before) : NULL;
    const struct uop *op = lifted ? lifted_prefetch(lifted) : NULL;
    if (!op)
        return false;
    const struct lifted_access access = {.base = op->a,
                                         .index = op->b,
                                         .shift = op->shift,
                                         .displacement = op->imm,
                                         .segment = UOP_ZERO};
    tick_load(tick, code->set, machine);
    if (!lifted_access_address(&access, machine, address))
        return false;
    *ip = before;
    return true;
}
