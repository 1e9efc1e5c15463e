/* Leads libdw to a split unit in a file that it cannot read as it is. */
#pragma once /* Private to this folder. */

#include "record/symbols/dwarf/debug_info.h"

/*
 * Finds the split unit of `skeleton`, whose attribute has the text `name`, and whose file is at one
 * of the NULL-terminated `paths`.
 */
bool split_unit_find(const struct debug_info *info, Dwarf_Die *skeleton, const char *name,
                     const char *const *paths, Dwarf_Die *root);
