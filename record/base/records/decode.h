/* Turns the bytes of one kernel record into a struct record. Keeps no state between records. */
#pragma once

#include <linux/perf_event.h>

#include "record/base/records/cursor.h"
#include "record/base/records/record.h"

enum {
    RECORD_HEADER_SIZE = sizeof(struct perf_event_header),
    RECORD_MAX_WORDS = (UINT16_MAX + 1) / 8,
    /* Newer than some supported systems' headers. */
    READ_FORMAT_LOST = 1 << 4,
};

/* Which fields the records of one kernel event have. */
struct record_layout {
    struct perf_event_attr attr;
    uint32_t event; /* The pipeline's; 0 for none. */
    bool swapped;
    /* Byte offsets in a sample, from its header; 0 for a field that it lacks. */
    uint16_t time_offset;
    uint16_t id_offset;
    uint16_t fixed_size; /* Of every sample, if no field varies in length; else 0. */
    /* The sample_id at the end of other records. The id's place counts back from the end. */
    uint16_t trailer_size;
    uint16_t trailer_id_offset;
};

void layout_init(struct record_layout *layout, const struct perf_event_attr *attr, uint32_t event,
                 bool swapped);

/* Takes the header from the front of `bytes`. */
static inline struct perf_event_header decode_header(struct cursor *bytes)
{
    struct perf_event_header header;
    header.type = cursor_u32(bytes);
    header.misc = cursor_u16(bytes);
    header.size = cursor_u16(bytes);
    return header;
}

/* The counter values in a sample: of the event alone, or of every member of its group. */
struct counter_values {
    struct cursor bytes;
    uint64_t count;
    size_t gap; /* Bytes between a value and its id. */
    size_t tail;
};

/* Takes the next value and its event's id. */
bool counter_values_next(struct counter_values *values, uint64_t *value, uint64_t *id);

/* What a sample holds beside its record. */
struct sample_storage {
    struct counter_values counters;
    uint64_t words[RECORD_MAX_WORDS]; /* Arrays that had to be swapped or aligned. */
};

/*
 * Both take a whole record, point into it, and return whether its fields fit. They take bytes and
 * not a cursor, since passing a cursor by value stalls for longer than the decoding takes.
 */
bool decode_sample(const struct record_layout *layout, const void *start, size_t size,
                   struct record *record, struct sample_storage *storage);
bool decode_other(const struct record_layout *layout, const void *start, size_t size,
                  struct record *record);

/* Whether decode_other knows records of this type. */
bool decode_knows(uint32_t type);
