/*
 * Recognises the load of an update, as in x += 1, from the code around it. Nearly every tick of an
 * update lands at the load, so its store may never be sampled.
 */
#pragma once /* Private to this folder. */

#include "arch/instructions.h"
#include "record/symbols/names/names.h"

/* Returns false outside the function, or for what is no instruction. */
bool lift_in_function(const struct instruction_set *set, const struct code_span *function,
                      uint64_t ip, struct lifted *lifted);

/* Whether `load`, or an instruction just after it, stores where it loads. */
bool is_update(const struct instruction_set *set, const struct code_span *function,
               const struct lifted *load);
