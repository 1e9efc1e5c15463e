/*
 * Names a function's accesses, once its types have been followed. A cast that no variable holds
 * leaves no trace in DWARF, so an access outside its pointer's type needs other evidence.
 */
#pragma once

#include "record/symbols/types/function.h"
#include "record/symbols/types/place.h"

/* Adds to `indexed_types`. Returns whether that may explain what was not explained before. */
bool function_learn_arrays(struct lifted_function *function);

/* As place_find, but refuses what may as well be a payload or a container of the pointer's type. */
bool function_place_pointer(const struct lifted_function *function, struct value pointer,
                            unsigned size, struct type_place *place);

/* Places what the instruction at a link-time address accesses. `op` may be OP_UNKNOWN. */
bool function_place_access(const struct lifted_function *function, uint64_t address,
                           enum access_op op, struct type_place *place);
