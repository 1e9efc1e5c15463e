/* The steps of the resolve pass that name types and keep code. */
#pragma once

#include "record/symbols/names/debug_info.h"
#include "record/symbols/names/resolver.h"

/* Makes the temporary tables that the next two read. */
void resolve_types_begin(struct resolver *resolver);

/* Types a binary's variables, and its accesses. `located` is as debug_info_locate filled it. */
void resolve_types(struct resolver *resolver, struct binary *binary, const struct debug_info *info,
                   const GArray *located);

/* Stores the code of a binary's sampled functions. `located` is NULL if it has no DWARF. */
void resolve_function_code(struct resolver *resolver, struct binary *binary, const GArray *located);

/* Types the variables of binaries that have no sampled code, and drops the temporary tables. */
void resolve_types_end(struct resolver *resolver);

/* Finds the types that the user gave to ranges. */
void resolve_range_types(struct resolver *resolver);

/* Appends a message if it did not find some. */
void list_unknown_range_types(sqlite3 *db, GPtrArray *lines);

/* The binaries whose ids a query gives. */
GPtrArray *resolver_binaries_in(struct resolver *resolver, const char *sql);

/* The file that holds a binary's code at its link-time addresses; NULL if there is none. */
static inline const struct elf_file *binary_code_file(struct binaries *binaries,
                                                      struct binary *binary)
{
    return binary->kind == BINARY_KERNEL ? kernel_image(&binaries->kernel)
                                         : binary_file(binaries, binary);
}
