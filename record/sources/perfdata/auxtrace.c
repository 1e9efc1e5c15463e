#include "record/sources/perfdata/auxtrace.h"

#include "record/sources/perfdata/limits.h"
#include "record/sources/spe/spe.h"

#define SPE_PMU "arm_spe"

enum {
    AUXTRACE_ARM_SPE = 4,
    SPE_INFO_V1_SIZE = 16,
    PADDING_MAX = 7, /* perf pads each chunk with zeros to a multiple of 8 bytes. */
    TAIL_SIZE = 256, /* Several records. */
};

/* One AUX ring, as perf copied it out chunk by chunk. */
struct auxtrace_buffer {
    struct spe_decoder *decoder;
    uint64_t offset; /* Of the next byte to decode, counted without wrapping. */
    /* Zeros at the end of the last chunk. The next one's offset shows how many were padding. */
    size_t zeros_held;
    GByteArray *tail; /* The last bytes that were decoded. */
};

struct auxtrace {
    struct description *description;
    struct stream *stream;
    bool is_spe;
    struct spe_clock clock;
    GHashTable *buffers;       /* Index -> struct auxtrace_buffer. */
    GHashTable *buffer_events; /* Index -> that of its event, from ID_INDEX. */
    unsigned first_event;      /* No event before this index is an SPE event. */
    uint64_t *midrs;           /* By CPU, if the file has them; 0 where unknown. */
};

static void destroy_buffer(void *item)
{
    struct auxtrace_buffer *buffer = item;
    spe_decoder_destroy(buffer->decoder);
    g_byte_array_unref(buffer->tail);
    g_free(buffer);
}

struct auxtrace *auxtrace_create(struct description *description, struct stream *stream)
{
    struct auxtrace *trace = g_new0(struct auxtrace, 1);
    trace->description = description;
    trace->stream = stream;
    trace->buffers = g_hash_table_new_full(NULL, NULL, NULL, destroy_buffer);
    trace->buffer_events = g_hash_table_new(NULL, NULL);
    trace->midrs = g_new0(uint64_t, RECORD_CPU_LIMIT);
    return trace;
}

void auxtrace_destroy(struct auxtrace *trace)
{
    if (!trace)
        return;
    g_hash_table_unref(trace->buffers);
    g_hash_table_unref(trace->buffer_events);
    g_free(trace->midrs);
    g_free(trace);
}

bool auxtrace_gives_samples(const struct auxtrace *trace)
{
    return trace->is_spe;
}

/* Version 2 has a header, and then for each CPU a magic number, its number and its parameters. */
static uint64_t take_spe_cpus(struct auxtrace *trace, struct cursor *body)
{
    cursor_u64(body); /* The version. */
    uint64_t header_words = cursor_u64(body);
    uint64_t pmu_type = cursor_u64(body);
    uint64_t cpus = cursor_u64(body);
    cursor_take(body, header_words - 4, 8);
    for (; cpus && !body->overrun; cpus--) {
        cursor_u64(body);
        uint64_t cpu = cursor_u64(body);
        uint64_t parameters = cursor_u64(body);
        uint64_t midr = cursor_u64(body);
        cursor_take(body, parameters - 1, 8);
        if (cpu < RECORD_CPU_LIMIT)
            trace->midrs[cpu] = midr;
    }
    return pmu_type;
}

void auxtrace_take_info(struct auxtrace *trace, struct cursor *body)
{
    if (cursor_u32(body) != AUXTRACE_ARM_SPE || trace->is_spe)
        return;
    cursor_u32(body);
    trace->is_spe = true;
    uint32_t type =
        cursor_left(body) == SPE_INFO_V1_SIZE ? cursor_u64(body) : take_spe_cpus(trace, body);

    /* An unfinished file has no features, and this record is all that says what it is. */
    struct description *description = trace->description;
    if (!g_hash_table_contains(description->pmu_names, GUINT_TO_POINTER(type)))
        g_hash_table_insert(description->pmu_names, GUINT_TO_POINTER(type), g_strdup(SPE_PMU "_0"));
    if (!description->arch)
        description->arch = g_strdup("aarch64");
}

void auxtrace_take_time_conv(struct auxtrace *trace, struct cursor *body)
{
    struct spe_clock *clock = &trace->clock;
    clock->shift = cursor_u64(body);
    clock->mult = cursor_u64(body);
    clock->zero = cursor_u64(body);
    if (!cursor_left(body)) /* Before perf 5.10. */
        return;
    clock->cycles = cursor_u64(body);
    clock->mask = cursor_u64(body);
    uint8_t has_zero_and_is_short[2];
    cursor_copy(body, has_zero_and_is_short, sizeof(has_zero_and_is_short));
    clock->is_short = has_zero_and_is_short[1];
}

static bool is_spe_event(const struct auxtrace *trace, unsigned index)
{
    const struct description *description = trace->description;
    const char *pmu = description_pmu(description, &description_event(description, index)->attr);
    return pmu && g_str_has_prefix(pmu, SPE_PMU);
}

void auxtrace_take_id_index(struct auxtrace *trace, struct cursor *body)
{
    for (uint64_t left = cursor_u64(body); left && !body->overrun; left--) {
        uint64_t id = cursor_u64(body);
        uint64_t buffer = cursor_u64(body);
        cursor_take(body, 2, 8); /* Its CPU and thread. */
        unsigned event;
        if (buffer < LIMIT_AUX_BUFFERS && stream_find_layout(trace->stream, id, &event) &&
            is_spe_event(trace, event))
            g_hash_table_insert(trace->buffer_events, GUINT_TO_POINTER(buffer),
                                GUINT_TO_POINTER(event));
    }
}

/* A machine may have an SPE PMU for each kind of core. NULL if the file has none. */
static const struct file_event *event_of_buffer(struct auxtrace *trace, uint32_t index)
{
    const struct description *description = trace->description;
    gpointer event;
    if (g_hash_table_lookup_extended(trace->buffer_events, GUINT_TO_POINTER(index), NULL, &event))
        return description_event(description, GPOINTER_TO_UINT(event));
    for (; trace->first_event < description->events->len; trace->first_event++)
        if (is_spe_event(trace, trace->first_event))
            return description_event(description, trace->first_event);
    return NULL;
}

static uint64_t midr_of(const struct auxtrace *trace, uint32_t cpu)
{
    const char *cpuid = trace->description->cpuid;
    uint64_t midr = trace->midrs[cpu < RECORD_CPU_LIMIT ? cpu : 0];
    return midr || !cpuid ? midr : g_ascii_strtoull(cpuid, NULL, 16);
}

static struct auxtrace_buffer *find_buffer(struct auxtrace *trace, uint32_t index, uint32_t tid,
                                           uint32_t cpu, GError **error)
{
    struct auxtrace_buffer *buffer = g_hash_table_lookup(trace->buffers, GUINT_TO_POINTER(index));
    if (buffer)
        return buffer;
    const struct file_event *event = event_of_buffer(trace, index);
    if (!event) {
        set_error(error, "it has Arm SPE data and no Arm SPE event");
        return NULL;
    }
    if (!within_limit(index, LIMIT_AUX_BUFFERS, "trace buffers", error))
        return NULL;
    struct spe_settings settings = {
        .event = event->id,
        .cpu = cpu,
        /* For a CPU's buffer perf gives the thread that it launched, whose children share it. */
        .tid = cpu == RECORD_UNKNOWN ? tid : RECORD_UNKNOWN,
        .period = MAX(event->attr.sample_period, 1),
        .midr = midr_of(trace, cpu),
        .time_of = spe_perf_time,
        .clock = &trace->clock,
    };
    buffer = g_new0(struct auxtrace_buffer, 1);
    buffer->tail = g_byte_array_new();
    buffer->decoder = spe_decoder_create(&settings, trace->stream);
    g_hash_table_insert(trace->buffers, GUINT_TO_POINTER(index), buffer);
    return buffer;
}

static void feed(struct auxtrace_buffer *buffer, const uint8_t *bytes, size_t size)
{
    spe_decoder_feed(buffer->decoder, bytes, size);
    buffer->offset += size;
    size_t kept = MIN(size, TAIL_SIZE);
    g_byte_array_append(buffer->tail, bytes + size - kept, kept);
    if (buffer->tail->len > TAIL_SIZE)
        g_byte_array_remove_range(buffer->tail, 0, buffer->tail->len - TAIL_SIZE);
}

static void feed_zeros(struct auxtrace_buffer *buffer, size_t count)
{
    static const uint8_t zeros[PADDING_MAX];
    feed(buffer, zeros, count);
    buffer->zeros_held = 0;
}

/* Joins a chunk to the last one, since a record may straddle them. */
static void begin_chunk(struct auxtrace_buffer *buffer, uint64_t offset)
{
    bool follows = offset - buffer->offset <= buffer->zeros_held;
    feed_zeros(buffer, follows ? offset - buffer->offset : buffer->zeros_held);
    if (!follows)
        spe_decoder_restart(buffer->decoder);
    buffer->offset = offset;
}

static void feed_piece(struct auxtrace_buffer *buffer, struct cursor piece, uint64_t left_in_chunk)
{
    size_t size = cursor_left(&piece);
    size_t zeros = 0;
    while (zeros < size && zeros + left_in_chunk < PADDING_MAX && !piece.at[size - 1 - zeros])
        zeros++;
    if (zeros < size) {
        feed_zeros(buffer, buffer->zeros_held);
        feed(buffer, piece.at, size - zeros);
    }
    buffer->zeros_held += zeros;
}

/*
 * A snapshot (perf record -S) holds the whole ring, so it starts with what the last one ended
 * with. Its offset is only a position in the ring, whose size is a power of two: that tells how
 * much would be repeated, and the bytes tell whether the ring has been filled anew instead.
 */
static uint64_t possible_overlap(const struct auxtrace_buffer *buffer, uint64_t offset,
                                 uint64_t size)
{
    if (offset >= buffer->offset || size < 2 || size > G_MAXINT32)
        return 0;
    uint64_t ring_size = UINT64_C(1) << g_bit_storage(size - 1);
    uint64_t overlap = (buffer->offset - offset - 1) % ring_size + 1;
    return overlap <= size ? overlap : 0;
}

static bool repeats_tail(const struct auxtrace_buffer *buffer, const GByteArray *start,
                         uint64_t overlap)
{
    const GByteArray *tail = buffer->tail;
    size_t size = MIN(overlap, tail->len);
    return size && start->len >= overlap &&
           !memcmp(start->data + overlap - size, tail->data + tail->len - size, size);
}

/* Begins a chunk, leaving out what was decoded before. Reads as much as it takes to know. */
static void begin_new_part(struct auxtrace_buffer *buffer, uint64_t offset, uint64_t *left,
                           struct perfdata_reader *reader, GError **error)
{
    uint64_t overlap = possible_overlap(buffer, offset, *left);
    g_autoptr(GByteArray) start = g_byte_array_new();
    for (struct cursor piece; start->len < overlap && reader_payload(reader, left, &piece, error);)
        g_byte_array_append(start, piece.at, cursor_left(&piece));

    if (repeats_tail(buffer, start, overlap)) {
        g_byte_array_remove_range(start, 0, overlap);
        buffer->offset = offset + overlap;
        buffer->zeros_held = 0;
    } else {
        begin_chunk(buffer, offset);
    }
    if (start->len)
        feed_piece(buffer, cursor_over(start->data, start->len, false), *left);
}

bool auxtrace_take_data(struct auxtrace *trace, struct cursor *body, struct perfdata_reader *reader,
                        GError **error)
{
    uint64_t left = cursor_u64(body);
    uint64_t offset = cursor_u64(body);
    cursor_u64(body); /* A reference for snapshots. */
    uint32_t index = cursor_u32(body);
    uint32_t tid = cursor_u32(body);
    uint32_t cpu = cursor_u32(body);
    if (body->overrun)
        return true;

    struct auxtrace_buffer *buffer = NULL;
    if (trace->is_spe) {
        buffer = find_buffer(trace, index, tid, cpu, error);
        if (!buffer)
            return false;
        begin_new_part(buffer, offset, &left, reader, error);
    }
    for (struct cursor piece; !*error && reader_payload(reader, &left, &piece, error);)
        if (buffer)
            feed_piece(buffer, piece, left);
    return !*error;
}

void auxtrace_finish(struct auxtrace *trace)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, trace->buffers);
    for (gpointer buffer; g_hash_table_iter_next(&iterator, NULL, &buffer);)
        feed_zeros(buffer, ((struct auxtrace_buffer *)buffer)->zeros_held);
}
