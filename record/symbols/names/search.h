/* Finds the file that a recorded binary was, and its debug file. */
#pragma once

#include "record/symbols/names/elf_file.h"
#include "record/symbols/names/names.h"

struct file_search {
    const struct name_settings *settings;
    const struct arch *arch; /* Of the recording. */
    bool other_host;         /* The recording says that it was made elsewhere. */
    bool same_host;          /* It says that it was made here. */
    bool same_release;       /* Its kernel release is the running one. */
    bool may_fetch;          /* Ask debuginfod for what is not on this machine. */
    char release[65];
    int64_t ended_ns; /* When the perf.data file was last written; 0 if unknown. */
};

/* What a recording knows of a file. Any number may be 0, for unknown. */
struct file_identity {
    char *path;
    struct build_id build_id;
    uint64_t inode;
    int64_t modified_ns;
};

/* Takes note of one row of the recording's meta table. */
void search_learn(struct file_search *search, const char *key, const char *value);

void search_assume_this_machine(struct file_search *search);

struct build_id search_running_kernel_id(void);

/* Whether a kernel with this id, which may be unknown, is the running one. */
bool search_is_running_kernel(const struct file_search *search, const struct build_id *id);

/* The paths, in order, at which caches keep what perf's cache calls `kind`: elf, kallsyms... */
GPtrArray *search_cache_paths(const struct file_search *search, const struct build_id *id,
                              const char *kind);

/*
 * These return NULL, and say why in `*problem`, unless they find the very file. `root` is the
 * directory that a container's paths are relative to, or NULL.
 */
struct elf_file *search_binary(const struct file_search *search, const struct file_identity *wanted,
                               const char *root, char **problem);
struct elf_file *search_kernel_image(const struct file_search *search, const struct build_id *id,
                                     char **problem);

/*
 * The separate debug file of `file` that has `section`, or NULL. `path` is the recorded one.
 */
struct elf_file *search_debug_file(const struct file_search *search, const struct elf_file *file,
                                   const char *path, const char *root, const char *section);

/* The file that dwz left at `path`, or NULL. */
struct elf_file *search_shared_debug_file(const struct file_search *search, const char *path,
                                          const char *root, const struct build_id *id);

/* Overlay file systems change an inode number's high bits between mmap records and stat. */
static inline bool inodes_match(uint64_t a, uint64_t b)
{
    return (uint32_t)a == (uint32_t)b;
}
