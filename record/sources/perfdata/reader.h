/*
 * Cuts a stretch of a file or pipe into records, through a buffer of fixed size. Compressed
 * records are replaced by the records in them. `error` tells a failure from the end: never NULL.
 */
#pragma once /* Private to this folder. */

#include <glib.h>

#include "record/base/records/decode.h"

/* The records that perf itself writes. They have no sample_id trailer. */
enum tool_record {
    TOOL_FIRST = 64,
    TOOL_ATTR = 64,
    TOOL_TRACING_DATA = 66,
    TOOL_BUILD_ID = 67,
    TOOL_FINISHED_ROUND = 68,
    TOOL_ID_INDEX = 69,
    TOOL_AUXTRACE_INFO = 70,
    TOOL_AUXTRACE = 71,
    TOOL_EVENT_UPDATE = 78,
    TOOL_TIME_CONV = 79,
    TOOL_FEATURE = 80,
    TOOL_COMPRESSED = 81,
    TOOL_COMPRESSED2 = 83,
};

#define READ_TO_END UINT64_MAX

struct reader_settings {
    int fd;          /* Read from its current position. It stays the caller's. */
    uint64_t offset; /* That position, for messages. */
    uint64_t size;   /* Or READ_TO_END. */
    bool swapped;
    uint64_t expansion_allowance;
};

struct perfdata_reader *reader_create(const struct reader_settings *settings);
void reader_destroy(struct perfdata_reader *reader);

/* The next whole record, good until the next call. False at the end, and on an error. */
bool reader_next(struct perfdata_reader *reader, struct cursor *record, GError **error);

/* The next piece of the `*left` bytes that follow a record. False when none is left or at hand. */
bool reader_payload(struct perfdata_reader *reader, uint64_t *left, struct cursor *piece,
                    GError **error);

/* After the end: whether it came inside a record, or before the stated size. */
bool reader_was_cut_short(const struct perfdata_reader *reader);

/* The file offset of the last record, or of the compressed record that held it. */
uint64_t reader_offset(const struct perfdata_reader *reader);

/* Reads until `size` bytes or the end. Returns how many, or -1. */
ssize_t read_fully(int fd, void *buffer, size_t size, GError **error);
