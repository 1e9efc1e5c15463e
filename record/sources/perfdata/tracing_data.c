#include "record/sources/perfdata/tracing_data.h"

#include "record/base/records/cursor.h"
#include "record/pipeline/tracepoints/format.h"

static const char MAGIC[] = "\x17\x08\x44tracing";

struct tracing_data {
    GHashTable *by_id; /* struct tracepoint */
    GStringChunk *texts;
};

static const char *take_string(struct cursor *bytes)
{
    return cursor_text(bytes, strnlen((const char *)bytes->at, cursor_left(bytes)) + 1);
}

/* A count, and then that many files, each after its size. */
static void take_formats(struct tracing_data *data, struct cursor *bytes, const char *system)
{
    for (uint32_t left = cursor_u32(bytes); left; left--) {
        uint64_t size = cursor_u64(bytes);
        const char *file = (const char *)cursor_take(bytes, size, 1);
        if (bytes->overrun)
            return;
        const char *format = g_string_chunk_insert_len(data->texts, file, (gssize)size);
        struct tracepoint tracepoint = {true, bytes->swapped, system, format};
        /* The kernel's ids have 16 bits, which also bounds the table. */
        uint64_t id = trace_format_id(format);
        if (id <= UINT16_MAX)
            g_hash_table_replace(data->by_id, GSIZE_TO_POINTER(id),
                                 g_memdup2(&tracepoint, sizeof(tracepoint)));
    }
}

/* The magic, a version, the byte order, the sizes of a long and a page, and two named files. */
static void take_preamble(struct cursor *bytes)
{
    const uint8_t *magic = cursor_take(bytes, strlen(MAGIC), 1);
    if (!magic || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
        cursor_fail(bytes);
    take_string(bytes);
    const uint8_t *is_big_endian = cursor_take(bytes, 2 + sizeof(uint32_t), 1);
    bytes->swapped = is_big_endian && !!*is_big_endian != (G_BYTE_ORDER == G_BIG_ENDIAN);
    for (int file = 0; file < 2; file++) {
        take_string(bytes);
        cursor_take(bytes, cursor_u64(bytes), 1);
    }
}

struct tracing_data *tracing_data_create(const void *bytes, size_t size)
{
    struct tracing_data *data = g_new0(struct tracing_data, 1);
    data->by_id = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    data->texts = g_string_chunk_new(4096);

    struct cursor cursor = cursor_over(size ? bytes : "", size, false);
    take_preamble(&cursor);
    take_formats(data, &cursor, "ftrace");
    for (uint32_t systems = cursor_u32(&cursor); systems && !cursor.overrun; systems--)
        take_formats(data, &cursor, g_string_chunk_insert(data->texts, take_string(&cursor)));
    return data;
}

void tracing_data_destroy(struct tracing_data *data)
{
    if (!data)
        return;
    g_hash_table_unref(data->by_id);
    g_string_chunk_free(data->texts);
    g_free(data);
}

struct tracepoint tracing_data_find(const struct tracing_data *data, uint64_t id)
{
    const struct tracepoint *found =
        data ? g_hash_table_lookup(data->by_id, GSIZE_TO_POINTER(id)) : NULL;
    return found ? *found : (struct tracepoint){.is_one = true};
}
