/* The steps of the resolve pass. Those that take a dwarf_reader run in a worker process. */
#pragma once /* Private to this folder. */

#include "record/symbols/resolve/resolver.h"

/* Names the functions that have no name yet, and finds source lines. */
void resolve_code(struct resolver *resolver);

/* Gives a library's function that only runs a closure the name of that closure. */
void name_closures(const struct dwarf_reader *reader, const GArray *located);

/* Moves an allocation's site inwards, to the program's code that is inlined in a library's. */
void resolve_allocation_sites(struct resolver *resolver);

/* Names the variables of binaries that were missing or stripped when the samples were written. */
void resolve_variables(struct resolver *resolver);

/* Replaces raw_range by the ranges in the file at `path`. */
void resolve_ranges(struct resolver *resolver, const char *path);

/* Make and drop the temporary tables that the steps below use. */
void resolve_types_begin(struct resolver *resolver);
void resolve_types_end(struct resolver *resolver);

/* What needs a type in one binary. */
struct type_requests {
    GArray *sites;     /* Its exact sites, by instruction. */
    GArray *variables; /* struct symbol */
};

void type_requests_init(struct type_requests *requests, struct resolver *resolver,
                        const struct binary *binary);
void type_requests_deinit(struct type_requests *requests);

/* `located` is as debug_info_locate filled it, or NULL to type variables alone. */
void resolve_types(const struct dwarf_reader *reader, const struct type_requests *requests,
                   const GArray *located);

/* Types the variables of binaries that have no sampled code. */
void resolve_data_only_types(struct resolver *resolver);

/* Finds the types that the user gave to ranges. */
void resolve_range_types(struct resolver *resolver);

/* Appends a message if it did not find some. */
void list_unknown_range_types(sqlite3 *db, GPtrArray *lines);

/*
 * Stores the machine code of a binary's sampled functions. Returns the hot ones, for
 * store_code_lines.
 */
GArray *store_machine_code(struct resolver *resolver, struct binary *binary);

/* Stores which source line each stretch of those functions has. */
void store_code_lines(const struct dwarf_reader *reader, const GArray *hot, const GArray *located);

/* The file that holds a binary's code at its link-time addresses; NULL if there is none. */
static inline const struct elf_file *binary_code_file(struct binaries *binaries,
                                                      struct binary *binary)
{
    return binary->kind == BINARY_KERNEL ? kernel_image(&binaries->kernel)
                                         : binary_file(binaries, binary);
}
