#include "record/pipeline/stream/stream.h"

#include <inttypes.h>

#include "record/base/records/decode.h"
#include "record/pipeline/stream/queue.h"
#include "record/pipeline/stream/schedule.h"
#include "util/error.h"
#include "util/intern.h"

/* A queued item's tag is its layout's index, or this. */
#define TAG_DECODED UINT32_MAX
#define NO_LAYOUT UINT32_MAX

enum {
    /* Two rounds of full 512 KiB rings on 192 CPUs fit. */
    QUEUE_LIMIT = 256 << 20,
    TEXT_LIMIT = UINT16_MAX,
};

struct stream {
    struct pipeline *pipeline;
    bool swapped;

    GArray *layouts; /* struct record_layout */
    struct interner ids;
    GArray *id_layouts; /* uint32_t, by index in `ids`. */

    struct queue queue;
    uint64_t last_time;   /* Of the last record pushed that had one. */
    uint64_t newest_time; /* Of all records pushed. */
    uint64_t safe_time;   /* newest_time when the last round ended. */

    struct schedule *schedule;
    struct interner counters; /* An id and, for an inherited event, a thread. */
    GArray *counter_values;   /* uint64_t, by index in `counters`: the last value read. */
    uint64_t lost_in_records; /* The sum of the LOST records. */
    uint64_t lost_in_totals;  /* The sum of perf's closing totals, which count the same losses. */
    struct sample_storage storage;
};

struct stream *stream_create(struct pipeline *pipeline, bool swapped)
{
    struct stream *stream = g_new0(struct stream, 1);
    stream->pipeline = pipeline;
    stream->swapped = swapped;
    stream->layouts = g_array_new(false, false, sizeof(struct record_layout));
    interner_init(&stream->ids, 1);
    stream->id_layouts = g_array_new(false, false, sizeof(uint32_t));
    queue_init(&stream->queue);
    stream->schedule = schedule_create();
    interner_init(&stream->counters, 2);
    stream->counter_values = g_array_new(false, true, sizeof(uint64_t));
    return stream;
}

void stream_destroy(struct stream *stream)
{
    if (!stream)
        return;
    g_array_unref(stream->layouts);
    interner_deinit(&stream->ids);
    g_array_unref(stream->id_layouts);
    queue_deinit(&stream->queue);
    schedule_destroy(stream->schedule);
    interner_deinit(&stream->counters);
    g_array_unref(stream->counter_values);
    g_free(stream);
}

static struct record_layout *layout_at(const struct stream *stream, uint32_t index)
{
    return &g_array_index(stream->layouts, struct record_layout, index);
}

unsigned stream_add_layout(struct stream *stream, const struct perf_event_attr *attr,
                           uint32_t event)
{
    struct record_layout layout;
    layout_init(&layout, attr, event, stream->swapped);
    g_array_append_val(stream->layouts, layout);
    return stream->layouts->len - 1;
}

void stream_set_event(struct stream *stream, unsigned layout, uint32_t event)
{
    layout_at(stream, layout)->event = event;
}

/* Where the index of the layout with this id is kept: NO_LAYOUT until one is declared. */
static uint32_t *layout_of_id(struct stream *stream, uint64_t id)
{
    bool added;
    uint32_t index = interner_add(&stream->ids, &id, 1, &added);
    if (added)
        g_array_append_vals(stream->id_layouts, &(uint32_t){NO_LAYOUT}, 1);
    return &g_array_index(stream->id_layouts, uint32_t, index);
}

void stream_add_id(struct stream *stream, unsigned layout, uint64_t id)
{
    *layout_of_id(stream, id) = layout;
}

bool stream_find_layout(struct stream *stream, uint64_t id, unsigned *layout)
{
    *layout = *layout_of_id(stream, id);
    return *layout != NO_LAYOUT;
}

static void deliver(struct stream *stream, struct record *record)
{
    if (record->kind != RECORD_SAMPLE) {
        schedule_observe(stream->schedule, record);
        if (record->kind != RECORD_SWITCH)
            pipeline_push(stream->pipeline, record);
    } else if (record->event) {
        if (record->pid == RECORD_UNKNOWN)
            schedule_complete(stream->schedule, record);
        pipeline_push(stream->pipeline, record);
    }
}

/* As perf counts them: one sample for each counter that moved, whose period is how far. */
static void deliver_counters(struct stream *stream, const struct record *record)
{
    uint64_t value, id;
    while (counter_values_next(&stream->storage.counters, &value, &id)) {
        uint32_t member = stream->layouts->len == 1 ? 0 : *layout_of_id(stream, id);
        if (member == NO_LAYOUT)
            continue;
        const struct record_layout *layout = layout_at(stream, member);
        bool added;
        uint64_t key[] = {id, layout->attr.inherit ? record->tid : 0};
        uint32_t index = interner_add(&stream->counters, key, 2, &added);
        g_array_set_size(stream->counter_values, stream->counters.count);
        uint64_t *previous = &g_array_index(stream->counter_values, uint64_t, index);

        struct record copy = *record;
        copy.event = layout->event;
        copy.sample.period = value - *previous;
        *previous = value;
        if (copy.sample.period)
            deliver(stream, &copy);
    }
}

/* The record is known to fit its layout. */
static void deliver_bytes(struct stream *stream, uint32_t index, const void *bytes, size_t size)
{
    const struct record_layout *layout = layout_at(stream, index);
    struct cursor header = cursor_over(bytes, size, stream->swapped);
    struct record record;
    if (cursor_u32(&header) != PERF_RECORD_SAMPLE) {
        decode_other(layout, bytes, size, &record);
        deliver(stream, &record);
        return;
    }
    decode_sample(layout, bytes, size, &record, &stream->storage);
    if (layout->attr.sample_type & PERF_SAMPLE_READ && layout->attr.read_format & PERF_FORMAT_ID)
        deliver_counters(stream, &record);
    else
        deliver(stream, &record);
}

/* The one text that a record may point to; NULL if it has none. */
static const char **text_of(struct record *record)
{
    switch (record->kind) {
    case RECORD_MAP:
        return &record->map.path;
    case RECORD_COMM:
        return &record->comm.name;
    case RECORD_CGROUP:
        return &record->cgroup.path;
    default:
        return NULL;
    }
}

static void deliver_item(struct stream *stream, struct queue_item *item)
{
    if (item->tag == TAG_DECODED)
        deliver(stream, (struct record *)item->bytes);
    else
        deliver_bytes(stream, item->tag, item->bytes, item->size);
}

static bool has_time(uint64_t time)
{
    return time != 0 && time != UINT64_MAX;
}

static void *enqueue(struct stream *stream, uint64_t time, uint32_t tag, size_t size)
{
    while (stream->queue.bytes_held > QUEUE_LIMIT)
        deliver_item(stream, queue_take(&stream->queue, UINT64_MAX));
    stream->last_time = time;
    stream->newest_time = MAX(stream->newest_time, time);
    return queue_add(&stream->queue, time, tag, size);
}

static void admit(struct stream *stream, uint32_t layout, uint64_t time, const void *bytes,
                  size_t size)
{
    if (has_time(time))
        memcpy(enqueue(stream, time, layout, size), bytes, size);
    else
        deliver_bytes(stream, layout, bytes, size);
}

void stream_push_decoded(struct stream *stream, const struct record *record)
{
    struct record copy = *record;
    /* A sample without a time waits behind the queued records, which may hold its maps. */
    uint64_t time = copy.kind == RECORD_SAMPLE && !copy.time ? stream->newest_time : copy.time;
    if (!has_time(time)) {
        deliver(stream, &copy);
        return;
    }
    const char **text = text_of(&copy);
    size_t text_size = text && *text ? strnlen(*text, TEXT_LIMIT) + 1 : 0;
    struct record *queued = enqueue(stream, time, TAG_DECODED, sizeof(copy) + text_size);
    if (text_size) {
        g_strlcpy((char *)(queued + 1), *text, text_size);
        *text = (const char *)(queued + 1);
    }
    *queued = copy;
}

/* 0 if it lies outside the record. */
static inline uint64_t word_at(const struct stream *stream, const void *bytes, size_t size,
                               size_t offset)
{
    struct cursor cursor = cursor_over(bytes, size, stream->swapped);
    cursor_take(&cursor, offset, 1);
    return cursor_u64(&cursor);
}

static bool push_sample(struct stream *stream, const void *bytes, size_t size, GError **error)
{
    /* All events keep their id in one place, or records could not be told apart. */
    size_t id_offset = stream->layouts->len > 1 ? layout_at(stream, 0)->id_offset : 0;
    uint64_t id = id_offset ? word_at(stream, bytes, size, id_offset) : 0;
    uint32_t index = id ? *layout_of_id(stream, id) : 0;
    if (index == NO_LAYOUT)
        return set_error(error, "a sample has the id %" PRIu64 ", which no event has", id);

    const struct record_layout *layout = layout_at(stream, index);
    struct record trial;
    if (layout->fixed_size ? size < layout->fixed_size
                           : !decode_sample(layout, bytes, size, &trial, &stream->storage))
        return set_error(error, "a sample of %zu bytes is too short for its fields", size);
    admit(stream, index,
          layout->time_offset ? word_at(stream, bytes, size, layout->time_offset) : 0, bytes, size);
    return true;
}

/*
 * perf ends a file with each event's count of losses, as LOST_SAMPLES records without a time. Those
 * repeat what LOST records said, and add the losses that came too late for one.
 */
static void count_loss_once(struct stream *stream, uint32_t type,
                            const struct record_layout *layout, struct record *record)
{
    uint64_t counted = MAX(stream->lost_in_records, stream->lost_in_totals);
    if (type == PERF_RECORD_LOST)
        stream->lost_in_records += record->skipped.count;
    else if (!record->time && layout->attr.read_format & READ_FORMAT_LOST)
        stream->lost_in_totals += record->skipped.count;
    else
        return;
    record->skipped.count = MAX(stream->lost_in_records, stream->lost_in_totals) - counted;
}

/* A guest's maps and tasks are not this machine's. */
static bool is_useful(const struct record *record)
{
    return record->mode != MODE_GUEST_KERNEL && record->mode != MODE_GUEST_USER &&
           (record->kind != RECORD_MAP || record->map.size);
}

static bool push_other(struct stream *stream, uint32_t type, const void *bytes, size_t size,
                       GError **error)
{
    size_t id_offset = layout_at(stream, 0)->trailer_id_offset;
    uint64_t id = id_offset ? word_at(stream, bytes, size, size - id_offset) : 0;
    uint32_t index = id ? *layout_of_id(stream, id) : 0;
    if (index == NO_LAYOUT)
        index = 0;

    const struct record_layout *layout = layout_at(stream, index);
    struct record record;
    if (!decode_other(layout, bytes, size, &record))
        return set_error(error, "a record of type %u and %zu bytes is too short for its fields",
                         type, size);
    if (record.kind == RECORD_SKIPPED) {
        if (record.skipped.reason == SKIP_LOST)
            count_loss_once(stream, type, layout, &record);
        if (record.skipped.count)
            stream_push_decoded(stream, &record);
    } else if (is_useful(&record)) {
        admit(stream, index, record.time, bytes, size);
    }
    return true;
}

bool stream_push(struct stream *stream, const void *bytes, size_t size, GError **error)
{
    struct cursor header = cursor_over(bytes, size, stream->swapped);
    uint32_t type = cursor_u32(&header);
    if (type != PERF_RECORD_SAMPLE && !decode_knows(type))
        return true;
    if (!stream->layouts->len)
        return set_error(error, "a record comes before any event is described");
    return type == PERF_RECORD_SAMPLE ? push_sample(stream, bytes, size, error)
                                      : push_other(stream, type, bytes, size, error);
}

uint64_t stream_last_time(const struct stream *stream)
{
    return stream->last_time;
}

static void announce(struct stream *stream, const struct queue_item *item)
{
    if (item->tag == TAG_DECODED)
        return;
    struct cursor bytes = cursor_over(item->bytes, item->size, stream->swapped);
    struct perf_event_header header = decode_header(&bytes);
    uint64_t fields = layout_at(stream, item->tag)->attr.sample_type;
    if (header.type != PERF_RECORD_SAMPLE || !(fields & PERF_SAMPLE_IP))
        return;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        cursor_u64(&bytes);
    pipeline_expect(stream->pipeline, header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
                    cursor_u64(&bytes));
}

/* Items are taken a little before their turn, which they can be since delivering adds none. */
void stream_release_until(struct stream *stream, uint64_t limit)
{
    struct queue_item *ahead[EXPECTED_SAMPLES];
    size_t taken = 0, delivered = 0;
    for (struct queue_item *item; (item = queue_take(&stream->queue, limit));) {
        announce(stream, item);
        ahead[taken++ % EXPECTED_SAMPLES] = item;
        if (taken - delivered == EXPECTED_SAMPLES)
            deliver_item(stream, ahead[delivered++ % EXPECTED_SAMPLES]);
    }
    while (delivered < taken)
        deliver_item(stream, ahead[delivered++ % EXPECTED_SAMPLES]);
}

void stream_end_round(struct stream *stream)
{
    stream_release_until(stream, stream->safe_time);
    stream->safe_time = stream->newest_time;
}

void stream_flush(struct stream *stream)
{
    stream_release_until(stream, UINT64_MAX);
}
