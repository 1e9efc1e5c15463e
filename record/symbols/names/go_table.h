/*
 * Go's table of functions, .gopclntab. The runtime needs it for its tracebacks, so it outlasts
 * stripping. The layout is that of Go 1.18 and later. Addresses are those at link time.
 */
#pragma once

#include "record/symbols/names/elf_file.h"

/* NULL unless the file has such a table. It is good until the file forgets its sections. */
struct go_table *go_table_create(const struct elf_file *file);
void go_table_destroy(struct go_table *table);
typedef struct go_table go_table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(go_table, go_table_destroy)

/* Appends a struct symbol for each function, with its name in `names`. */
void go_table_add_functions(const struct go_table *table, GArray *functions, GStringChunk *names);

/* The path of an instruction's source file, and its line; NULL if it has none. */
const char *go_table_find_line(const struct go_table *table, uint64_t address, int *line);

/*
 * How far the stack pointer is below where it was on entry to the function. False where there is no
 * caller to find: in a goroutine's first function, and in one that switches stacks.
 */
bool go_table_find_frame_size(const struct go_table *table, uint64_t address, int32_t *size);

/* Whether Go's toolchain built it. */
static inline bool elf_file_is_go(const struct elf_file *file)
{
    return elf_file_section(file, ".go.buildinfo", NULL);
}
