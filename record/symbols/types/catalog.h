/*
 * Finds types by name and variables by address in a binary's DWARF, which has no index of either
 * that compilers always write. Units are read one at a time, and only until the answer is found.
 */
#pragma once

#include "record/symbols/dwarf/debug_info.h"

struct catalog *catalog_create(const struct debug_info *info);
void catalog_destroy(struct catalog *catalog);

/* Makes a unit, which has sampled code, one of those that are searched first. */
void catalog_prefer(struct catalog *catalog, Dwarf_Die *unit);

/* Takes note of a variable's entry. Returns whether it lives at a fixed address. */
bool catalog_add_variable(struct catalog *catalog, Dwarf_Die *variable);

/* The variable that starts at a link-time address, and has this name in the symbol table. */
bool catalog_find_variable(struct catalog *catalog, uint64_t address, const char *symbol,
                           bool in_all_units, Dwarf_Die *variable);

/* The definition of a type, by its name with namespaces and without a keyword. */
bool catalog_find_type(struct catalog *catalog, const char *name, Dwarf_Die *type);

/* Appends the namespaces and classes around an entry, each followed by "::". */
void catalog_append_scope(struct catalog *catalog, Dwarf_Die *entry, GString *name);

bool entry_is_in_c(Dwarf_Die *entry);
bool entry_is_in_fortran(Dwarf_Die *entry);

/* The DW_LANG_* of its unit; -1 if that is unknown. */
int entry_language(Dwarf_Die *entry);
