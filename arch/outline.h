/*
 * A function's control flow: where its instructions start, and its branch edges. Offsets are from
 * the function's first byte, so one outline serves every process that maps the code.
 */
#pragma once

#include "arch/instructions.h"

enum outline_mark {
    MARK_CODE = 1,      /* The byte is part of an instruction. */
    MARK_START = 2,     /* It is the first. */
    MARK_FALLS_IN = 4,  /* The instruction before it can go on to this one. */
    MARK_JUMPED_TO = 8, /* An edge ends here. */
    MARK_ENTRY = 16,    /* Calls arrive here. */
    MARK_TICKED = 32,   /* A tick has landed here. */
};

/* A direct branch or jump within the function. */
struct edge {
    uint32_t target;
    uint32_t source;
};

struct outline {
    uint8_t *marks;     /* enum outline_mark, for each byte. */
    struct edge *edges; /* By target, then source. */
    uint32_t edge_count;
    uint64_t jump_registers;   /* The micro-op registers through which it jumps, as a mask. */
    bool jumps_through_memory; /* Then any instruction may have a predecessor that has no edge. */
};

void outline_init(struct outline *outline, const struct instruction_set *set, const uint8_t *bytes,
                  uint32_t size, bool is_32_bit);
void outline_deinit(struct outline *outline);

/* The index of the first edge whose target is at least `offset`. */
uint32_t outline_first_edge(const struct outline *outline, uint32_t offset);
