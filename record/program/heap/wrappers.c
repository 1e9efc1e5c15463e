#include "record/program/heap/wrappers.h"

#include <string.h>

#include "arch/arch.h"
#include "arch/conventions.h"

enum {
    LONGEST_WRAPPER = 512, /* Bytes. */
};

/* Where the allocation's address is, on one path through the function. */
struct allocation_path {
    uint64_t at;
    uint64_t copies;  /* The registers that hold it. */
    uint64_t derived; /* Those too, and the ones that were computed from it. */
    struct uop spill; /* The store that last put it in memory, if its size is not 0. */
};

struct wrapper_search {
    const struct conventions *conventions;
    const struct code_span *function;
    bool visited[LONGEST_WRAPPER];
    bool returns_it;
    bool uses_it;
};

static void execute(struct wrapper_search *search, struct allocation_path *path,
                    const struct uop *op)
{
    bool is_derived = path->derived & (UOP_BIT(op->a) | UOP_BIT(op->b));
    if (op->code == UOP_STORE || op->code == UOP_CLOBBER) {
        search->uses_it |= is_derived;
        if (op->code == UOP_STORE && path->copies & UOP_BIT(op->dst)) {
            search->uses_it |= op->a == UOP_ZERO; /* It goes to a global. */
            path->spill = *op;
        }
    } else if (op->code == UOP_FORGET) {
        path->copies &= ~op->imm;
        path->derived &= ~op->imm;
    } else if (uop_writes_register(op) && op->dst != UOP_SINK) {
        bool is_copy =
            op->code == UOP_LOAD
                ? path->spill.size && op->a == path->spill.a && op->imm == path->spill.imm
                : op->code == UOP_ADDRESS && path->copies & UOP_BIT(op->a) && op->b == UOP_ZERO &&
                      !op->imm;
        uint64_t bit = UOP_BIT(op->dst);
        path->copies = (path->copies & ~bit) | (is_copy ? bit : 0);
        path->derived = (path->derived & ~bit) | (is_copy || is_derived ? bit : 0);
    }
}

static void follow(struct wrapper_search *search, struct allocation_path path)
{
    const struct conventions *conventions = search->conventions;
    const struct code_span *function = search->function;
    struct lifted lifted;
    for (uint64_t offset; (offset = path.at - function->start) < function->size;) {
        if (search->visited[offset] ||
            !conventions->instructions->lift(function->bytes + offset, function->size - offset,
                                             path.at, false, &lifted) ||
            lifted.flow == FLOW_TRAP)
            return;
        search->visited[offset] = true;
        if (lifted.flow == FLOW_RETURN) {
            search->returns_it |= !!(path.copies & UOP_BIT(conventions->result));
            return;
        }
        if (lifted.flow == FLOW_CALL) {
            search->uses_it |= !!(path.copies & UOP_BIT(conventions->first_argument));
            path.copies &= conventions->preserved;
            path.derived &= conventions->preserved;
        }
        for (unsigned at = 0; lifted.flow != FLOW_CALL && at < lifted.uop_count; at++)
            execute(search, &path, &lifted.uops[at]);
        path.at = lifted.flow == FLOW_JUMP ? lifted.target : path.at + lifted.length;
        if (lifted.flow == FLOW_BRANCH)
            follow(search,
                   (struct allocation_path){lifted.target, path.copies, path.derived, path.spill});
    }
}

/* The local variable whose address is the call's first argument, as a store to it. */
static struct uop find_result_slot(const struct conventions *conventions,
                                   const struct code_span *function, uint64_t return_address)
{
    struct uop slots[GENERAL_REGISTER_LIMIT] = {0}; /* By the register that points to it. */
    uint64_t stack = UOP_BIT(conventions->instructions->stack_pointer), frames = stack;
    struct lifted lifted;
    for (uint64_t at = function->start; at < return_address; at += lifted.length) {
        uint64_t offset = at - function->start;
        if (offset >= function->size ||
            !conventions->instructions->lift(function->bytes + offset, function->size - offset, at,
                                             false, &lifted))
            break;
        if (at + lifted.length == return_address)
            return slots[conventions->first_argument];
        if (lifted.flow == FLOW_CALL)
            memset(slots, 0, sizeof slots);
        for (const struct uop *op = lifted.uops; op < lifted.uops + lifted.uop_count; op++) {
            if (!uop_writes_register(op) || op->dst >= GENERAL_REGISTER_LIMIT)
                continue;
            bool is_sum =
                op->code == UOP_ADDRESS && op->b == UOP_ZERO && op->a < GENERAL_REGISTER_LIMIT;
            if (is_sum && frames & UOP_BIT(op->a)) {
                slots[op->dst] =
                    (struct uop){UOP_STORE, .a = op->a, .size = sizeof(void *), .imm = op->imm};
                frames |= UOP_BIT(op->dst) & conventions->preserved;
            } else {
                slots[op->dst] = is_sum && !op->imm ? slots[op->a] : (struct uop){0};
                frames = (frames & ~UOP_BIT(op->dst)) | stack;
            }
        }
    }
    return (struct uop){0};
}

static bool only_returns(const struct conventions *conventions, const struct code_span *function,
                         struct allocation_path path)
{
    struct wrapper_search search = {conventions, .function = function};
    follow(&search, path);
    return search.returns_it && !search.uses_it;
}

bool function_only_passes_on(const struct code_span *function, uint64_t return_address)
{
    const struct conventions *conventions = conventions_of(arch_host());
    if (!conventions || !function->bytes || function->size > LONGEST_WRAPPER)
        return false;
    uint64_t result = UOP_BIT(conventions->result);
    /* malloc returns the address, and posix_memalign leaves it in a variable. */
    struct uop slot = find_result_slot(conventions, function, return_address);
    return only_returns(conventions, function,
                        (struct allocation_path){return_address, result, .derived = result}) ||
           only_returns(conventions, function,
                        (struct allocation_path){return_address, .spill = slot});
}
