/* The recorded kernel's symbols, by run-time address. Nothing is read until one is asked for. */
#pragma once

#include "record/symbols/names/elf_symbols.h"
#include "record/symbols/names/search.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define META_KERNEL_ANCHOR "kernel_anchor"
#define META_KERNEL_ANCHOR_ADDRESS "kernel_anchor_address"

struct kernel_symbols {
    const struct file_search *search;
    bool live;
    struct build_id build_id;
    /* A symbol and where it was in the recording, which give the shift of address randomisation. */
    char *anchor;
    uint64_t anchor_address;

    bool loaded;
    char *problem;           /* Why there are no symbols. */
    struct kallsyms *listed; /* From a kallsyms file. */
    int64_t listed_us;       /* When it was read. */
    uint64_t listed_shift;
    GThread *early_list; /* From kernel_list_read_early; NULL once it is used. */
    bool image_sought;
    struct elf_file *image; /* vmlinux */
    struct elf_symbols *image_symbols;
    uint64_t image_shift;
    struct elf_file *memory; /* /proc/kcore */
};

/* Reads /proc/kallsyms while a recording is set up. Joining gives a struct kallsyms, or NULL. */
GThread *kernel_list_read_early(void);
void kernel_list_abandon(GThread *early_list); /* Takes NULL too. */

void kernel_symbols_init(struct kernel_symbols *kernel, const struct file_search *search,
                         bool live);
void kernel_symbols_deinit(struct kernel_symbols *kernel);

/* For an import: starts on the running kernel's list, if that is the one. True while it is unused.
 */
bool kernel_read_list_ahead(struct kernel_symbols *kernel);

/*
 * Copies out the function at `address`, whose name is good until the next call. `module` gets
 * "[ext4]", "[bpf]" or, for the kernel proper, NULL.
 */
bool kernel_find_function(struct kernel_symbols *kernel, uint64_t address, struct symbol *function,
                          const char **module);

/* The variable at `address`, or NULL. It starts at run time at its `start` plus `*shift`. */
struct symbol *kernel_find_variable(struct kernel_symbols *kernel, uint64_t address,
                                    uint64_t *shift);

/* The vmlinux file, whose addresses plus `image_shift` are run-time ones; NULL if none is found. */
const struct elf_file *kernel_image(struct kernel_symbols *kernel);

/* The running kernel's bytes, to be freed; NULL unless /proc/kcore gives them. */
void *kernel_read(struct kernel_symbols *kernel, uint64_t address, uint64_t size);

/* A parsed kallsyms file. */
struct kallsyms {
    char *text;
    GArray *symbols;
    GPtrArray *modules; /* Names, by symbol.module; the first is NULL. */
    const char *anchor;
    uint64_t anchor_address; /* 0 if the file has no such symbol. */
};

/* Takes `text`. `anchor` names a symbol to look out for. */
struct kallsyms *kallsyms_parse(char *text, const char *anchor);
void kallsyms_destroy(struct kallsyms *kallsyms);
