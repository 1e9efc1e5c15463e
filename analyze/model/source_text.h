/*
 * The source text of a recording's hot functions: what the recording holds, or else the file on
 * disk, if its checksum is the recorded one. Each file is read once.
 */
#pragma once

#include "analyze/store/recording.h"

/* A stretch of a function's code, up to the next one's offset. Texts last as long as the
 * source_text. */
struct source_stretch {
    uint64_t offset;     /* In the function. */
    const char *srcline; /* file.c:12, or NULL. */
    const char *text;    /* NULL if it is not at hand. */
};

/* `directory` is --source-dir, or NULL. */
struct source_text *source_text_create(const struct recording *recording, const char *directory);
void source_text_destroy(struct source_text *sources);

/* A function's stretches by offset, to be freed; NULL on failure. */
GArray *source_text_of_function(struct source_text *sources, uint64_t symbol_id, GError **error);

/*
 * The text of any line, as file.c:12, of a file that a function has code from: also of one that has
 * no stretch, such as a call that was inlined. NULL if it is not at hand.
 */
const char *source_text_of_line(struct source_text *sources, uint64_t symbol_id,
                                const char *srcline);

/* Says which file was not found so far, and what to do; NULL if all were. */
const char *source_text_problem(const struct source_text *sources);
