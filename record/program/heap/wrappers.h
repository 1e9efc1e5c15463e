/* Knows a thin wrapper around an allocator by its code, so that it needs no name. */
#pragma once /* Private to this folder. */

#include "record/symbols/names/names.h"

/*
 * Whether a short function returns the result of the call before `return_address`, and neither
 * writes to that memory nor has another function fill it.
 */
bool function_only_passes_on(const struct code_span *function, uint64_t return_address);
