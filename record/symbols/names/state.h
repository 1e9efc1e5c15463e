/* What the files behind names.h share. */
#pragma once /* Private to this folder. */

#include "record/symbols/names/binary.h"
#include "record/symbols/names/names.h"
#include "util/row_ids.h"

/* A row of raw_mapping, which is also its own key in an interner: all of it is 64-bit words. */
struct mapping {
    uint64_t start;
    uint64_t size;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    uint64_t shared;
    const char *path;
    uint64_t path_hash; /* `path` is freed with its last map, and its address may be reused. */
    const char *region;
    struct binary *binary;
    uint64_t has_bias;
    uint64_t bias;
    uint64_t code_start;
    uint64_t code_offset;
};

enum {
    INSTRUCTION_WORDS = 3,
    KNOWN_BITS = 16,
    SYMBOL_WORDS = 3,
    MAPPING_WORDS = sizeof(struct mapping) / sizeof(uint64_t),
};

/* The size and alignment of glibc's thread descriptor, in one process. */
struct descriptor_shape {
    uint32_t process_id;
    uint32_t code_maps; /* The process's count of code maps when this was found. */
    uint64_t size;
    uint64_t alignment;
};

/* A cache in front of the interner of instructions, which has two cache misses to this one's one.
 */
struct known_instruction {
    uint64_t offset;
    uint32_t place; /* Its binary and mode; 0 where the entry is free. */
    uint32_t id;
};

struct postponed_instruction {
    uint64_t ip;
    uint32_t id;
};

struct names {
    struct binaries *binaries;
    struct process_table *processes;
    struct writer *writer;
    GHashTable *by_identity; /* A text that tells files apart, to the newest such binary. */
    GHashTable *expected;    /* A path to its struct build_id. */
    struct binary *kernel;   /* NULL until it is needed. */
    uint32_t binary_rows;
    unsigned binaries_kept; /* How many the last sweep_binaries kept. */
    struct span_table *spans;
    size_t span_bytes_stored;
    struct row_ids symbols;
    struct row_ids instructions;
    struct known_instruction *known; /* 1 << KNOWN_BITS of them, by a hash. */
    uint32_t no_code_ids[8];         /* By mode, which has three bits; 0 until it is needed. */
    GArray *postponed; /* struct postponed_instruction; NULL unless that is allowed. */
    struct row_ids mappings;
    struct thread_locals *thread_locals; /* NULL unless live. */
    struct descriptor_shape recent_descriptor;
    int64_t next_discovery_us; /* Limits the share of time spent reading /proc/PID/maps. */
    uint64_t undiscovered;     /* A hash of the last place that was not found there. */
    bool has_monotonic_times;
    /* The sample time before which no file map is checked against /proc. */
    uint64_t next_file_check;
};

/* The binary whose code an executable map holds; NULL if there is none. It may have no row yet. */
struct binary *names_map_binary(struct names *names, const struct process *process,
                                struct map *map);

/*
 * If an anonymous executable map stands where a file's code was loaded, as when a program moves its
 * text to huge pages, gives it that file's binary and offset. `ip` is code that has run in it.
 */
void names_recognise_copy(struct names *names, struct process *process, struct map *map,
                          uint64_t ip);

/* The kernel, or a module by its name or path. */
struct binary *names_kernel_binary(struct names *names, const char *path);

/* Writes the binary's row if it has none. */
uint32_t names_binary_id(struct names *names, struct binary *binary);

/* Fills all but the binary's fields, for the part of `map` that `address` is in. */
void region_describe(struct process *process, const struct map *map, uint64_t address,
                     struct mapping *mapping);

/* Learns from a record, once it is applied, which maps are threads' stacks. */
void region_observe(struct process_table *processes, const struct record *record);

/* For an address outside every map; false unless it is where a stack or the heap has grown to. */
bool region_describe_growth(struct process *process, uint64_t address, struct mapping *mapping);

/* The executable map of the binary whose variables `map` may hold; NULL if there is none. */
struct map *region_code_map(struct process *process, struct map *map);

/* Whether /proc/PID/maps now shows anonymous memory at `address`; `sighting` gets its bounds. */
bool region_sight(const struct process *process, uint64_t address, struct sighting *sighting);

/* Adds a map for the sighted memory between these bounds, which must not be empty. */
void region_add_sighted(struct process_table *processes, const struct process *process,
                        const struct sighting *sighting, uint64_t lowest, uint64_t limit);

/* The anonymous memory around `address` that /proc shows and no record told of, as a new map. */
struct map *region_discover(struct process_table *processes, struct process *process,
                            uint64_t address);

/* Where the thread-local variables of running threads lie. */
struct thread_locals *thread_locals_create(void);
void thread_locals_destroy(struct thread_locals *locals);
void thread_locals_forget(struct thread_locals *locals, uint32_t tid);

struct thread_local_block {
    uint64_t start;
    uint64_t size;
    struct binary *binary;
};

/* Whether it is the stack of a thread other than the first. */
bool mapping_is_thread_stack(const struct mapping *mapping);

/*
 * The thread pointer of the thread that has this stack, worked out from files alone; 0 if it cannot
 * be.
 */
uint64_t stack_thread_pointer(struct names *names, struct process *process,
                              const struct mapping *stack);

/* The program's own block in such a stack. */
bool stack_thread_locals(struct names *names, struct process *process, const struct mapping *stack,
                         struct thread_local_block *block);

/* The thread's own block that `address`, which is in `map`, lies in. `time` is the sample's. */
bool thread_locals_find(struct names *names, const struct thread *thread, const struct map *map,
                        uint64_t time, uint64_t address, struct thread_local_block *block);
