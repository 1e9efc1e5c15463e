/* The functions and variables of one binary, by link-time address. */
#pragma once

#include "record/symbols/names/elf_file.h"
#include "record/symbols/names/symbols.h"

/* Thread-local variables have no address: they are placed at this plus their offset. */
#define THREAD_LOCAL_BASE (UINT64_C(1) << 62)

struct elf_symbols {
    GArray *functions;
    GArray *variables;
    GStringChunk *names;
    bool stripped; /* Only the exported symbols are known. */
};

/* Takes the fullest table among `file`, its `debug` file (or NULL) and its MiniDebugInfo. */
struct elf_symbols *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug);
void elf_symbols_destroy(struct elf_symbols *symbols);

/* Appends NAME@plt for each PLT entry. `functions`, a finished table, names IFUNC targets. */
void plt_add_symbols(const struct elf_file *file, GArray *functions, GStringChunk *names);

/* A table of nameless symbols: the bounds of the functions that .eh_frame describes. */
GArray *eh_frame_functions(const struct elf_file *file);
