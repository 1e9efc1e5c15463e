/*
 * Builds a gzipped profile piece by piece. Protobuf messages that follow each other are read as
 * one, with their lists joined, so no more than one piece is ever held unpacked.
 */
#pragma once /* Private to this folder. */

#include <glib.h>
#include <profile.pb-c.h>
#include <stdbool.h>
#include <zlib.h>

struct profile_encoder {
    z_stream stream;
    gz_header header;
    GString *pending;    /* Not yet compressed. */
    GString *packed;     /* What `compressor` is working on. */
    GThread *compressor; /* While it runs, `stream` and `out` are its own. */
    GString *out;
    GHashTable *strings; /* To their indices. */
    GHashTable *lasting; /* The same, by address. */
};

void profile_encoder_init(struct profile_encoder *encoder, GString *out);
/* Completes `out`. */
void profile_encoder_deinit(struct profile_encoder *encoder);

void profile_encoder_add(struct profile_encoder *encoder, const Pprof__Profile *piece);

/* Saves working out the size of a piece that takes at most so many bytes. */
void profile_encoder_add_within(struct profile_encoder *encoder, const Pprof__Profile *piece,
                                size_t bytes);

/* The index of `text` in the string table, which gains it if it must. NULL is the empty text. */
int64_t profile_encoder_string(struct profile_encoder *encoder, const char *text);

/* Quicker, for a text that stays as it is while the encoder lasts. */
int64_t profile_encoder_lasting_string(struct profile_encoder *encoder, const char *text);

/* Whether a file's contents are from this encoder. */
bool profile_is_own(const char *contents, size_t length);
