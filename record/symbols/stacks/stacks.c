#include "record/symbols/stacks/stacks.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "record/symbols/stacks/skid.h"
#include "util/row_ids.h"

struct stacks {
    struct names *names;
    struct writer *writer;
    struct unwinder *unwinder;
    struct row_ids frames; /* The caller's id and the instruction's. */
    struct skid *skid;
};

/* The entries of a chain between two of the kernel's markers. The first is no return address. */
struct chain_part {
    const uint64_t *addresses;
    uint32_t length;
};

struct stacks *stacks_create(struct names *names, struct writer *writer)
{
    struct stacks *stacks = g_new0(struct stacks, 1);
    stacks->names = names;
    stacks->writer = writer;
    stacks->unwinder = unwinder_create(names);
    stacks->skid = skid_create(names);
    interner_init(&stacks->frames.interner, 1);
    writer_set_meta(writer, "call_chains", sql_int(1));
    return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
    if (!stacks)
        return;
    skid_destroy(stacks->skid);
    unwinder_destroy(stacks->unwinder);
    interner_deinit(&stacks->frames.interner);
    g_free(stacks);
}

static struct chain_part find_part(const struct sample_record *sample, uint64_t marker)
{
    const uint64_t *at = sample->callchain, *end = at + sample->callchain_length;
    while (at < end && *at++ != marker)
        continue;
    struct chain_part part = {at, 0};
    while (at < end && *at++ < (uint64_t)PERF_CONTEXT_MAX)
        part.length++;
    return part;
}

/* Without frame pointers the kernel follows whatever the register holds: that ends here. */
static bool push(const struct skid_scope *scope, struct frame_list *frames, uint64_t address)
{
    const struct map *map =
        scope->mode == MODE_USER ? process_find_map(scope->process, address) : NULL;
    if (frames->length == FRAME_LIST_ROOM ||
        (scope->mode == MODE_USER && !(map && map->protection & PROT_EXEC)))
        return false;
    frames->addresses[frames->length++] = address;
    return true;
}

/* A return address is after its call, perhaps on another line or in the next function. */
static void push_callers(const struct skid_scope *scope, struct frame_list *frames,
                         struct chain_part part)
{
    for (uint32_t at = 1; at < part.length; at++)
        /* POWER's kernel leaves a zero where a frame has no return address yet. */
        if (part.addresses[at] && !push(scope, frames, part.addresses[at] - 1))
            return;
}

static bool push_step(const struct skid_scope *scope, struct frame_list *frames,
                      struct unwinding *unwinding)
{
    return unwinding_step(unwinding) && push(scope, frames, unwinding->frame.ip);
}

/*
 * A function that has set up no frame, as is usual for a leaf and in libc, hides its caller from
 * the kernel. Unwinding finds the callers up to the frame at which the kernel's chain starts.
 * Returns whether that chain goes on from them.
 */
static bool push_hidden_callers(const struct skid_scope *scope, struct frame_list *frames,
                                struct unwinding *unwinding)
{
    while (!unwinding_meets_chain(unwinding))
        if (!push_step(scope, frames, unwinding))
            /*
             * If the code uses the frame pointer for something else, the kernel's chain is garbage.
             */
            return unwinding->frame.has_fp && unwinding->frame.fp == unwinding->first.fp;
    return true;
}

/* The user side of one sample. */
struct user_stack {
    struct skid_scope scope;
    struct chain_part chain;
    struct unwinding unwinding;
    bool unwinds;
    bool follows_chain; /* Otherwise the chain says no more than where the interrupt came. */
};

/* For registers and a chain of the same moment. */
static void push_user_callers(struct user_stack *user, struct frame_list *frames)
{
    if (!user->follows_chain)
        while (user->unwinds && push_step(&user->scope, frames, &user->unwinding))
            continue;
    else if (!user->unwinds || !user->unwinding.registers->chains_frame_pointers ||
             push_hidden_callers(&user->scope, frames, &user->unwinding))
        push_callers(&user->scope, frames, user->chain);
}

/* Appends the callers of the function at `ip`, from the kernel's chain of a later moment. */
static void push_from_later_chain(struct stacks *stacks, const struct skid_scope *scope,
                                  struct frame_list *frames, struct chain_part chain, uint64_t ip)
{
    struct frame_list later;
    later.length = 0;
    if (!chain.length || !push(scope, &later, chain.addresses[0]))
        return;
    push_callers(scope, &later, chain);
    skid_keep_callers(stacks->skid, scope, ip, &later);
    for (unsigned at = 0; at < later.length; at++)
        push(scope, frames, later.addresses[at]);
}

/* The stack was read later than the registers, when another call may have taken the frame. */
static void check_first_caller(struct stacks *stacks, const struct skid_scope *scope,
                               struct frame_list *frames, uint64_t ip)
{
    if (frames->length && !skid_may_have_called(stacks->skid, scope, frames->addresses[0], ip))
        skid_keep_callers(stacks->skid, scope, ip, frames);
}

/* MOMENT_INTERRUPT. The chain's first entry is the instruction that goes with the registers. */
static void push_by_interrupt(struct stacks *stacks, struct user_stack *user,
                              struct frame_list *frames, uint64_t ip)
{
    if (!user->chain.length) {
        push_user_callers(user, frames);
        check_first_caller(stacks, &user->scope, frames, ip);
    } else if (push(&user->scope, frames, user->chain.addresses[0])) {
        user->unwinding.frame.ip = user->unwinding.first.ip = user->chain.addresses[0];
        push_user_callers(user, frames);
        skid_keep_callers(stacks->skid, &user->scope, ip, frames);
    }
}

/* Unwinds until it meets a return address of the chain, and follows that. False if it never does.
 */
static bool join_chain(struct user_stack *user, struct frame_list *frames)
{
    while (push_step(&user->scope, frames, &user->unwinding)) {
        for (uint32_t at = 1; at < user->chain.length; at++) {
            if (user->chain.addresses[at] - 1 == user->unwinding.frame.ip) {
                push_callers(
                    &user->scope, frames,
                    (struct chain_part){user->chain.addresses + at, user->chain.length - at});
                return true;
            }
        }
    }
    return false;
}

/* MOMENT_RETIRED. The registers are older than the chain. */
static void push_by_retirement(struct stacks *stacks, struct user_stack *user,
                               struct frame_list *frames, uint64_t ip)
{
    if (!user->unwinds) {
        push_from_later_chain(stacks, &user->scope, frames, user->chain, ip);
        return;
    }
    if (!skid_step_over(stacks->skid, &user->scope, &user->unwinding))
        return;
    if (!user->follows_chain)
        push_user_callers(user, frames);
    else if (push_hidden_callers(&user->scope, frames, &user->unwinding) &&
             !join_chain(user, frames))
        push_from_later_chain(stacks, &user->scope, frames, user->chain,
                              frames->length ? frames->addresses[frames->length - 1] : ip);
    check_first_caller(stacks, &user->scope, frames, ip);
}

static void push_user_side(struct stacks *stacks, const struct chain_origin *origin,
                           struct process *process, const struct record *record,
                           struct frame_list *frames)
{
    struct user_stack user = {{origin->arch->instructions, process, MODE_USER},
                              .chain = find_part(&record->sample, (uint64_t)PERF_CONTEXT_USER)};
    user.unwinds =
        unwinding_begin(&user.unwinding, stacks->unwinder, frame_registers_of(origin->arch->name),
                        process, &record->sample);
    user.follows_chain = user.chain.length && !(origin->unwinds_fully && user.unwinds);
    if (!user.unwinds && !user.chain.length)
        return;
    if (record->mode == MODE_KERNEL) {
        /* User registers do not change while the kernel runs, so there is no skid. */
        if (push(&user.scope, frames,
                 user.chain.length ? user.chain.addresses[0] : user.unwinding.frame.ip))
            push_user_callers(&user, frames);
    } else if (origin->moment == MOMENT_INTERRUPT) {
        push_by_interrupt(stacks, &user, frames, record->sample.ip);
    } else if (origin->moment == MOMENT_RETIRED) {
        push_by_retirement(stacks, &user, frames, record->sample.ip);
    } else {
        push_user_callers(&user, frames);
    }
}

static void push_kernel_side(struct stacks *stacks, const struct chain_origin *origin,
                             struct process *process, const struct record *record,
                             struct frame_list *frames)
{
    struct skid_scope scope = {origin->arch->instructions, process, MODE_KERNEL};
    struct chain_part chain = find_part(&record->sample, (uint64_t)PERF_CONTEXT_KERNEL);
    if (origin->moment == MOMENT_SAMPLED)
        push_callers(&scope, frames, chain);
    else
        push_from_later_chain(stacks, &scope, frames, chain, record->sample.ip);
}

/* Extends the path `id` inwards. Returns the new innermost frame. */
static uint32_t store(struct stacks *stacks, struct process *process, enum cpu_mode mode,
                      const struct frame_list *frames, uint32_t id)
{
    for (unsigned at = frames->length; at--;) {
        uint32_t caller = id;
        uint32_t instruction =
            names_locate_address(stacks->names, process, mode, frames->addresses[at])
                .instruction_id;
        bool added;
        id = row_ids_add(&stacks->frames, &(uint64_t){(uint64_t)caller << 32 | instruction}, 1,
                         &added);
        if (added)
            WRITER_RUN(stacks->writer, "INSERT INTO raw_frame VALUES (?, ?, ?)", sql_int(id),
                       sql_nonzero(caller), sql_int(instruction));
    }
    return id;
}

uint32_t stacks_add(struct stacks *stacks, const struct chain_origin *origin,
                    struct process *process, const struct record *record)
{
    struct frame_list user, kernel;
    user.length = kernel.length = 0;
    if (record->mode == MODE_KERNEL)
        push_kernel_side(stacks, origin, process, record, &kernel);
    if (record->mode == MODE_KERNEL || record->mode == MODE_USER)
        push_user_side(stacks, origin, process, record, &user);
    kernel.length = MIN(kernel.length, MOST_FRAMES);
    user.length = MIN(user.length, MOST_FRAMES - kernel.length);
    return store(stacks, process, MODE_KERNEL, &kernel,
                 store(stacks, process, MODE_USER, &user, 0));
}
