/*
 * Keeps the stacks of calls that allocated, and chooses the site in each. Stacks are numbered from
 * 1, for all processes, and are written only once a sample falls in one of their objects.
 */
#pragma once

#include "record/program/channel/merger.h"
#include "record/program/heap/protocol.h"
#include "record/symbols/names/names.h"
#include "util/intern.h"

enum {
    CACHED_CALLER_BITS = 12,
    /* Past it, stacks end at their sites: a small object has 20 bits for its stack's number. */
    MOST_LONG_STACKS = 1 << 19,
};

enum caller_role {
    CALLER_OWN,       /* The program's own code: the first such caller is the site. */
    CALLER_WRAPPER,   /* An allocator's wrapper, or a runtime's shared library. */
    CALLER_TEMPLATE,  /* A library's function, into which the program's code may be inlined. */
    CALLER_EXTENSION, /* numpy, which allocates all its arrays in one place. */
    /* These end the search as the program's own code does, though a long stack may hold a better
     * site. */
    CALLER_INTERPRETER,
    CALLER_EVALUATOR, /* The interpreter's loop. Its caller may stand for a function of the script.
                       */
};

static inline bool role_is_site(enum caller_role role)
{
    return role == CALLER_OWN || role >= CALLER_INTERPRETER;
}

/* What a return address stands for in one process, while its code stays as it is. */
struct caller {
    uint64_t address;
    uint32_t code_version;   /* Unique among all processes. */
    uint32_t instruction_id; /* 0 if the address is in no known code. */
    uint32_t inner;          /* The stack that it last extended, */
    uint32_t stack;          /* and the result. */
    enum caller_role role;
};

struct sites {
    struct names *names;
    struct writer *writer;
    struct interner stacks; /* The inner stack and the outermost call, by number - 1. */
    GHashTable *written;    /* From a stack's number to its site's raw_instruction id. */
    struct caller cache[1 << CACHED_CALLER_BITS];
};

void sites_init(struct sites *sites, struct names *names, struct writer *writer);
void sites_deinit(struct sites *sites);

/* Writes a stack's rows unless it has them. Returns its site's raw_instruction id. */
uint32_t sites_store(struct sites *sites, uint32_t stack);

/* For sites_add_stack alone. */
struct caller sites_describe(struct sites *sites, struct process *process, uint32_t code_version,
                             uint64_t return_address);
void sites_extend(struct sites *sites, struct caller *caller, uint32_t inner);

/*
 * The number of the stack of `callers`, the innermost first; 0 if its site is unknown. It ends at
 * the site unless `is_whole`.
 */
static inline uint32_t sites_add_stack(struct sites *sites, struct process *process,
                                       uint32_t code_version, struct memrec_channel_ *channel,
                                       const uint64_t *callers, size_t count, bool is_whole)
{
    uint32_t stack = 0;
    bool has_site = false;
    for (size_t at = 0; at < count; at++) {
        uint64_t address = callers[at];
        struct caller *caller =
            &sites->cache[(address + code_version) * HEAP_HASH >> (64 - CACHED_CALLER_BITS)];
        if (G_UNLIKELY(caller->address != address || caller->code_version != code_version))
            *caller = sites_describe(sites, process, code_version, address);
        if (G_UNLIKELY(!caller->instruction_id))
            return has_site ? stack : 0;
        if (G_UNLIKELY(!caller->stack || caller->inner != stack))
            sites_extend(sites, caller, stack);
        stack = caller->stack;
        if (!role_is_site(caller->role) || has_site)
            continue;
        has_site = true;
        if (at + 1 < count && !heap_has_hint(channel, address))
            __atomic_store_n(heap_hint_at(channel, address), (uint32_t)address, __ATOMIC_RELAXED);
        if (!is_whole || sites->stacks.count >= MOST_LONG_STACKS)
            break;
    }
    return stack;
}
