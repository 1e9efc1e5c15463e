#include "record/symbols/names/jitdump.h"

#include "record/base/records/cursor.h"
#include "util/files.h"

enum {
    MAGIC = 0x4a695444,
    HEADER_BYTES = 40,
    PREFIX_BYTES = 16,
    LARGEST_RECORD = 64 << 20,
    FLAG_PROCESSOR_TIME = 1,
    /* V8 adds the size of the ELF header that `perf inject` once put before the code. */
    V8_LINE_SHIFT = 0x40,
};

#define V8_RESERVED_WORD 0xdeadbeef

enum jitdump_record {
    JITDUMP_LOAD,
    JITDUMP_MOVE,
    JITDUMP_LINES, /* Comes before the load that it describes. */
};

static bool read_header(struct jitdump *dump, const uint8_t *bytes)
{
    struct cursor header = cursor_over(bytes, HEADER_BYTES, false);
    uint32_t magic = cursor_u32(&header);
    header.swapped = dump->is_swapped = magic != MAGIC;
    cursor_u32(&header); /* The version. */
    uint32_t size = cursor_u32(&header);
    cursor_u32(&header); /* The machine. */
    dump->line_shift = cursor_u32(&header) == V8_RESERVED_WORD ? V8_LINE_SHIFT : 0;
    cursor_u32(&header); /* The pid. */
    dump->created_ns = cursor_u64(&header);
    dump->has_times = !(cursor_u64(&header) & FLAG_PROCESSOR_TIME);
    if ((magic != MAGIC && magic != GUINT32_SWAP_LE_BE(MAGIC)) || size < HEADER_BYTES)
        return false;
    dump->position = size;
    return true;
}

static const char *take_text(struct cursor *record)
{
    return cursor_text(record, strnlen((const char *)record->at, cursor_left(record)) + 1);
}

static GArray *read_lines(const struct jitdump *dump, struct cursor *record, uint64_t *start)
{
    GArray *lines = g_array_new(false, false, sizeof(struct jit_line));
    struct jit_line line = {0};
    *start = cursor_u64(record);
    for (uint64_t left = cursor_u64(record); left; left--) {
        uint64_t offset = cursor_u64(record) - *start - dump->line_shift;
        line.line = (int32_t)cursor_u32(record);
        cursor_u32(record); /* The column. */
        const char *file = take_text(record);
        if (record->overrun)
            break;
        if (strcmp(file, "\xff") != 0) /* Which stands for the file before. */
            line.file = g_intern_string(file);
        if (offset <= UINT32_MAX && offset >= line.offset) {
            line.offset = offset;
            g_array_append_val(lines, line);
        }
    }
    return lines;
}

/* NULL if the record is malformed. */
static struct jit_function *read_function(const struct jitdump *dump, enum jitdump_record kind,
                                          struct cursor *record, uint64_t record_end)
{
    struct jit_function function = {.earliest_ns = dump->newest_ns, .latest_ns = dump->newest_ns};
    cursor_take(record, 2, sizeof(uint64_t)); /* The pid and tid, and the address once more. */
    if (kind == JITDUMP_MOVE)
        function.moved_from = cursor_u64(record);
    function.start = cursor_u64(record);
    function.size = cursor_u64(record);
    cursor_u64(record); /* The function's number. */
    const char *name = kind == JITDUMP_LOAD ? take_text(record) : NULL;
    if (record->overrun || !jit_bounds_are_valid(function.start, function.size) ||
        (!name && !function.moved_from))
        return NULL;
    if (name && cursor_left(record) >= function.size)
        function.code_position = record_end - cursor_left(record);
    function.name = g_strdup(name);
    return g_memdup2(&function, sizeof function);
}

bool jitdump_read(struct jitdump *dump, int fd, GQueue *functions)
{
    if (!dump->position) {
        g_autofree uint8_t *header = file_read_at(fd, 0, HEADER_BYTES);
        if (!header || !read_header(dump, header))
            return !header;
    }
    g_autoptr(GArray) lines = NULL;
    uint64_t lines_start = 0;
    for (uint64_t position = dump->position;;) {
        g_autofree uint8_t *prefix = file_read_at(fd, position, PREFIX_BYTES);
        if (!prefix)
            return true;
        struct cursor record = cursor_over(prefix, PREFIX_BYTES, dump->is_swapped);
        uint32_t kind = cursor_u32(&record), size = cursor_u32(&record);
        g_autofree uint8_t *body = size >= PREFIX_BYTES && size <= LARGEST_RECORD
                                       ? file_read_at(fd, position, size)
                                       : NULL;
        if (!body)
            return true; /* It may still be being written. */
        dump->newest_ns = cursor_u64(&record);
        record = cursor_over(body + PREFIX_BYTES, size - PREFIX_BYTES, dump->is_swapped);
        position += size;
        if (kind == JITDUMP_LINES) {
            g_clear_pointer(&lines, g_array_unref);
            lines = read_lines(dump, &record, &lines_start);
        }
        struct jit_function *function =
            kind <= JITDUMP_MOVE ? read_function(dump, kind, &record, position) : NULL;
        if (function) {
            if (function->start == lines_start)
                function->lines = g_steal_pointer(&lines);
            g_clear_pointer(&lines, g_array_unref);
            g_queue_push_tail(functions, function);
        }
        /* Lines whose function is yet to be written are read again with it. */
        if (!lines)
            dump->position = position;
    }
}
