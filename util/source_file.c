#include "util/source_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/files.h"

enum {
    LARGEST_SOURCE = 64 << 20,
    LONGEST_LINE = 200,
};

static bool looks_like_source(const char *path)
{
    return strstr(path, "/include/c++/") ||
           g_regex_match_simple(
               "\\.([chm](c|h|m|pp|xx|\\+\\+)?|tcc|[it]pp|in[cl]|cuh?|s|rs|go|d|zig|swift|ad[bs]|"
               "f(or|\\d\\d)?|[ly])$",
               path, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

struct source_file *source_file_read(const char *path)
{
    int fd = looks_like_source(path) ? file_open_regular(path, O_NOFOLLOW) : -1;
    if (fd < 0)
        return NULL;
    off_t size = lseek(fd, 0, SEEK_END);
    char *text = size > 0 && size <= LARGEST_SOURCE ? file_read_at(fd, 0, (uint64_t)size) : NULL;
    int64_t modified_ns = file_modified_ns(fd);
    close(fd);
    if (!text)
        return NULL;

    struct source_file *file = g_new0(struct source_file, 1);
    file->checksum = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)text, size);
    file->modified_ns = modified_ns;
    file->size = size;
    file->text = g_realloc(text, file->size + 1);
    file->text[size] = '\0';
    file->lines = g_ptr_array_new();
    for (char *rest = file->text; rest;)
        g_ptr_array_add(file->lines, strsep(&rest, "\n"));
    return file;
}

void source_file_destroy(struct source_file *file)
{
    if (!file)
        return;
    g_free(file->checksum);
    g_free(file->text);
    g_ptr_array_unref(file->lines);
    g_free(file);
}

char *source_file_line(const struct source_file *file, int64_t line)
{
    if (!file || line <= 0 || line > file->lines->len)
        return NULL;
    const char *text = file->lines->pdata[line - 1];
    return g_strstrip(g_utf8_make_valid(text, (gssize)strnlen(text, LONGEST_LINE)));
}
