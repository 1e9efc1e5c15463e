#include "analyze/output/pprof/encoder.h"

#include "util/text.h"

enum {
    BLOCK_BYTES = 1 << 16,
    BYTES_WORTH_A_THREAD = 1 << 20,
    GZIP_WINDOW = MAX_WBITS + 16, /* zlib's way to ask for a gzip header. */
    GZIP_HEADER_BYTES = 10,
    USUAL_MEMORY_LEVEL = 8,
};

/* The gzip comment, which follows the header. */
static const char SIGNATURE[] = "pprof profile written by memrep";

static void compress_packed(struct profile_encoder *encoder, int flush)
{
    z_stream *stream = &encoder->stream;
    stream->next_in = (Bytef *)encoder->packed->str;
    stream->avail_in = (uInt)encoder->packed->len;
    do {
        Bytef block[BLOCK_BYTES];
        stream->next_out = block;
        stream->avail_out = sizeof(block);
        deflate(stream, flush);
        g_string_append_len(encoder->out, (char *)block, stream->next_out - block);
    } while (!stream->avail_out);
    g_string_truncate(encoder->packed, 0);
}

static void *run_compressor(void *encoder)
{
    compress_packed(encoder, Z_NO_FLUSH);
    return NULL;
}

/* Waits for the compressor, and makes the pending bytes its next. */
static void pass_on(struct profile_encoder *encoder)
{
    if (encoder->compressor)
        g_thread_join(g_steal_pointer(&encoder->compressor));
    GString *emptied = encoder->packed;
    encoder->packed = encoder->pending;
    encoder->pending = emptied;
}

void profile_encoder_init(struct profile_encoder *encoder, GString *out)
{
    *encoder = (struct profile_encoder){
        .header.comment = (Bytef *)SIGNATURE,
        .pending = g_string_new(NULL),
        .packed = g_string_new(NULL),
        .out = out,
        .lasting = g_hash_table_new(NULL, NULL),
        .strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    if (deflateInit2(&encoder->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, USUAL_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    deflateSetHeader(&encoder->stream, &encoder->header);
    profile_encoder_string(encoder, "");
}

void profile_encoder_deinit(struct profile_encoder *encoder)
{
    pass_on(encoder);
    compress_packed(encoder, Z_FINISH);
    deflateEnd(&encoder->stream);
    g_string_free(encoder->pending, true);
    g_string_free(encoder->packed, true);
    g_hash_table_unref(encoder->lasting);
    g_hash_table_unref(encoder->strings);
}

void profile_encoder_add(struct profile_encoder *encoder, const Pprof__Profile *piece)
{
    profile_encoder_add_within(encoder, piece, pprof__profile__get_packed_size(piece));
}

void profile_encoder_add_within(struct profile_encoder *encoder, const Pprof__Profile *piece,
                                size_t bytes)
{
    GString *pending = encoder->pending;
    size_t start = pending->len;
    g_string_set_size(pending, start + bytes);
    g_string_truncate(pending,
                      start + pprof__profile__pack(piece, (uint8_t *)pending->str + start));
    if (pending->len < BYTES_WORTH_A_THREAD)
        return;
    pass_on(encoder);
    if (!(encoder->compressor = g_thread_try_new("compressor", run_compressor, encoder, NULL)))
        run_compressor(encoder);
}

int64_t profile_encoder_string(struct profile_encoder *encoder, const char *text)
{
    void *index;
    if (g_hash_table_lookup_extended(encoder->strings, text ?: "", NULL, &index))
        return GPOINTER_TO_UINT(index);
    guint next = g_hash_table_size(encoder->strings);
    g_hash_table_insert(encoder->strings, g_strdup(text ?: ""), GUINT_TO_POINTER(next));

    /* The format wants UTF-8, and pprof prints names to a terminal as they are. */
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, text ?: "");
    Pprof__Profile piece = PPROF__PROFILE__INIT;
    piece.string_table = &(ProtobufCBinaryData){printable->len, (uint8_t *)printable->str};
    piece.n_string_table = 1;
    profile_encoder_add(encoder, &piece);
    return next;
}

int64_t profile_encoder_lasting_string(struct profile_encoder *encoder, const char *text)
{
    int64_t index = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->lasting, text));
    if (!index) {
        index = profile_encoder_string(encoder, text);
        g_hash_table_insert(encoder->lasting, (char *)text, GUINT_TO_POINTER(index));
    }
    return index;
}

bool profile_is_own(const char *contents, size_t length)
{
    return length > GZIP_HEADER_BYTES + sizeof(SIGNATURE) &&
           !memcmp(contents + GZIP_HEADER_BYTES, SIGNATURE, sizeof(SIGNATURE));
}
