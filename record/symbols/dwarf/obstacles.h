/* Says why DWARF that a binary has cannot be used. */
#pragma once

#include "record/symbols/dwarf/debug_info.h"

/*
 * A text that starts with DWARF_PROBLEM, to be freed; NULL if nothing is amiss. `info` is what
 * debug_info_open gave for `file`, and may be NULL.
 */
char *dwarf_obstacle(const struct elf_file *file, const struct debug_info *info);
