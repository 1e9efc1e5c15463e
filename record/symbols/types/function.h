/* A function's instructions, and what DWARF says of the variables at each. */
#pragma once

#include "arch/conventions.h"
#include "record/symbols/types/value.h"

/* What a binary's functions share. */
struct typed_binary {
    const struct conventions *conventions;
    struct types *types;
    struct binaries *binaries;
    struct binary *binary;
    const struct elf_file *file; /* That holds the code. */
    uint64_t shift;              /* From link-time addresses to those of the binary's symbols. */
    GHashTable *globals;         /* Types by link-time address; NULL for what has none. */
    GHashTable *relocations;     /* NULL until it is needed. */
    GHashTable *go_descriptors;  /* Likewise. Types' entries, by their address at run time. */
    struct holders *holders;
};

enum {
    LOWEST_GLOBAL = 4096, /* A smaller constant is taken for an offset, not an address. */
};

/* The type of the global variable that holds a link-time address, and its start; else NULL. */
struct type *program_global(struct typed_binary *program, uint64_t address, bool in_all_units,
                            uint64_t *start);

/* The address that the loader puts at `address` in a table of addresses; 0 if there is none. */
uint64_t program_table_entry(struct typed_binary *program, uint64_t address);

/* Whether a call to this link-time address returns fresh memory, as malloc does. */
bool program_allocates_at(struct typed_binary *program, uint64_t address);

/* Whether a call to this address finds a value in a Go map, and returns a pointer to it. */
bool program_searches_map_at(struct typed_binary *program, uint64_t address);

/* Whether it is one of Go's helpers that have no results, and leave other values in their place. */
bool program_keeps_registers_at(struct typed_binary *program, uint64_t address);

/* Before an instruction, a register points `offset` into a `type`. */
struct declaration {
    struct type *type;
    int64_t offset;
    uint32_t next; /* The index of the instruction's next declaration; 0 for none. */
    uint8_t reg;
};

enum {
    FRAME_ADDRESS = UOP_ZERO, /* Stands for DWARF's canonical frame address. */
};

/* A variable that is in memory at a register plus an offset, between two addresses. */
struct local {
    uint64_t start;
    uint64_t end;
    struct type *type;
    int64_t offset;
    uint64_t first; /* The part of it that is there, in bytes. */
    uint64_t size;
    uint8_t reg;
};

/* A pointer to a struct that is in scope between two addresses, but in no register. */
struct lost_pointer {
    uint64_t start;
    uint64_t end;
    struct type *type; /* The struct. */
    uint32_t call;     /* As an instruction's `inlined_call`. */
};

struct instruction {
    struct lifted lifted;
    struct value addresses[LIFTED_MAX_ACCESSES]; /* Of its accesses; see function_follow_types. */
    uint32_t inlined_call;     /* Numbers the innermost inlined call that it is part of; else 0. */
    uint64_t written;          /* Registers. */
    struct type *result;       /* Of a call: what the pointer that it returns points to. */
    struct type *later_result; /* The same, from a variable that holds the result later on. */
    struct type *expected_result; /* Of an allocator, if the size that is asked for agrees. */
    uint32_t first_declaration;
    uint32_t last_declaration;
    uint32_t target; /* The index that it may jump to, plus 1; else 0. */
    bool starts_block;
    bool falls_through;
    bool asks_for_expected; /* The size agrees with `expected_result`. */
    bool returns_one_word;  /* Of a call: so the register of a second one may keep its value. */
};

struct lifted_function {
    struct typed_binary *program;
    Dwarf_Die unit;
    Dwarf_Die described;              /* The function's own DWARF entry. */
    struct instruction *instructions; /* By address. */
    uint32_t count;
    uint32_t entry;
    GArray *declarations;
    GArray *locals;
    GArray *lost_pointers;
    GPtrArray *indexed_types; /* The structs of which its code is seen to go through arrays. */
};

/* Returns false, with nothing to release, if the code cannot be read. */
bool function_init(struct lifted_function *function, struct typed_binary *program, Dwarf_Die unit,
                   Dwarf_Die *entry);
void function_deinit(struct lifted_function *function);

/* The index of the first instruction at or above an address; `count` if there is none. */
uint32_t function_index_of(const struct lifted_function *function, uint64_t address);

/* For function_init: fills in declarations, locals, lost pointers and the results of calls. */
void function_read_variables(struct lifted_function *function);

/* Likewise: declares the pointers that Go takes out of interfaces. */
void function_read_interfaces(struct lifted_function *function);

void function_declare(struct lifted_function *function, uint32_t index,
                      struct declaration declaration);

/* Sets an allocator's `expected_result`, by the function, inlined or not, that calls it. */
void allocation_expect(struct types *types, struct instruction *call, Dwarf_Die *caller);

/*
 * The elements of the Fortran array that the call around an address allocates; else NULL. In other
 * languages one allocation may hold several types, side by side or in turn.
 */
struct type *function_allocated_array(const struct lifted_function *function, uint64_t address);

/* The T of Rust's Box::<T>::new or RawVec::<T>::with_capacity; NULL for any other function. */
struct type *rust_allocated_type(struct types *types, Dwarf_Die *function);

/* Whether it is the inlined function through which those call the allocator. */
bool is_rust_allocator(Dwarf_Die *function);

/* Fills in the instructions' addresses. False if the function is too tangled to follow in time. */
bool function_follow_types(struct lifted_function *function);

/* The bits of an access that the code goes on to use or, if it writes them back, to change. */
uint64_t function_used_bits(const struct lifted_function *function, uint32_t index,
                            const struct lifted_access *access);
