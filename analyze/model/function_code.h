/* The instructions of a function whose machine code the recording holds. */
#pragma once

#include "analyze/store/recording.h"

struct code_line {
    uint64_t offset; /* In the function. */
    uint64_t address;
    const char *text; /* It lasts as long as the reader. */
};

struct code_reader *code_reader_create(struct recording *recording);
void code_reader_destroy(struct code_reader *reader);

/*
 * Returns struct code_line in order, none if the code is not stored, or NULL after an error.
 * `starts` has the rising uint64_t offsets at which samples fell. Each marks the start of an
 * instruction, also after data or patched code.
 */
GArray *code_reader_read(struct code_reader *reader, uint64_t symbol_id, const GArray *starts,
                         GError **error);
