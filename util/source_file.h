/* Reads a source file whose path came from a binary or a recording, which can name any file. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct source_file {
    char *checksum; /* SHA-256, in hexadecimal. */
    int64_t modified_ns;
    size_t size;
    char *text;
    GPtrArray *lines; /* Into `text`. */
};

/* NULL unless it is a regular file, no link, of at most 64 MiB, and named as source code is. */
struct source_file *source_file_read(const char *path);
void source_file_destroy(struct source_file *file);

/* A line, from 1, trimmed and cut to a length that suits a listing. To be freed; may be NULL. */
char *source_file_line(const struct source_file *file, int64_t line);
