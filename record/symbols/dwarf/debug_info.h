/* A binary's DWARF. libdw can crash or hang on damaged input, so open it in a worker process. */
#pragma once

#include <elfutils/libdw.h>

#include "record/symbols/names/binary.h"

struct debug_info {
    struct binary *binary; /* NULL in `shared`. */
    Dwarf *dwarf;
    Elf *elf; /* Mapped, so that only the units that are asked for are read. */
    const struct elf_file *file;
    struct debug_info *shared; /* The file into which dwz moved what several binaries share. */
    struct elf_file *shared_file;
    Elf_Data *line_section;
    GHashTable *line_tables; /* Those that were decoded, by their unit. */
    uint64_t code_start, code_end;
};

/*
 * NULL if the binary has no usable DWARF. Use no other binary until it is closed. The file may be
 * rewritten meanwhile: check debug_info_is_intact before storing results.
 */
struct debug_info *debug_info_open(struct binaries *binaries, struct binary *binary);
void debug_info_close(struct debug_info *info);
bool debug_info_is_intact(const struct debug_info *info);

/* Linkers leave the debug information of code that they discard at or near address 0, or at -1. */
static inline bool debug_info_has_code_at(const struct debug_info *info, uint64_t address)
{
    return address >= info->code_start && address < info->code_end;
}

/* The root of a unit's entries: `unit` itself, or its counterpart in a .dwo file. */
bool debug_info_unit_root(const struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *root);

/* Moves `*unit`, NULL at first, to the next unit that has a root. False after the last. */
bool debug_info_next_root(const struct debug_info *info, Dwarf_CU **unit, Dwarf_Die *root);

/* An instruction, and what DWARF says of it. Text lasts as long as the `strings` that hold it. */
struct located_instruction {
    uint64_t address; /* At link time. */
    uint32_t id;      /* In raw_instruction. */
    Dwarf_Die unit;   /* Its `addr` is NULL if no unit covers the instruction. */
    Dwarf_Die function;
    const char *file;
    const char *inlined;
    const char *outer_file;
    int line;
    int outer_line;
    /* Of inlined code: the innermost call that is in no library, else the outermost. */
    const char *user_inlined;
    const char *user_file;
    int user_line;
    const char *first_own; /* The outermost inlined function that is in no library. */
    bool allocates;     /* Set by the caller: it is one of the calls that led to an allocation. */
    bool is_in_wrapper; /* `inlined` only hands that memory on. */
};

/* file.c:12, to be freed. NULL for line 0, which compilers give to code that is of no one line. */
char *source_line_name(const char *file, int line);

/* One of a unit's files, perhaps relative to its compilation directory; NULL if there is none. */
const char *unit_file_name(Dwarf_Die *unit, uint64_t number);

/* In place of dwarf_decl_file, which aborts on an entry of a split unit. */
const char *entry_declaring_file(Dwarf_Die *entry);

/* Whether its innermost line is in a standard library, or in an inlined wrapper such as xmalloc. */
bool instruction_is_in_library(const struct located_instruction *instruction);

/* Fills in an array of struct located_instruction, which is in address order. */
void debug_info_locate(const struct debug_info *info, GArray *instructions, GStringChunk *strings);
