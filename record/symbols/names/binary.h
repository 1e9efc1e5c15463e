/*
 * Everything that holds code: files, the kernel, its modules, and a process's compiled code. A
 * binary is small, and lasts at least while it is mapped. Its descriptors are held only while it is
 * among those used most recently, and its symbols only while it is in use. They are found and
 * checked again when it is next needed.
 */
#pragma once

#include "record/symbols/names/elf_symbols.h"
#include "record/symbols/names/jit.h"
#include "record/symbols/names/kernel_symbols.h"
#include "record/symbols/names/search.h"

enum binary_kind {
    BINARY_FILE, /* The vDSO too. Code is placed by file offset; in the others, by address. */
    BINARY_KERNEL,
    BINARY_MODULE,
    BINARY_JIT,
};

struct binary {
    enum binary_kind kind;
    uint32_t id;     /* In raw_binary; 0 until a sample needs it. */
    uint64_t serial; /* From 1, and never reused, as its address may be. */
    char *name;
    struct file_identity identity;
    char *root;     /* The root directory of its container; NULL for ours. */
    char *problem;  /* Why the file was not found. It is not sought again. */
    bool explained; /* raw_binary.problem is written. */
    bool stripped;
    uint32_t crc; /* Of a running file that has no build id; otherwise 0. */
    uint32_t pid; /* Of a BINARY_JIT; for a file, the process that last mapped it. */
    struct jit_map *jit;
    int64_t jit_read_us; /* 0 if it is yet to be read. */
    bool is_in_use;      /* It was used since binaries_unload_idle last acted. */
    bool is_held;        /* Its DWARF is open, so its file stays even if that changes. */

    /* Kept while it is in `binaries.open`. */
    GList link;
    struct elf_file *file;
    struct elf_file *debug; /* A separate file with its DWARF. */
    struct elf_symbols *symbols;
    GArray *unwind;
};

struct binaries {
    struct file_search search;
    struct kernel_symbols kernel;
    bool live;
    GPtrArray *all;
    GQueue open; /* The most recently used first. */
    unsigned open_limit;
    GArray *roots; /* Descriptors of containers' root directories. */
    uint64_t last_serial;
    size_t symbols_read; /* Since binaries_unload_idle last acted. */
    GHashTable *code;    /* The bytes of functions, by their binary and place. */
    size_t code_bytes;
    GHashTable *span_times; /* From a compiled span's row to its first sample's time. */
    uint32_t code_era;      /* How many times `code`, or the table of spans, has been emptied. */
    uint64_t sample_time;   /* When compiled code is to be looked up, as jit_map_find takes it. */
};

struct binaries *binaries_create(const struct name_settings *settings, bool live);

/* The kind and the name follow from the identity's path, which is copied. */
struct binary *binaries_add(struct binaries *binaries, const struct file_identity *identity);

/* Frees what was read from its files, which stay open. */
void binary_unload(struct binary *binary);

/* Whenever a great many symbols have been read, unloads the binaries that went unused meanwhile. */
void binaries_unload_idle(struct binaries *binaries);

/* Destroys those that are neither open nor in the set `kept`, to which the open ones are added. */
void binaries_drop_others(struct binaries *binaries, GHashTable *kept);

/* Gives a binary its file, which is known to be the right one. */
void binary_adopt(struct binaries *binaries, struct binary *binary, struct elf_file *file);

/* The results of these three are good until another binary is used. NULL if there is none. */
const struct elf_file *binary_file(struct binaries *binaries, struct binary *binary);
const struct elf_symbols *binary_symbols(struct binaries *binaries, struct binary *binary);
/* The file that holds its DWARF. */
const struct elf_file *binary_debug_file(struct binaries *binaries, struct binary *binary);

/* The function at `offset`, itself placed by offset. Its name is good until the next call. */
bool binary_find_function(struct binaries *binaries, struct binary *binary, uint64_t offset,
                          struct symbol *function);

/* The same, but from unwind tables, and then nameless, where no symbol gives a size. */
bool binary_find_bounds(struct binaries *binaries, struct binary *binary, uint64_t offset,
                        struct symbol *function);

/* What a function is called in reports: `postgres+0x1a2b30` if it has only bounds. */
char *binary_function_name(const struct binary *binary, const struct symbol *function);

/* A function's bytes, which last until `code_era` changes; NULL if they cannot be read. */
const uint8_t *binary_code(struct binaries *binaries, struct binary *binary,
                           const struct symbol *function);

/* The variable at a link-time (kernel: run-time) address, and its own such address. */
struct symbol *binary_find_variable(struct binaries *binaries, struct binary *binary,
                                    uint64_t address, uint64_t *start);

/*
 * The same, but NULL if it has already been returned since the symbols were read, so that its row
 * is written once.
 */
static inline const struct symbol *binary_find_new_variable(struct binaries *binaries,
                                                            struct binary *binary, uint64_t address,
                                                            uint64_t *start)
{
    struct symbol *variable = binary_find_variable(binaries, binary, address, start);
    if (!variable || variable->recorded)
        return NULL;
    variable->recorded = true;
    return variable;
}

/* The address that DWARF gives to the code at `offset`. */
bool binary_link_address(struct binaries *binaries, struct binary *binary, uint64_t offset,
                         uint64_t *address);

/* Why a function was not found in it; NULL if nothing is amiss. */
const char *binary_problem(const struct binaries *binaries, const struct binary *binary);

/*
 * The binary that a running process has just mapped, held open so that it keeps its names if it is
 * deleted or replaced. `known`, which may be NULL, is the last one that had this path and inode.
 */
struct binary *binaries_pin(struct binaries *binaries, struct binary *known,
                            const struct record *record);

/*
 * For a binary that was dropped and added again: finds its container's root among those still open.
 */
void binary_recover_root(struct binaries *binaries, struct binary *binary);

/* Reads a running process's memory. */
bool process_memory_read(uint32_t pid, uint64_t address, void *bytes, size_t size);

/* Whether the open file is the main program of a running process. */
bool process_executes(uint32_t pid, int fd);
