/*
 * Decodes .debug_line. libdw merges a unit's sequences by address, which mixes the lines of
 * functions that the linker discarded with those of the code that lies at the same addresses.
 */
#pragma once

#include "record/symbols/dwarf/debug_info.h"

/* A stretch of code that has one line. */
struct line_row {
    uint64_t start;
    uint64_t end;
    uint32_t file;
    int line;
    int column;
};

/* Appends the rows of the table at `offset`, in its own order. Returns the next offset, or 0. */
uint64_t line_table_decode(const struct debug_info *info, uint64_t offset, GArray *rows);

/* A unit's rows, in address order. They last as long as `info`. */
const GArray *line_table_of(const struct debug_info *info, Dwarf_Die *unit);

/* The index of the first row that ends above `address`. */
size_t line_table_seek(const GArray *rows, uint64_t address);

/* The row that covers `address`, or NULL. */
const struct line_row *line_table_find(const struct debug_info *info, Dwarf_Die *unit,
                                       uint64_t address);

/* The path of a unit's file by its number, to be freed; NULL if it has none. */
char *line_table_path(Dwarf_Die *unit, uint64_t file);
