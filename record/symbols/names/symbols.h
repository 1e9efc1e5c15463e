/* Tables of symbols: a GArray of struct symbol, in address order and without overlaps. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct symbol {
    uint64_t start;
    uint64_t size;
    const char *name; /* As in the file, which the table's owner keeps. NULL for bounds alone. */
    uint32_t reach;   /* How far a symbol of size 0 may be taken to extend. */
    uint32_t serial;  /* Of a JIT function. */
    uint16_t module;  /* In kallsyms; 0 for the kernel proper. */
    uint8_t binding;  /* STB_* */
    bool is_data : 1;
    bool has_aliases : 1; /* Another name has the same address. */
    bool unsized : 1;     /* The size is the distance to the next symbol. */
    bool recorded : 1;    /* The recording has its row. */
};

GArray *symbols_create(void);

/* Makes a table of what was appended: sorts, keeps one of each set of aliases, and fills sizes. */
void symbols_finish(GArray *symbols);

/* The symbol that covers `address`, or NULL. */
struct symbol *symbols_find(const GArray *symbols, uint64_t address);

/* A copy without @GLIBC_2.2.5 or @plt. */
char *symbol_without_version(const char *name);

/* Demangled, without parameters, as perf prints it. */
char *symbol_function_name(const char *name);

/* Demangled, and without what linkers and compilers append: stdout@GLIBC_2.2.5, counter.0. */
char *symbol_variable_name(const char *name);
