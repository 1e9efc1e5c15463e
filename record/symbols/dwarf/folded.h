/*
 * Finds code that stands for several functions, as after a linker's --icf or a compiler's merging
 * of functions. Its debug information describes just one of them, which need not be the one that
 * ran.
 */
#pragma once

#include "record/symbols/dwarf/debug_info.h"

struct folded_function {
    uint64_t start; /* At link time. */
    uint64_t size;
    uint32_t instruction_id; /* Of one sampled instruction in it. */
    char *name;              /* "f or g" */
};

/*
 * Returns the folded functions that hold any of `instructions`, and removes those instructions from
 * the array. Both arrays are in address order.
 */
GArray *folded_functions_extract(const struct debug_info *info, const GArray *symbols,
                                 GArray *instructions);
