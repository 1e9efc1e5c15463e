/* Opens files whose paths came from a profiled program or from someone's perf.data. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/*
 * Opens a regular file for reading, or returns -1 with errno set (ENODEV for any other kind). A
 * device, a FIFO or a file of /proc or /sys is never opened: that can block, or act on hardware.
 * `flags` may be O_NOFOLLOW.
 */
int file_open_regular(const char *path, int flags);

/* Whether `path` exists and file_open_regular refuses its kind: for paths that libdw opens. */
bool file_is_special(const char *path);

/* When the contents last changed, in nanoseconds since 1970; 0 if unknown. */
int64_t file_modified_ns(int fd);

/* Exactly `size` bytes, to be freed; NULL if the file does not have them. */
void *file_read_at(int fd, uint64_t offset, uint64_t size);

/* A descriptor for a file in memory that holds these bytes, or -1. */
int file_from_memory(const void *bytes, size_t size);

/* What follows the last slash, or all of a path that has none. */
const char *path_last_part(const char *path);

/* Raises the limit on open files as far as it may go. Children inherit that. */
void allow_all_descriptors(void);
