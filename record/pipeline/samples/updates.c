#include "record/pipeline/samples/updates.h"

#include <string.h>

#include "util/intern.h"

enum {
    /* In instructions. Unoptimised code works the address out once for each access. */
    BEFORE_LOAD = 12,
    AFTER_LOAD = 16,
    /* Earlier instructions are found by decoding from the function's start. */
    FURTHEST_FROM_START = 4096,
};

bool lift_in_function(const struct instruction_set *set, const struct code_span *function,
                      uint64_t ip, struct lifted *lifted)
{
    uint64_t offset = ip - function->start;
    return offset < function->size &&
           set->lift(function->bytes + offset, function->size - offset, ip, false, lifted);
}

/* Returns false at a branch. */
static bool lift_next(const struct instruction_set *set, const struct code_span *function,
                      struct lifted *lifted)
{
    return lifted->flow == FLOW_NEXT &&
           lift_in_function(set, function, lifted->address + lifted->length, lifted);
}

/* Where the last few instructions that lead straight to `ip` start; `ip` if that is unknown. */
static uint64_t find_lead_in(const struct instruction_set *set, const struct code_span *function,
                             uint64_t ip)
{
    uint64_t recent[BEFORE_LOAD], count = 0, at = function->start;
    if (ip - at > FURTHEST_FROM_START)
        return ip;
    for (struct lifted lifted; at < ip && lift_in_function(set, function, at, &lifted);
         at += lifted.length) {
        recent[count % BEFORE_LOAD] = at;
        count = lifted.flow == FLOW_NEXT ? count + 1 : 0;
    }
    return at != ip || !count ? ip : recent[count < BEFORE_LOAD ? 0 : count % BEFORE_LOAD];
}

static uint64_t scramble(uint64_t number)
{
    return (uint64_t)interner_hash(&number, 1) << 12;
}

static bool read_scrambled(void *context G_GNUC_UNUSED, uint64_t address, void *buffer, size_t size)
{
    memcpy(buffer, &(uint64_t){scramble(address) | scramble(~address) >> 32}, size);
    return true;
}

/* Compares the addresses on arbitrary register and memory values, so equal means always equal. */
static bool always_meet(const struct instruction_set *set, const struct code_span *function,
                        uint64_t start, uint64_t load_ip, uint64_t store_ip)
{
    g_autofree struct uop_machine *machine = g_new(struct uop_machine, 1);
    uop_reset(machine, start);
    for (unsigned number = 0; number < UOP_ZERO; number++)
        uop_set(machine, number, scramble(number + 1));

    struct lifted lifted;
    uint64_t loaded = 0, stored = 0;
    for (bool more = lift_in_function(set, function, start, &lifted); more;
         more = lift_next(set, function, &lifted)) {
        if (lifted.address == store_ip)
            return lifted_access_address(lifted.accesses, machine, &stored) && stored == loaded;
        if (lifted.address == load_ip && !lifted_access_address(lifted.accesses, machine, &loaded))
            return false;
        lifted_run(&lifted, machine, &(struct uop_memory){.read = read_scrambled});
    }
    return false;
}

bool is_update(const struct instruction_set *set, const struct code_span *function,
               const struct lifted *load)
{
    const struct lifted_access *loaded = load->accesses;
    if (loaded->op != OP_LOAD || loaded->writes)
        return loaded->op == OP_LOAD;
    struct lifted next = *load;
    for (int step = 0; step < AFTER_LOAD && lift_next(set, function, &next); step++) {
        const struct lifted_access *stored = next.accesses;
        if (next.access_count && stored->op == OP_STORE && stored->size == loaded->size &&
            stored->displacement == loaded->displacement &&
            (always_meet(set, function, load->address, load->address, next.address) ||
             always_meet(set, function, find_lead_in(set, function, load->address), load->address,
                         next.address)))
            return true;
    }
    return false;
}
