#include "record/symbols/stacks/stacks.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "record/symbols/stacks/unwind.h"
#include "util/row_ids.h"

enum {
    MOST_FRAMES = 512,
};

struct stacks {
    struct names *names;
    struct writer *writer;
    struct unwinder *unwinder;
    struct row_ids frames; /* The caller's id and the instruction's. */

    /* The sample in hand. */
    struct process *process;
    uint32_t instructions[MOST_FRAMES]; /* The innermost first. */
    unsigned depth;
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
    interner_init(&stacks->frames.interner, 1);
    writer_set_meta(writer, "call_chains", sql_int(1));
    return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
    if (!stacks)
        return;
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
static bool push(struct stacks *stacks, enum cpu_mode mode, uint64_t address)
{
    const struct map *map = mode == MODE_USER ? process_find_map(stacks->process, address) : NULL;
    if (stacks->depth == MOST_FRAMES ||
        (mode == MODE_USER && !(map && map->protection & PROT_EXEC)))
        return false;
    stacks->instructions[stacks->depth++] =
        names_locate_address(stacks->names, stacks->process, mode, address).instruction_id;
    return true;
}

/* A return address is after its call, perhaps on another line or in the next function. */
static void push_callers(struct stacks *stacks, enum cpu_mode mode, struct chain_part part)
{
    for (uint32_t at = 1; at < part.length; at++)
        /* POWER's kernel leaves a zero where a frame has no return address yet. */
        if (part.addresses[at] && !push(stacks, mode, part.addresses[at] - 1))
            return;
}

/*
 * A function that has set up no frame, as is usual for a leaf and in libc, hides its caller from
 * the kernel. Unwinding finds the callers up to the frame at which the kernel's chain starts.
 */
static void push_hidden_callers(struct stacks *stacks, struct unwinding *unwinding,
                                struct chain_part part)
{
    while (!unwinding_meets_chain(unwinding)) {
        if (!unwinding_step(unwinding) || !push(stacks, MODE_USER, unwinding->frame.ip)) {
            /* With the register put to another use, what the kernel found is of no account. */
            if (!unwinding->frame.has_fp || unwinding->frame.fp != unwinding->first.fp)
                return;
            break;
        }
    }
    push_callers(stacks, MODE_USER, part);
}

static void push_user_side(struct stacks *stacks, const struct arch *arch,
                           const struct record *record)
{
    struct chain_part part = find_part(&record->sample, (uint64_t)PERF_CONTEXT_USER);
    struct unwinding unwinding;
    bool unwinds = unwinding_begin(&unwinding, stacks->unwinder, frame_registers_of(arch->name),
                                   stacks->process, &record->sample);
    if (!unwinds && !part.length)
        return;
    if (record->mode == MODE_KERNEL &&
        !push(stacks, MODE_USER, part.length ? part.addresses[0] : unwinding.frame.ip))
        return;
    if (!part.length)
        while (unwinding_step(&unwinding) && push(stacks, MODE_USER, unwinding.frame.ip))
            continue;
    else if (unwinds && unwinding.registers->chains_frame_pointers)
        push_hidden_callers(stacks, &unwinding, part);
    else
        push_callers(stacks, MODE_USER, part);
}

uint32_t stacks_add(struct stacks *stacks, const struct arch *arch, struct process *process,
                    const struct record *record)
{
    stacks->process = process;
    stacks->depth = 0;
    if (record->mode == MODE_KERNEL)
        push_callers(stacks, MODE_KERNEL,
                     find_part(&record->sample, (uint64_t)PERF_CONTEXT_KERNEL));
    if (record->mode == MODE_KERNEL || record->mode == MODE_USER)
        push_user_side(stacks, arch, record);

    uint32_t id = 0;
    while (stacks->depth) {
        uint32_t caller = id, instruction = stacks->instructions[--stacks->depth];
        bool added;
        id = row_ids_add(&stacks->frames, &(uint64_t){(uint64_t)caller << 32 | instruction}, 1,
                         &added);
        if (added)
            WRITER_RUN(stacks->writer, "INSERT INTO raw_frame VALUES (?, ?, ?)", sql_int(id),
                       sql_nonzero(caller), sql_int(instruction));
    }
    return id;
}
