#include "record/sources/perfdata/header.h"

#include <inttypes.h>
#include <unistd.h>

#include "record/sources/perfdata/limits.h"
#include "record/sources/perfdata/reader.h"

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" from a little-endian writer. */
#define OLD_MAGIC "PERFFILE"

enum {
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
    FEATURE_WORDS = 4,
};

struct section {
    uint64_t offset;
    uint64_t size;
};

/* The regular file that sections are read from. */
struct sections {
    int fd;
    uint64_t file_size;
    bool swapped;
};

static uint64_t magic_of(const void *start)
{
    struct cursor bytes = cursor_over(start, MAGIC_SIZE, false);
    return cursor_u64(&bytes);
}

bool header_has_magic(const void *start)
{
    return magic_of(start) == MAGIC || magic_of(start) == __builtin_bswap64(MAGIC) ||
           memcmp(start, OLD_MAGIC, MAGIC_SIZE) == 0;
}

bool header_begin(struct file_header *header, const void *start, GError **error)
{
    if (memcmp(start, OLD_MAGIC, MAGIC_SIZE) == 0)
        return set_error_code(error, EFBIG, "it is in the format of the first versions of perf");
    struct cursor bytes = cursor_over(start, PIPE_HEADER_SIZE, magic_of(start) != MAGIC);
    cursor_u64(&bytes);
    uint64_t size = cursor_u64(&bytes);
    *header = (struct file_header){.swapped = bytes.swapped, .is_pipe = size == PIPE_HEADER_SIZE};
    return header->is_pipe || (size >= FILE_HEADER_SIZE && size <= LIMIT_ATTR_SIZE) ||
           set_error(error, "its header claims to be %" PRIu64 " bytes long", size);
}

static struct section take_section(struct cursor *bytes)
{
    uint64_t offset = cursor_u64(bytes);
    return (struct section){offset, cursor_u64(bytes)};
}

static bool is_inside(const struct sections *file, struct section section)
{
    return section.size <= file->file_size && section.offset <= file->file_size - section.size;
}

/* Returns the memory that `bytes` reads, to be freed, or NULL. The size is known to be modest. */
static void *load(const struct sections *file, struct section section, const char *what,
                  struct cursor *bytes, GError **error)
{
    g_autofree void *memory = g_malloc(section.size + 1);
    ssize_t count = 0;
    if (is_inside(file, section) && lseek(file->fd, (off_t)section.offset, SEEK_SET) >= 0)
        count = read_fully(file->fd, memory, section.size, error);
    if (count < 0)
        return NULL;
    if ((uint64_t)count < section.size) {
        set_error(error, "it ends before the end of %s", what);
        return NULL;
    }
    *bytes = cursor_over(memory, section.size, file->swapped);
    return g_steal_pointer(&memory);
}

/* An entry is an attribute and then the section of its ids. */
static bool read_event(const struct sections *file, struct section place,
                       struct description *description, GError **error)
{
    struct cursor entry, ids;
    g_autofree void *entry_memory = load(file, place, "its list of events", &entry, error);
    if (!entry_memory)
        return false;
    size_t attr_size = place.size - SECTION_SIZE;
    struct cursor attr = cursor_over(cursor_take(&entry, attr_size, 1), attr_size, file->swapped);
    struct section id_place = take_section(&entry);
    if (!is_inside(file, id_place))
        return set_error(error, "it ends before the end of an event's ids");
    if (!within_limit(id_place.size / 8, LIMIT_IDS, "event ids", error))
        return false;
    g_autofree void *id_memory = load(file, id_place, "an event's ids", &ids, error);
    return id_memory && description_add_event(description, attr, ids, error);
}

static bool read_events(const struct sections *file, struct section list, uint64_t entry_size,
                        struct description *description, GError **error)
{
    if (entry_size < SECTION_SIZE || entry_size > LIMIT_ATTR_SIZE)
        return set_error(error, "its events claim to be %" PRIu64 " bytes long", entry_size);
    if (list.size < entry_size)
        return set_error(error, "it describes no event");
    for (uint64_t index = 0; index < list.size / entry_size; index++) {
        struct section place = {list.offset + index * entry_size, entry_size};
        if (!read_event(file, place, description, error))
            return false;
    }
    return true;
}

/* `slot` is the feature's entry in the table that follows the data. */
static bool read_feature(const struct sections *file, unsigned feature, struct section slot,
                         struct file_header *header, struct description *description,
                         GError **error)
{
    if (!is_inside(file, slot)) {
        header->cut_short = true;
        return true;
    }
    struct cursor bytes;
    g_autofree void *slot_memory = load(file, slot, "its features", &bytes, error);
    if (!slot_memory)
        return false;
    struct section place = take_section(&bytes);
    header->cut_short |= !is_inside(file, place);
    if (!is_inside(file, place) || !feature_is_wanted(feature))
        return true;
    if (place.size > LIMIT_FEATURE_SIZE) {
        description->damaged_features |= UINT64_C(1) << feature;
        return true;
    }
    g_autofree void *memory = load(file, place, "its features", &bytes, error);
    if (memory)
        feature_parse(description, feature, bytes);
    return memory;
}

static bool has_feature(const uint64_t *map, unsigned feature)
{
    return map[feature / 64] >> feature % 64 & 1;
}

static void take_feature_map(struct cursor *bytes, uint64_t *map)
{
    for (int word = 0; word < FEATURE_WORDS; word++)
        map[word] = cursor_u64(bytes);
    /* A 32-bit big-endian writer's words are 32 bits wide. Every perf writes the host name. */
    if (!has_feature(map, FEATURE_HOSTNAME) && has_feature(map, 32 + FEATURE_HOSTNAME))
        for (int word = 0; word < FEATURE_WORDS; word++)
            map[word] = map[word] << 32 | map[word] >> 32;
}

bool header_read_file(struct file_header *header, int fd, struct description *description,
                      GError **error)
{
    struct sections file = {fd, (uint64_t)lseek(fd, 0, SEEK_END), header->swapped};
    struct cursor bytes;
    g_autofree void *memory =
        load(&file, (struct section){0, FILE_HEADER_SIZE}, "its header", &bytes, error);
    if (!memory)
        return false;
    cursor_take(&bytes, PIPE_HEADER_SIZE, 1);
    uint64_t entry_size = cursor_u64(&bytes);
    struct section events = take_section(&bytes);
    struct section data = take_section(&bytes);
    take_section(&bytes); /* Event types, long unused. */
    uint64_t map[FEATURE_WORDS];
    take_feature_map(&bytes, map);

    if (data.offset < FILE_HEADER_SIZE || data.offset > INT64_MAX / 2 || data.size > INT64_MAX / 2)
        return set_error(error, "its header puts the data in an impossible place");
    if (!read_events(&file, events, entry_size, description, error))
        return false;
    header->data_offset = data.offset;
    header->data_size = data.size;
    header->in_directory = has_feature(map, FEATURE_DIR_FORMAT);

    /* An unfinished file lists the features that it was going to have. */
    struct section slot = {data.offset + data.size, SECTION_SIZE};
    for (unsigned feature = 0; data.size && feature < 64 * FEATURE_WORDS; feature++) {
        if (!has_feature(map, feature))
            continue;
        if (!read_feature(&file, feature, slot, header, description, error))
            return false;
        slot.offset += SECTION_SIZE;
    }
    lseek(fd, (off_t)MIN(data.offset, file.file_size), SEEK_SET);
    return true;
}
