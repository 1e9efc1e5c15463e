/*
 * The stretches of code around sampled instructions that no symbol or unwind table bounds. Those in
 * a process's memory are compared with it now and then, since a compiler may reuse their place.
 */
#pragma once /* Private to this folder. */

#include "record/symbols/names/binary.h"
#include "schema/writer.h"

struct guessed_span {
    struct symbol bounds; /* Nameless. Its serial is its own among all spans. */
    const uint8_t *bytes; /* They last until the binaries' `code_era` changes. */
    bool is_32_bit;
    uint32_t symbol_id; /* In raw_symbol; 0 until the caller gives it a row. */
    uint32_t samples;   /* The caller's count. */
};

struct span_table *span_table_create(struct binaries *binaries, struct writer *writer);
void span_table_destroy(struct span_table *table);

/* The span that had an instruction at `offset` at the binaries' `sample_time`; NULL if none did. */
struct guessed_span *span_table_find(struct span_table *table, const struct binary *binary,
                                     uint64_t offset);

/*
 * Makes one for an instruction that starts at `offset`, in the process's `map`. NULL if its code
 * cannot be read, or may have been replaced since the sample.
 */
struct guessed_span *span_table_add(struct span_table *table, struct binary *binary,
                                    uint64_t offset, struct process *process, const struct map *map,
                                    uint64_t ip);
