#include "record/sources/perfdata/reader.h"

#include <unistd.h>
#include <zstd.h>

#include "record/sources/perfdata/limits.h"

enum {
    /* Holds any record, and stays in the cache between the kernel's copy and ours. */
    WINDOW_SIZE = 128 << 10
};

struct read_window {
    uint8_t *bytes;
    size_t start; /* Of what is not yet taken. */
    size_t end;
};

struct perfdata_reader {
    struct reader_settings settings;
    struct read_window plain;
    uint64_t bytes_read;
    uint64_t record_offset;
    bool cut_short;

    /* One zstd stream runs through all compressed records, and its records straddle them. */
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed; /* Within `plain`. */
    bool unpacking;       /* `packed`, or zstd itself, may hold more. */
    struct read_window unpacked;
    uint64_t may_unpack; /* How many more bytes, before it is taken for a decompression bomb. */
};

enum take_result {
    TAKEN,
    NEEDS_MORE,
    NO_RECORD
};

struct perfdata_reader *reader_create(const struct reader_settings *settings)
{
    struct perfdata_reader *reader = g_new0(struct perfdata_reader, 1);
    reader->settings = *settings;
    reader->record_offset = settings->offset;
    reader->plain.bytes = g_malloc(WINDOW_SIZE);
    reader->may_unpack = settings->expansion_allowance;
    return reader;
}

void reader_destroy(struct perfdata_reader *reader)
{
    if (!reader)
        return;
    ZSTD_freeDStream(reader->zstd);
    g_free(reader->plain.bytes);
    g_free(reader->unpacked.bytes);
    g_free(reader);
}

ssize_t read_fully(int fd, void *buffer, size_t size, GError **error)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, (uint8_t *)buffer + done, size - done));
        if (count < 0) {
            int cause = errno;
            set_error_code(error, cause, "%s", g_strerror(cause));
            return -1;
        }
        if (count == 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

static size_t window_held(const struct read_window *window)
{
    return window->end - window->start;
}

static void window_make_room(struct read_window *window)
{
    memmove(window->bytes, window->bytes + window->start, window_held(window));
    window->end -= window->start;
    window->start = 0;
}

static inline enum take_result window_take(struct read_window *window, bool swapped,
                                           struct cursor *record, uint32_t *type)
{
    struct cursor held = cursor_over(window->bytes + window->start, window_held(window), swapped);
    struct perf_event_header header = decode_header(&held);
    if (held.overrun || header.size > window_held(window))
        return NEEDS_MORE;
    if (header.size < RECORD_HEADER_SIZE)
        return NO_RECORD;
    *record = cursor_over(window->bytes + window->start, header.size, swapped);
    *type = header.type;
    window->start += header.size;
    return TAKEN;
}

/* False at the end, and on an error. */
static bool read_more(struct perfdata_reader *reader, GError **error)
{
    struct read_window *plain = &reader->plain;
    window_make_room(plain);
    size_t wanted = MIN(WINDOW_SIZE - plain->end, reader->settings.size - reader->bytes_read);
    ssize_t count = read_fully(reader->settings.fd, plain->bytes + plain->end, wanted, error);
    if (count <= 0)
        return false;
    plain->end += (size_t)count;
    reader->bytes_read += (size_t)count;
    return true;
}

/* The bytes ran out, perhaps with some still `wanted`. Returns false. */
static bool reach_end(struct perfdata_reader *reader, bool wanted, GError **error)
{
    if (*error)
        return false;
    if (reader->bytes_read == reader->settings.size && wanted)
        return set_error(error, "a record runs past the end of the data");
    reader->cut_short |=
        wanted || window_held(&reader->unpacked) ||
        (reader->settings.size != READ_TO_END && reader->bytes_read < reader->settings.size);
    return false;
}

static bool start_unpacking(struct perfdata_reader *reader, uint32_t type, struct cursor record,
                            GError **error)
{
    decode_header(&record);
    uint64_t size = type == TOOL_COMPRESSED2 ? cursor_u64(&record) : cursor_left(&record);
    reader->packed = (ZSTD_inBuffer){cursor_take(&record, size, 1), size, 0};
    if (record.overrun)
        return set_error(error, "a compressed record is shorter than its contents");
    if (!reader->zstd) {
        reader->zstd = ZSTD_createDStream();
        reader->unpacked.bytes = g_malloc(WINDOW_SIZE);
    }
    reader->may_unpack += size * LIMIT_EXPANSION_RATIO;
    reader->unpacking = true;
    return true;
}

static bool unpack_more(struct perfdata_reader *reader, GError **error)
{
    struct read_window *unpacked = &reader->unpacked;
    window_make_room(unpacked);
    ZSTD_outBuffer out = {unpacked->bytes, WINDOW_SIZE, unpacked->end};
    size_t status = ZSTD_decompressStream(reader->zstd, &out, &reader->packed);
    if (ZSTD_isError(status))
        return set_error(error, "a record does not decompress (%s)", ZSTD_getErrorName(status));
    unpacked->end = out.pos;
    reader->unpacking = reader->packed.pos < reader->packed.size || out.pos == out.size;
    return true;
}

static bool count_unpacked(struct perfdata_reader *reader, size_t size, GError **error)
{
    size = MAX(size, LIMIT_EXPANSION_LEAST_RECORD);
    if (size > reader->may_unpack)
        return set_error_code(error, EFBIG, "its compressed records grow more than %d-fold",
                              LIMIT_EXPANSION_RATIO);
    reader->may_unpack -= size;
    return true;
}

/* False when the compressed record at hand gives no more, and on an error. */
static bool next_unpacked(struct perfdata_reader *reader, struct cursor *record, GError **error)
{
    for (;;) {
        uint32_t type;
        enum take_result result =
            window_take(&reader->unpacked, reader->settings.swapped, record, &type);
        if (result == TAKEN)
            return count_unpacked(reader, cursor_left(record), error);
        if (result == NO_RECORD)
            return set_error(error, "a compressed record holds one that is under 8 bytes long");
        if (!reader->unpacking || !unpack_more(reader, error))
            return false;
    }
}

bool reader_next(struct perfdata_reader *reader, struct cursor *record, GError **error)
{
    for (;;) {
        if (reader->zstd && next_unpacked(reader, record, error))
            return true;
        if (*error)
            return false;
        reader->record_offset =
            reader->settings.offset + reader->bytes_read - window_held(&reader->plain);
        uint32_t type;
        switch (window_take(&reader->plain, reader->settings.swapped, record, &type)) {
        case TAKEN:
            if (type != TOOL_COMPRESSED && type != TOOL_COMPRESSED2)
                return true;
            if (!start_unpacking(reader, type, *record, error))
                return false;
            break;
        case NEEDS_MORE:
            if (!read_more(reader, error))
                return reach_end(reader, window_held(&reader->plain), error);
            break;
        case NO_RECORD:
            return set_error(error, "a record claims to be under 8 bytes long");
        }
    }
}

bool reader_payload(struct perfdata_reader *reader, uint64_t *left, struct cursor *piece,
                    GError **error)
{
    struct read_window *plain = &reader->plain;
    if (!*left)
        return false;
    if (reader->unpacking)
        return set_error(error, "a compressed record holds trace data");
    if (!window_held(plain) && !read_more(reader, error))
        return reach_end(reader, true, error);
    size_t size = MIN(*left, window_held(plain));
    *piece = cursor_over(plain->bytes + plain->start, size, reader->settings.swapped);
    plain->start += size;
    *left -= size;
    return true;
}

bool reader_was_cut_short(const struct perfdata_reader *reader)
{
    return reader->cut_short;
}

uint64_t reader_offset(const struct perfdata_reader *reader)
{
    return reader->record_offset;
}
