/* Hands out samples one at a time, in the order of their ids, also while a statement runs. */
#pragma once /* Private to this folder. */

#include "analyze/store/recording.h"
#include "analyze/store/sample.h"

enum {
    STREAM_BATCH = 64
};

struct sample_stream {
    struct recording *recording;
    unsigned inputs;
    bool backwards;
    uint64_t next_id, end_id;
    sqlite3_stmt *statement; /* For what the pages cannot give. */
    bool by_statement;
    int status; /* SQLITE_OK, or why it ended early. */
    size_t taken, count;
    struct sample batch[STREAM_BATCH];
};

/* Samples have their id, and `inputs`. */
void sample_stream_init(struct sample_stream *stream, struct recording *recording, unsigned inputs,
                        bool backwards);
void sample_stream_deinit(struct sample_stream *stream);

/* Starts afresh, with the ids from `first_id` to before `end_id`. */
void sample_stream_seek(struct sample_stream *stream, uint64_t first_id, uint64_t end_id);

/* For sample_stream_next alone. */
void sample_stream_refill(struct sample_stream *stream);

/* A sample that comes soon, or a past one. */
static inline const struct sample *sample_stream_ahead(const struct sample_stream *stream)
{
    return &stream->batch[(stream->taken + 1) % STREAM_BATCH];
}

/* NULL at the end. */
static inline const struct sample *sample_stream_next(struct sample_stream *stream)
{
    if (stream->taken == stream->count)
        sample_stream_refill(stream);
    return stream->count ? &stream->batch[stream->taken++] : NULL;
}
