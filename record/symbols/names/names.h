/*
 * Gives code and data addresses their ids and ELF names while a recording is written, and fills
 * raw_binary, raw_symbol, raw_instruction, raw_mapping and raw_variable. A binary is read when a
 * sample first needs it, and each distinct instruction is named once. Anything that goes wrong
 * costs names, never samples.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>

#include "record/base/process/process.h"
#include "schema/format.h"
#include "schema/writer.h"
#include "util/options.h"

/* Where to look for binaries, beyond the recorded paths, and what to keep of them. */
struct name_settings {
    const char *buildid_dir;
    const char *symfs;
    const char *kallsyms;
    const char *vmlinux;
    const char *ranges;
    bool debuginfod;  /* Ask its servers for the files that are not here. */
    bool keep_source; /* Store the text of hot functions' lines, beside each file's checksum. */
};

extern const struct option_spec name_options[];

/* `live`: the processes run on this machine now, so /proc may be asked about them. */
struct names *names_create(const struct name_settings *settings, bool live,
                           struct process_table *processes, struct writer *writer);
void names_destroy(struct names *names);

/* Passes on a row of an import's meta table: arch, hostname, kernel or imported_mtime_ns. */
void names_learn(struct names *names, const char *key, const char *value);

/* A perf.data file says that the binary at `path` had this build id. */
void names_expect_build_id(struct names *names, const char *path, const struct build_id *build_id);

/* Called after each record that is no sample has been applied. `process` may be NULL. */
void names_observe(struct names *names, const struct record *record, struct process *process);

struct code_location {
    uint32_t instruction_id;
    uint64_t bias; /* raw_context.code_bias */
};

/* Of a RECORD_SAMPLE, whose thread this is. */
struct code_location names_locate_code(struct names *names, struct thread *thread,
                                       const struct record *record);

/* The instruction of all samples in this mode that do not say where they were. */
struct code_location names_locate_no_code(struct names *names, enum cpu_mode mode);

/*
 * Between these two, the kernel's instructions may have ids and no rows yet. An import then goes on
 * while another thread reads /proc/kallsyms.
 */
void names_allow_postponing(struct names *names);
void names_write_postponed(struct names *names);

enum {
    EXPECTED_SAMPLES = 8
};

/* Starts to fetch what naming a sample will read, EXPECTED_SAMPLES before its turn. Only a hint. */
void names_expect_code(struct names *names, struct process *process, enum cpu_mode mode,
                       uint64_t ip);

/* As names_locate_code, for any code address, such as one in a call chain. */
struct code_location names_locate_address(struct names *names, struct process *process,
                                          enum cpu_mode mode, uint64_t ip);

/* Where the code at a user address comes from. */
struct code_file {
    uint64_t serial; /* Of the binary: never reused, as its address in memory may be. */
    uint64_t offset; /* Of the address, in the file. */
};

/* False unless a binary's file is mapped at `ip`. Opens nothing. */
bool names_find_code_file(struct names *names, struct process *process, uint64_t ip,
                          struct code_file *found);

/* The file that an executable map holds, or NULL. Good until the next call of any function here. */
const struct elf_file *names_map_file(struct names *names, const struct process *process,
                                      struct map *map);

/* The user function at `ip` as its file spells it, or NULL. Good until the next call. */
const char *names_function_at(struct names *names, struct process *process, uint64_t ip);

/* The raw_mapping id of a sample's data address, whatever mode accessed it; 0 if there is none. */
uint32_t names_locate_data(struct names *names, struct thread *thread, const struct record *record);

/* A stretch of machine code that starts on an instruction boundary: as a rule, one function. */
struct code_span {
    uint64_t start; /* A run-time address. */
    uint64_t size;
    const uint8_t *bytes; /* The same pointer in every process, until names_code_era changes. */
    bool is_guess;        /* Its function's bounds are unknown, so it may start anywhere in one. */
};

uint32_t names_code_era(const struct names *names);

/*
 * Finds the function around `ip` from symbols or, in a stripped binary, unwind tables. On success
 * `bytes` is NULL if the bounds are known and the code cannot be read, as for most kernels.
 */
bool names_find_function(struct names *names, struct process *process, enum cpu_mode mode,
                         uint64_t ip, struct code_span *span);

/*
 * The same for a sample's own instruction, or else a stretch of code around it. `ip` must be the
 * start of an instruction that ran at `time`.
 */
bool names_find_code(struct names *names, struct process *process, enum cpu_mode mode, uint64_t ip,
                     uint64_t time, struct code_span *span);

/* Says that records have CLOCK_MONOTONIC times, which can be compared with a look at /proc. */
void names_trust_times(struct names *names);

/* Takes over the thread of kernel_list_read_early, or NULL. */
void names_adopt_kernel_list(struct names *names, GThread *early_list);

/* A running glibc thread's thread pointer (on x86-64, the base of %fs); 0 if it is unknown. */
uint64_t names_thread_pointer(struct names *names, const struct thread *thread);

/*
 * Hands over the binaries, for names_finish: some may be deleted or in containers by now, and are
 * open here alone. After this, `names` can only be destroyed.
 */
struct binaries *names_take_binaries(struct names *names);
void binaries_destroy(struct binaries *binaries);

/* Whether no file stands behind a map of this path. */
bool path_is_anonymous(const char *path);
