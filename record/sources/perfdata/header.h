/* The start of a perf.data file or pipe and, for a file, the sections that it points to. */
#pragma once /* Private to this folder. */

#include "record/sources/perfdata/description.h"

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16, /* The magic and the header's size: how both forms begin. */
};

struct file_header {
    bool swapped;
    bool is_pipe;
    /* The rest is of the file form. */
    uint64_t data_offset;
    uint64_t data_size; /* 0 if perf did not finish the file. */
    bool in_directory;  /* Its records go on in data.0, data.1... */
    bool cut_short;     /* Some features lie past the end. */
};

/* Whether the first MAGIC_SIZE bytes are those of any perf.data. */
bool header_has_magic(const void *start);

/* Takes the first PIPE_HEADER_SIZE bytes, whose magic is known to be good. */
bool header_begin(struct file_header *header, const void *start, GError **error);

/* Reads the rest of the file form from a regular file, and seeks to its first record. */
bool header_read_file(struct file_header *header, int fd, struct description *description,
                      GError **error);
