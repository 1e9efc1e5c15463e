/*
 * The instructions of sampled functions, by run-time address. Each function's control flow is
 * decoded once for all processes, recently lifted instructions are cached, and memory is bounded.
 */
#pragma once /* Private to this folder. */

#include "record/sources/timer/arguments.h"
#include "record/symbols/names/names.h"

enum {
    CODE_LARGEST_FUNCTION = 4 << 20,
    CODE_MOST_WAYS_IN = 32,
};

struct code_cache *code_cache_create(const struct instruction_set *set);
void code_cache_destroy(struct code_cache *cache);

/* Forgets every function, for when bytes that it was given are about to be freed. */
void code_cache_clear(struct code_cache *cache);

/* One function at one address. Good until the cache is next opened or cleared. */
struct code {
    struct code_cache *cache;
    const struct instruction_set *set;
    const struct outline *outline;
    const struct saved_arguments *arguments;
    struct code_span span;
    bool is_32_bit;
};

/* Returns false if the function is empty or too large. */
bool code_open(struct code_cache *cache, const struct code_span *span, bool is_32_bit,
               struct code *code);

/* NULL unless an instruction is known to start at `address`. Good until the next call. */
const struct lifted *code_lift(const struct code *code, uint64_t address);

/* Which instructions ticks have landed on. One must start at `address`. */
void code_note_tick(const struct code *code, uint64_t address);
bool code_has_had_tick(const struct code *code, uint64_t address);

/* The instructions that can run just before another. A call stands for the return from it. */
struct predecessors {
    uint64_t from[CODE_MOST_WAYS_IN];
    unsigned count;
    bool incomplete; /* It is reached from elsewhere too: the function's entry, for instance. */
};

/* An instruction must start at `address`. */
void code_predecessors(const struct code *code, uint64_t address, struct predecessors *ways);

/* Returns whether just one instruction can run before the one at `address`. */
bool code_only_predecessor(const struct code *code, uint64_t address, uint64_t *from);

/* The instructions from the target of a backward jump to that jump. */
struct loop {
    uint64_t first;
    uint64_t last;
};

static inline bool loop_contains(const struct loop *loop, uint64_t ip)
{
    return ip >= loop->first && ip <= loop->last;
}

/* The one way on from a branch that stays in the loop; 0 if both do, or neither. */
static inline uint64_t loop_way_round(const struct loop *loop, const struct lifted *branch)
{
    uint64_t onward = branch->address + branch->length;
    if (loop_contains(loop, branch->target) == loop_contains(loop, onward))
        return 0;
    return loop_contains(loop, onward) ? onward : branch->target;
}

/* Finds the innermost loop around `address`, if it starts nearby. */
bool code_find_loop(const struct code *code, uint64_t address, struct loop *loop);
