#include "record/sources/perfdata/salvage.h"

#include <unistd.h>

enum {
    SEARCH_SIZE = 4 << 20
};

/* Each ABI fixes its loader's name. */
static const struct {
    const char *loader;
    const char *arch;
} loaders[] = {
    {"/ld-linux-x86-64.so.2", "x86_64"},
    {"/ld-musl-x86_64.so.1", "x86_64"},
    {"/ld-linux-aarch64.so.1", "aarch64"},
    {"/ld-musl-aarch64.so.1", "aarch64"},
    {"/ld64.so.2", "ppc64le"},
    {"/ld-musl-powerpc64le.so.1", "ppc64le"},
};

static const char *arch_of_record(struct cursor bytes)
{
    struct record_layout no_trailer = {.swapped = bytes.swapped};
    struct record record;
    if (!decode_other(&no_trailer, bytes.at, cursor_left(&bytes), &record) ||
        record.kind != RECORD_MAP)
        return NULL;
    for (size_t index = 0; index < G_N_ELEMENTS(loaders); index++)
        if (g_str_has_suffix(record.map.path, loaders[index].loader))
            return loaders[index].arch;
    return NULL;
}

const char *salvage_arch(const struct reader_settings *settings)
{
    off_t position = lseek(settings->fd, 0, SEEK_CUR);
    struct perfdata_reader *reader = reader_create(settings);
    g_autoptr(GError) ignored = NULL; /* The import proper will report the same error. */
    const char *arch = NULL;
    struct cursor record;
    for (size_t size = 0; !arch && size < SEARCH_SIZE && reader_next(reader, &record, &ignored);) {
        arch = arch_of_record(record);
        size += cursor_left(&record);
    }
    reader_destroy(reader);
    lseek(settings->fd, position, SEEK_SET);
    return arch;
}
