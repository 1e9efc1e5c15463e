/* The processes, threads and mappings that exist at the current point of the record stream. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "record/base/process/range_tree.h"
#include "record/base/records/record.h"

/* Anonymous memory that /proc showed in a process, no later than `time`. */
struct sighting {
    uint64_t time; /* CLOCK_MONOTONIC. */
    uint64_t start;
    uint64_t end;
    uint32_t process_id; /* 0 for no sighting. */
};

/* One mmap, less the parts that newer maps have overlapped. */
struct map {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* Of `start` in the file. */
    uint64_t device;
    uint64_t inode;
    const char *path; /* An interned GRefString: equal paths are one pointer. */
    uint32_t protection;
    bool shared;
    struct build_id build_id;

    /* Kept here by record/symbols/names, so that it need not look a map up twice. Zero at first. */
    struct binary *binary;
    uint32_t mapping_id;
    bool has_run;             /* It was compared with the file whose code it may be a copy of. */
    uint64_t reserved_end;    /* Where an inaccessible map ended before it was cut. */
    bool holds_stacks;        /* Of its process's `stack_size`, from `reserved_end` down. */
    struct sighting sighting; /* Of other memory in its place. */
};

/* One address space: an exec starts a new one. */
struct process {
    uint32_t pid;
    uint32_t id;            /* Never reused; 0 for the kernel. */
    uint64_t generation;    /* Changes whenever the maps do. */
    struct range_tree maps; /* Of struct map. Those of code are marked. */
    struct map *recent[4];
    unsigned references;
    uint32_t code_maps;      /* Counted by record/symbols/names, to notice new libraries. */
    bool has_started_thread; /* It keeps these two as well. */
    uint64_t stack_size;     /* Of threads whose guard is no map, with that guard; else 0. */
};

struct thread {
    uint32_t tid;
    GRefString *comm; /* Interned; NULL if unknown. */
    struct process *process;
    uint32_t row_id;    /* In raw_thread; 0 until it has a sample under this name. */
    uint64_t exit_time; /* 0 while it runs. */
    /* Kept by record/symbols/names: the anonymous memory that it mapped last. */
    uint64_t last_map_start, last_map_time;
};

struct process_table *process_table_create(void);
void process_table_destroy(struct process_table *table);

/* Finds a thread, making it and its process if they are new. */
struct thread *process_table_thread(struct process_table *table, uint32_t pid, uint32_t tid);

/* Whether a record has named this thread, and none has told of its exit. */
bool process_table_follows(struct process_table *table, uint32_t pid, uint32_t tid);

/* The pid of each thread that it follows, as an array of uint32_t. */
GArray *process_table_followed(struct process_table *table);

/* That of the thread last found, or else the kernel. */
struct process *process_table_recent(struct process_table *table);

/* The newest process of this pid; NULL if there is none. */
struct process *process_table_find(struct process_table *table, uint32_t pid);

/* Those of every pid. The caller frees the list. */
GList *process_table_list(struct process_table *table);

/* Visits every struct map, also of processes that an exec has replaced; a shared one only once. */
void process_table_visit_maps(struct process_table *table,
                              void (*visit)(const void *map, void *context), void *context);

/* Gives up one of a process's `references`. It may be NULL. */
void process_table_release(struct process_table *table, struct process *process);

/* Holds the maps of the kernel and its modules. */
struct process *process_table_kernel(struct process_table *table);

/* Applies a record that is no sample. Returns the process that it was about, or NULL. */
struct process *process_table_apply(struct process_table *table, const struct record *record);

/* A map that these give is the process's own, and is good until the next record is applied. */
struct map *process_find_map(struct process *process, uint64_t address);

/* The nearest map that ends at or below `address`; NULL if there is none. */
struct map *process_map_below(struct process *process, uint64_t address);

/* The map after `map`, or the first for NULL; NULL after the last. */
struct map *process_next_map(struct process *process, const struct map *map);
struct map *process_next_code_map(struct process *process, const struct map *map);

#define FOR_EACH_CODE_MAP(name, process) \
    for (struct map * (name) = NULL; ((name) = process_next_code_map(process, name));)
