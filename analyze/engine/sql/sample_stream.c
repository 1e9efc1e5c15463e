#include "analyze/engine/sql/sample_stream.h"

#include "analyze/engine/field.h"
#include "analyze/store/pages.h"

void sample_stream_init(struct sample_stream *stream, struct recording *recording, unsigned inputs,
                        bool backwards)
{
    *stream =
        (struct sample_stream){recording, inputs | INPUT_BIT(INPUT_ID), .backwards = backwards};
    for (size_t at = 0; at < STREAM_BATCH; at++)
        sample_init(&stream->batch[at]);
}

void sample_stream_deinit(struct sample_stream *stream)
{
    sqlite3_finalize(g_steal_pointer(&stream->statement));
}

static void start_statement(struct sample_stream *stream)
{
    if (!stream->statement) {
        g_autoptr(GString) sql = g_string_new("SELECT ");
        for (enum input input = 0; input < INPUT_ID; input++)
            if (stream->inputs & INPUT_BIT(input))
                g_string_append_printf(sql, "%s, ", sample_column_names[input]);
        g_string_append_printf(sql, "id FROM raw_sample WHERE id >= ? AND id < ? ORDER BY id %s",
                               stream->backwards ? "DESC" : "ASC");
        stream->status = sqlite3_prepare_v2(stream->recording->connection->db, sql->str, -1,
                                            &stream->statement, NULL);
    }
    stream->by_statement = true;
    if (stream->status)
        return;
    sqlite3_reset(stream->statement);
    sqlite3_bind_int64(stream->statement, 1, (int64_t)stream->next_id);
    sqlite3_bind_int64(stream->statement, 2, (int64_t)stream->end_id);
}

void sample_stream_seek(struct sample_stream *stream, uint64_t first_id, uint64_t end_id)
{
    stream->next_id = first_id;
    stream->end_id = end_id;
    stream->taken = stream->count = 0;
    stream->by_statement = false;
    /* Pages are read ahead, which would slow a join that asks for scattered ids. */
    if (stream->backwards || first_id + STREAM_BATCH > end_id)
        start_statement(stream);
}

static size_t read_by_statement(struct sample_stream *stream)
{
    size_t count = 0;
    int status = SQLITE_ROW;
    while (count < STREAM_BATCH && (status = sqlite3_step(stream->statement)) == SQLITE_ROW) {
        struct sample *sample = &stream->batch[count++];
        int at = 0;
        for (unsigned left = stream->inputs; left; left &= left - 1) {
            struct column_value value =
                column_value_of(sqlite3_column_value(stream->statement, at++));
            sample->inputs[__builtin_ctz(left)] = (struct maybe){value.integer, value.known};
        }
    }
    if (status != SQLITE_ROW) {
        stream->next_id = stream->end_id;
        stream->status = status == SQLITE_DONE ? SQLITE_OK : status;
    }
    return count;
}

void sample_stream_refill(struct sample_stream *stream)
{
    struct recording *recording = stream->recording;
    stream->taken = stream->count = 0;
    if (recording->reader->cancelled)
        stream->status = SQLITE_INTERRUPT;
    if (stream->status || stream->next_id >= stream->end_id)
        return;
    if (!stream->by_statement) {
        stream->count =
            pages_read_samples(pages_of(recording, recording->connection), stream->inputs,
                               &stream->next_id, stream->end_id, stream->batch, STREAM_BATCH);
        if (stream->count)
            return;
        start_statement(stream);
    }
    if (!stream->status)
        stream->count = read_by_statement(stream);
}
