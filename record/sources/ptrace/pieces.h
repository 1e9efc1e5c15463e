/* What is left to do of a call that a signal may have ended early, with part of its work done. */
#pragma once /* Private to this folder. */

#include "record/sources/ptrace/call.h"

/* A call that the thread makes on our behalf. */
struct piece {
    struct system_call call;
    uint64_t size;     /* Its result if nothing cuts it short. */
    uint64_t count_at; /* Where the program finds its bytes counted, if not in the result. */
};

/* Fails if `original` is complete, or cannot have been cut short. */
bool piece_plan(const struct system_call *original, struct piece *piece);

/* Adds what the piece has done, by its result, to `original`. */
void piece_count(const struct piece *piece, int64_t result, struct system_call *original);
